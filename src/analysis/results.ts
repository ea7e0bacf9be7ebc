// Which slots make up a run, or an experiment's latest results. The documents are all made from these.
import type { EvalEntry, GitState, RunHeader } from "../model/run.ts";
import { listedEvals, runAt, runsOf, type StoredRun, storedSummary } from "../store/read.ts";
import { lastRunKeys, type StoredSlot, slotsByEval } from "../store/read-slots.ts";
import type { Store } from "../store/store.ts";
import { type FilledSlot, type Summary, summarize } from "./summary.ts";
import { addToTally, emptyTally, isSample, type Tally } from "./tally.ts";

export interface EvalSlots {
  entry: EvalEntry;
  run: StoredRun;
  /** Its filled slots in that run. */
  slots: StoredSlot[];
}

export interface Results {
  store: Store;
  /** The newest run. Some evals may come from earlier ones. */
  run: StoredRun;
  evals: EvalSlots[];
  /** Runs whose own record is damaged, so that results may be missing. */
  damagedRuns: string[];
}

/** A run as documents describe it. */
export interface RunInfo extends RunHeader {
  state: StoredRun["state"];
  completedAt: string | null;
  git: GitState | null;
}

export function runInfo({ header, state, completedAt, git }: StoredRun): RunInfo {
  return { ...header, state, completedAt: completedAt ?? null, git: git ?? null };
}

/** A run's evals. Where their list is damaged, those that have results. */
function entriesOf(store: Store, run: StoredRun, damagedRuns: string[]): EvalEntry[] {
  const listed = listedEvals(store, run.key);
  if (listed) return listed;
  damagedRuns.push(run.header.id);
  return [...slotsByEval(store, run.key)].map(([id, slots]) => ({ id, file: "", tags: slots[0]?.tags }));
}

function only<T>(items: T[], evalIds: readonly string[] | undefined, idOf: (item: T) => string): T[] {
  const wanted = evalIds && new Set(evalIds);
  return wanted ? items.filter((item) => wanted.has(idOf(item))) : items;
}

export function resultsOfRun(store: Store, run: StoredRun, evalIds?: readonly string[]): Results {
  const damagedRuns: string[] = [];
  const filled = slotsByEval(store, run.key, evalIds);
  const entries = only(entriesOf(store, run, damagedRuns), evalIds, ({ id }) => id);
  return {
    store,
    run,
    evals: entries.map((entry) => ({ entry, run, slots: filled.get(entry.id) ?? [] })),
    damagedRuns,
  };
}

/**
 * Each eval's slots in the newest run that recorded any. The evals are those of the last full run and of the runs
 * since, so that one which was deleted drops out. Undefined when the experiment has no run that can be read.
 */
export function latestResults(store: Store, experimentId: string, evalIds?: readonly string[]): Results | undefined {
  const damagedRuns: string[] = [];
  const listed = new Map<string, { entry: EvalEntry; run: StoredRun }>();
  let newest: StoredRun | undefined;
  for (const run of runsOf(store, experimentId, (id) => damagedRuns.push(id))) {
    newest ??= run;
    for (const entry of entriesOf(store, run, damagedRuns)) {
      if (!listed.has(entry.id)) listed.set(entry.id, { entry, run });
    }
    if (run.header.full) break;
  }
  if (!newest) return undefined;

  const filled = slotsByEval(store, newest.key, evalIds);
  const wanted = only([...listed.values()], evalIds, ({ entry }) => entry.id);
  const evals = wanted.map(({ entry, run }): EvalSlots => ({ entry, run, slots: filled.get(entry.id) ?? [] }));
  fillFromEarlier(
    store,
    experimentId,
    evals.filter(({ slots }) => slots.length === 0),
    damagedRuns,
  );
  return { store, run: newest, evals: evals.sort((a, b) => (a.entry.id < b.entry.id ? -1 : 1)), damagedRuns };
}

/** Gives each of these evals the slots of the newest run that recorded any. Each such run is read once. */
function fillFromEarlier(store: Store, experimentId: string, empty: EvalSlots[], damagedRuns: string[]): void {
  const idOf = ({ entry }: EvalSlots): string => entry.id;
  const keys = lastRunKeys(store, experimentId, empty.map(idOf), damagedRuns);
  for (const [key, evals] of Map.groupBy(empty, (_, index) => keys[index])) {
    const run = key ? runAt(store, key) : undefined;
    if (!run) continue;
    const filled = slotsByEval(store, run.key, evals.map(idOf));
    for (const each of evals) Object.assign(each, { run, slots: filled.get(idOf(each)) ?? [] });
  }
}

/** Reads each run once, by its key. */
export function runCache(store: Store): (key: number) => StoredRun | undefined {
  const runs = new Map<number, StoredRun | undefined>();
  return (key) => runs.getOrInsertComputed(key, () => runAt(store, key));
}

export function narrow(results: Results, evalIds: readonly string[]): Results {
  return { ...results, evals: only(results.evals, evalIds, ({ entry }) => entry.id) };
}

export function summaryOf({ run, evals }: Results): Summary {
  const expected = evals.reduce((total, { run }) => total + run.header.config.attempts, 0);
  const slots = evals.flatMap(({ slots, run: own }): FilledSlot[] =>
    own.key === run.key ? slots : slots.map((slot) => ({ ...slot, config: own.header.config })),
  );
  return summarize(run.header.config, expected, slots, evals.length);
}

const BATCH = 200;

/** A run's evals, read a few at a time, so that a large run is never in memory. */
export function* eachEval(store: Store, run: StoredRun): Generator<EvalSlots> {
  const entries = entriesOf(store, run, []);
  for (let first = 0; first < entries.length; first += BATCH) {
    const batch = entries.slice(first, first + BATCH);
    const filled = slotsByEval(
      store,
      run.key,
      batch.map(({ id }) => id),
    );
    for (const entry of batch) yield { entry, run, slots: filled.get(entry.id) ?? [] };
  }
}

/** A run's summary, without reading its attempts once it is published. */
export function summaryOfRun(store: Store, run: StoredRun): Summary {
  const stored = storedSummary<Summary>(store, run.key);
  if (stored) return stored;
  const { config } = run.header;
  const { length } = entriesOf(store, run, []);
  const slots = eachEval(store, run).flatMap((each) => each.slots);
  return summarize(config, length * config.attempts, slots, length);
}

/** The summary of an experiment's latest results, without reading attempts where one completed run holds them all. */
export function latestSummary(store: Store, experimentId: string): Summary | undefined {
  const [run] = runsOf(store, experimentId);
  if (run?.header.full && run.state === "completed") {
    const summary = summaryOfRun(store, run);
    if (summary.evals.open === 0) return summary;
  }
  const results = latestResults(store, experimentId);
  return results && summaryOf(results);
}

export function tallyOf({ run, slots }: EvalSlots): Tally {
  const tally = emptyTally();
  for (const { result, attempt } of slots) addToTally(tally, result, isSample(run.header.config, attempt));
  return tally;
}

// Evals with their slots. The documents are all made from these.
import type { EvalEntry, GitState, RunConfig, RunHeader } from "../model/run.ts";
import type { Store } from "../store/db/store.ts";
import { evalsPiece, listedEvals, runAt, type StoredRun, storedSummary } from "../store/read/runs.ts";
import { eachSlot, type StoredAttempt, type StoredSlot, slotsByEval, unfinishedAttempts } from "../store/read/slots.ts";
import { COUNTING_RULES, type Summary, startSummary, summarize } from "./summary.ts";
import { addToTally, configOf, emptyTally, isSample, type Tally } from "./tally.ts";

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

/** A run under `--confirm` tries again only what broke, so its attempts belong in no rate. */
export const isFairRun = ({ header }: StoredRun): boolean => !header.against?.confirms;

/** The evals that have these slots, for where a run's list of them is not read. */
export function entriesFrom(filled: Map<string, StoredSlot[]>): EvalEntry[] {
  return [...filled].map(([id, slots]) => ({ id, file: "", tags: slots[0]?.tags }));
}

/** Runs mostly have the same evals, so the list that was read last is kept. */
const lastListed = new WeakMap<Store, { piece: string; entries: readonly EvalEntry[] }>();

/** A run's evals. Where their list is damaged, those that have results. */
export function entriesOf(store: Store, run: StoredRun, damagedRuns: string[] = []): readonly EvalEntry[] {
  const [piece, last] = [evalsPiece(store, run.key), lastListed.get(store)];
  const entries = last?.piece === piece ? last.entries : listedEvals(store, run.key);
  if (entries) {
    lastListed.set(store, { piece, entries });
    return entries;
  }
  damagedRuns.push(run.header.id);
  return entriesFrom(slotsByEval(store, run.key));
}

export function resultsOfRun(store: Store, run: StoredRun): Results {
  const damagedRuns: string[] = [];
  const filled = slotsByEval(store, run.key);
  const evals = entriesOf(store, run, damagedRuns).map((entry) => ({ entry, run, slots: filled.get(entry.id) ?? [] }));
  return { store, run, evals, damagedRuns };
}

/** Reads each run once, by its key. */
export function runCache(store: Store): (key: number) => StoredRun | undefined {
  const runs = new Map<number, StoredRun | undefined>();
  return (key) => runs.getOrInsertComputed(key, () => runAt(store, key));
}

export function narrow(results: Results, evalIds: readonly string[]): Results {
  const wanted = new Set(evalIds);
  return { ...results, evals: results.evals.filter(({ entry }) => wanted.has(entry.id)) };
}

/** The settings that apply to an eval in its run. */
export function settingsOf({ run, entry }: EvalSlots): RunConfig {
  return configOf(run.header.config, entry);
}

/** The attempts at these evals that their newest run has not finished. */
export function unfinishedIn({ store, run, evals }: Results): StoredAttempt[] {
  const all = unfinishedAttempts(store, run.header.id);
  const wanted = new Set(all.length > 0 ? evals.map(({ entry }) => entry.id) : []);
  return all.filter(({ evalId }) => wanted.has(evalId));
}

/** The summary that was stored with a run, if it was published under today's rules. */
function publishedSummary(store: Store, run: StoredRun): Summary | undefined {
  const stored = storedSummary<Summary>(store, run.key);
  return stored?.rules === COUNTING_RULES ? stored : undefined;
}

/** Whether these results are all of one run, with every attempt that its summary counted still readable. */
function isWholeRun({ run, evals }: Results, { passed, failed, errored, skipped }: Summary): boolean {
  let readable = 0;
  for (const own of evals) {
    if (own.run !== run) return false;
    for (const { damaged, first } of own.slots) if (!damaged && !first?.damaged) readable++;
  }
  return evals.length === run.header.evals && readable === passed + failed + errored + skipped;
}

export function summaryOf(results: Results): Summary {
  const { store, run, evals } = results;
  const published = publishedSummary(store, run);
  if (published && isWholeRun(results, published)) return published;
  const summing = startSumming(results);
  summing.add(evals);
  return summing.end();
}

/** Counts results whose evals are handed over a few at a time, each with all its slots. */
export function startSumming(results: Results): { add(evals: readonly EvalSlots[]): void; end(): Summary } {
  const summing = startSummary(results.run.header.config, []);
  return {
    add(evals) {
      for (const own of evals) summing.addEval(own.entry, own.run.header.config, own.slots);
    },
    end() {
      for (const { result } of unfinishedIn(results)) summing.addUnfinished(result);
      return summing.end();
    },
  };
}

const BATCH = 200;

/** A run's evals, read a few at a time, so that a large run is never in memory. */
export function* eachEval(store: Store, run: StoredRun, entries = entriesOf(store, run)): Generator<EvalSlots> {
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

/** A run's summary, counted from its attempts. */
export function countSummary(
  store: Store,
  run: StoredRun,
  slots: Iterable<StoredSlot> = eachSlot(store, run.key),
): Summary {
  const { config, id } = run.header;
  return summarize(config, entriesOf(store, run), slots, unfinishedAttempts(store, id));
}

/** A run's summary. Its attempts are not read if it was published under today's rules. */
export function summaryOfRun(store: Store, run: StoredRun): Summary {
  return publishedSummary(store, run) ?? countSummary(store, run);
}

export function tallyOf({ run, slots }: EvalSlots): Tally {
  const tally = emptyTally();
  for (const { result, attempt, first } of slots) {
    addToTally(tally, result, isSample(run.header.config, attempt), first?.result);
  }
  return tally;
}

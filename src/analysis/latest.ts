// An experiment's latest results: each eval's slots in the newest run that recorded any. The evals are listed first, so
// that a reader can choose among them before it pays for their slots.

import type { Store } from "../store/db/store.ts";
import { runAt, runsOf, type StoredRun } from "../store/read/runs.ts";
import { lastRunKeys, slotsBetween, slotsByEval } from "../store/read/slots.ts";
import { type EvalSlots, entriesOf, isFairRun, type Results } from "./results.ts";

/** `passedOver` has the ids of newer runs whose results are not to be used. */
export type Latest = Results & { passedOver?: string[] };

const idOf = ({ entry }: EvalSlots): string => entry.id;

/**
 * The evals of the last full run and of the runs since, so that one which was deleted drops out. They are in the order
 * of ids, and have no slots until `fillLatest`. Undefined when the experiment has no run that can be read.
 */
export function listLatest(
  store: Store,
  experimentId: string,
  { list = entriesOf, takes = isFairRun } = {},
): Latest | undefined {
  const damagedRuns: string[] = [];
  const passedOver: string[] = [];
  const evals: EvalSlots[] = [];
  const listed = new Set<string>();
  let newest: StoredRun | undefined;
  for (const run of runsOf(store, experimentId, (id) => damagedRuns.push(id))) {
    if (!takes(run)) {
      passedOver.push(run.header.id);
      continue;
    }
    newest ??= run;
    const entries = list(store, run, damagedRuns);
    for (const entry of entries) if (!listed.has(entry.id)) evals.push({ entry, run, slots: [] });
    if (run.header.full) break;
    for (const { id } of entries) listed.add(id);
  }
  return (
    newest && {
      store,
      run: newest,
      evals: evals.sort((a, b) => (a.entry.id < b.entry.id ? -1 : 1)),
      damagedRuns,
      passedOver,
    }
  );
}

/** The attempts that are read in one step. */
const STEP = 2000;

type Fill = (store: Store, run: StoredRun, evals: EvalSlots[]) => void;

const fillByName: Fill = (store, run, evals) => {
  const filled = slotsByEval(store, run.key, evals.map(idOf));
  for (const each of evals) {
    each.run = run;
    each.slots = filled.get(each.entry.id) ?? [];
  }
};

/**
 * For most of the run that listed them, which is read sooner as a range of ids. SQLite sorts a few characters otherwise
 * than JavaScript does, so an eval may be passed over. It is then left empty, to be asked for by name.
 */
const fillByRange: Fill = (store, run, evals) => {
  let next = 0;
  for (const slot of slotsBetween(store, run.key, evals[0]?.entry.id ?? "", evals.at(-1)?.entry.id ?? "")) {
    while (next < evals.length - 1 && idOf(evals[next] as EvalSlots) < slot.evalId) next++;
    const each = evals[next];
    if (each?.entry.id === slot.evalId) each.slots.push(slot);
  }
};

function* inSteps(fill: Fill, store: Store, run: StoredRun, evals: EvalSlots[]): Generator<EvalSlots[]> {
  const size = Math.ceil(STEP / run.header.config.attempts);
  for (let first = 0; first < evals.length; first += size) {
    const some = evals.slice(first, first + size);
    fill(store, run, some);
    yield some;
  }
}

/**
 * Gives listed evals their slots, in place: from the run that last listed each, or else the newest that recorded any.
 * It yields the evals that each step has finished, so that a reader can use them and pause.
 */
export function* fillInSteps({ store, run, evals, damagedRuns, passedOver = [] }: Latest): Generator<EvalSlots[]> {
  const empty: EvalSlots[] = [];
  for (const [listedIn, own] of Map.groupBy(evals, (each) => each.run)) {
    const fill = own.length > listedIn.header.evals / 2 ? fillByRange : fillByName;
    for (const some of inSteps(fill, store, listedIn, own)) {
      const filled: EvalSlots[] = [];
      for (const each of some) (each.slots.length > 0 ? filled : empty).push(each);
      yield filled;
    }
  }
  const keys = lastRunKeys(store, run.header.experimentId, empty.map(idOf), [...damagedRuns, ...passedOver]);
  for (const [key, own] of Map.groupBy(empty, (_, index) => keys[index])) {
    const earlier = key ? runAt(store, key) : undefined;
    if (earlier) yield* inSteps(fillByName, store, earlier, own);
    else yield own;
  }
}

export function fillLatest(latest: Latest): void {
  fillInSteps(latest).toArray();
}

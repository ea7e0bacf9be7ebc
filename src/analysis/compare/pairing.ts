import { ownPart } from "../../model/fingerprint.ts";
import type { StoredSlot } from "../../store/read/slots.ts";
import { type EvalSlots, type Results, tallyOf } from "../results.ts";
import { trialsOf } from "./measures.ts";

export interface Pair {
  baseline: EvalSlots;
  candidate: EvalSlots;
}

/** The ids of the evals that could not be paired, by the reason. */
export type LeftOut = Record<
  "errored" | "skipped" | "notRecorded" | "changed" | "onlyInBaseline" | "onlyInCandidate",
  string[]
>;

export interface Pairing {
  pairs: Pair[];
  /** Evals that the baseline graded and the candidate only errored on. */
  lost: Pair[];
  leftOut: LeftOut;
}

function whyUngraded(slots: EvalSlots): keyof LeftOut | undefined {
  const { trials, errored, skipped } = tallyOf(slots);
  if (trials > 0) return undefined;
  return errored > 0 ? "errored" : skipped > 0 ? "skipped" : "notRecorded";
}

/** Whether the eval's own source, its data or a file that it sent differs between the sides. */
function hasChanged({ baseline, candidate }: Pair): boolean {
  const [before, after] = [trialsOf(baseline), trialsOf(candidate)];
  const sameSource = (a: StoredSlot, b: StoredSlot): boolean => ownPart(a.fingerprint) === ownPart(b.fingerprint);
  if (!after.some((slot) => before.some((old) => sameSource(old, slot)))) return true;
  if (!after.some(({ result }) => result.files)) return false;
  const files = new Map(before.flatMap(({ result }) => Object.entries(result.files ?? {})));
  return after.some(({ result }) =>
    Object.entries(result.files ?? {}).some(([path, hash]) => (files.get(path) ?? hash) !== hash),
  );
}

export function pairEvals(before: Results, after: Results): Pairing {
  const leftOut: LeftOut = {
    errored: [],
    skipped: [],
    notRecorded: [],
    changed: [],
    onlyInBaseline: [],
    onlyInCandidate: [],
  };
  const pairs: Pair[] = [];
  const lost: Pair[] = [];
  const unpaired = new Map(after.evals.map((slots) => [slots.entry.id, slots]));
  for (const baseline of before.evals) {
    const { id } = baseline.entry;
    const candidate = unpaired.get(id);
    unpaired.delete(id);
    if (!candidate) {
      leftOut.onlyInBaseline.push(id);
      continue;
    }
    const pair = { baseline, candidate };
    const reason = whyUngraded(candidate) ?? whyUngraded(baseline) ?? (hasChanged(pair) ? "changed" : undefined);
    if (reason) leftOut[reason].push(id);
    else pairs.push(pair);
    if (reason === "errored" && !whyUngraded(baseline)) lost.push(pair);
  }
  leftOut.onlyInCandidate = [...unpaired.keys()];
  return { pairs, lost, leftOut };
}

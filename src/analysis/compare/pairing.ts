// Evals paired by id. A change cannot repair its baseline, so what is unknown there is left out. What is unknown in the
// candidate stays, and every figure of the candidate is known only within bounds.
import { isMeasured, type Outcome } from "../outcome.ts";
import type { EvalSlots, Results } from "../results.ts";
import type { Bounds } from "../statistics/rates.ts";
import { isTolerated } from "../tally.ts";
import { countsOf, fullMarksOf, passRateOf, scoreOf, type Trial, trialsOf } from "../trials.ts";
import { type Regrading, regradingOf } from "./grading.ts";

/** One figure of an eval, from 0 to 1, on each side. */
export interface Paired {
  before: number;
  after: Bounds;
}

export interface Pair {
  baseline: EvalSlots;
  candidate: EvalSlots;
  /** The slots that count. The baseline's are all measured. */
  before: Trial[];
  after: Trial[];
  /** Null when nothing could miss on either side. */
  passRate: Paired | null;
  score: Paired | null;
  /** It is judged by its score: it is a score eval, or nothing in it can miss. */
  byScore: boolean;
}

/** Why an eval gives no pair: what one side has in place of a measured slot. */
export type Unpaired = "errored" | "skipped" | "notRecorded";

/** The ids of the evals that could not be paired, by the reason. */
export type LeftOut = Record<Unpaired | "onlyInBaseline" | "onlyInCandidate", string[]>;

export interface Pairing extends Regrading {
  pairs: Pair[];
  /** The same, but with the unknown slots that the candidate's `maxErrorRate` forgives. */
  unforgiven: Pair[];
  leftOut: LeftOut;
  /** Only the baseline ran under `--strict`. */
  loosened: boolean;
}

const has = (trials: readonly Trial[], wanted: Outcome): boolean => trials.some(({ outcome }) => outcome === wanted);

function recounted(trials: Trial[], from: Outcome, to: Outcome): Trial[] {
  return has(trials, from) ? trials.map((each) => (each.outcome === from ? { ...each, outcome: to } : each)) : trials;
}

function whyUnpaired(trials: readonly Trial[]): Unpaired {
  const verdicts = trials.map(({ attempt }) => attempt?.result.verdict);
  return verdicts.includes("errored") ? "errored" : verdicts.some(Boolean) ? "skipped" : "notRecorded";
}

function pairOf(baseline: EvalSlots, candidate: EvalSlots, before: Trial[], after: Trial[]): Pair {
  const paired = (old: Bounds | null, now: Bounds | null): Paired | null =>
    old && now && { before: old[0], after: now };
  const [oldRate, newRate] = [passRateOf(before), passRateOf(after)];
  // Where nothing could miss on one side, a miss on the other is still a fall from a pass.
  const rated = (trials: Trial[], rate: Bounds | null): Bounds | null =>
    has(trials, "unrated") ? passRateOf(recounted(trials, "unrated", "pass")) : rate;
  const fullMarks = Math.max(fullMarksOf(before), fullMarksOf(after));
  const hasScore = Boolean(scoreOf(before, fullMarks) ?? scoreOf(after, fullMarks));
  return {
    baseline,
    candidate,
    before,
    after,
    passRate: (oldRate ?? newRate) && paired(rated(before, oldRate), rated(after, newRate)),
    score: hasScore ? paired(scoreOf(before, fullMarks, true), scoreOf(after, fullMarks, true)) : null,
    byScore: Boolean(baseline.entry.scored && candidate.entry.scored) || has(before, "unrated"),
  };
}

/** One eval on both sides, or why it gives no pair. */
export function pairEval(baseline: EvalSlots, candidate: EvalSlots): Pair | Unpaired {
  const all = trialsOf(baseline);
  const before = all.filter(({ outcome }) => isMeasured(outcome));
  if (!before.some(({ sample }) => sample)) return whyUnpaired(all);
  let after = trialsOf(candidate);
  // A candidate that skips, or checks nothing, where the baseline was checked has not been measured.
  if (!has(all, "skipped") || after.every(({ outcome, sample }) => !sample || outcome === "skipped")) {
    after = recounted(after, "skipped", "unknown");
  }
  if (!has(before, "unrated") && before.some(({ attempt }) => attempt?.result.verdict !== "errored")) {
    after = recounted(after, "unrated", "unknown");
  }
  return pairOf(baseline, candidate, before, after);
}

/** What an eval is judged by, where scores decide. */
export function decidingOf({ byScore, score, passRate }: Pair): Paired | null {
  return (byScore ? score : null) ?? passRate;
}

/** A file that does not load is listed as one eval, below whose id its rows would have been. */
function unloadedRows({ evals }: Results): (baseline: EvalSlots) => EvalSlots | undefined {
  const files = evals.filter(({ entry }) => entry.unloaded);
  return ({ entry }) => {
    const file = files.find((each) => entry.id.startsWith(`${each.entry.id}/`));
    return file && { entry, run: file.run, slots: [] };
  };
}

/** Leaves out the candidate's unknown slots, if they lie within its `maxErrorRate`. */
function forgiven(pairs: Pair[], { run }: Results, leftOut: LeftOut): Pair[] {
  if (run.header.config.maxErrorRate === 0) return pairs;
  const all = pairs.flatMap(({ after }) => after);
  const { unknown } = countsOf(all);
  if (unknown === 0 || !isTolerated(run.header.config, unknown, all.length)) return pairs;
  return pairs.flatMap((pair) => {
    if (!has(pair.after, "unknown")) return pair;
    const known = pair.after.filter(({ outcome }) => isMeasured(outcome));
    if (known.some(({ sample }) => sample)) return pairOf(pair.baseline, pair.candidate, pair.before, known);
    leftOut[whyUnpaired(pair.after)].push(pair.baseline.entry.id);
    return [];
  });
}

export function pairEvals(before: Results, after: Results): Pairing {
  const leftOut: LeftOut = { errored: [], skipped: [], notRecorded: [], onlyInBaseline: [], onlyInCandidate: [] };
  const unforgiven: Pair[] = [];
  const unpaired = new Map<string, EvalSlots>();
  for (const slots of after.evals) unpaired.set(slots.entry.id, slots);
  const asUnloaded = unloadedRows(after);
  for (const baseline of before.evals) {
    const { id } = baseline.entry;
    const candidate = unpaired.get(id) ?? asUnloaded(baseline);
    unpaired.delete(id);
    const pair = candidate ? pairEval(baseline, candidate) : "onlyInBaseline";
    if (typeof pair === "string") leftOut[pair].push(id);
    else unforgiven.push(pair);
  }
  leftOut.onlyInCandidate = [...unpaired.keys()];
  return {
    pairs: forgiven(unforgiven, after, leftOut),
    unforgiven,
    leftOut,
    ...regradingOf(unforgiven, before.store, after.store),
    loosened: before.run.header.config.strict && !after.run.header.config.strict,
  };
}

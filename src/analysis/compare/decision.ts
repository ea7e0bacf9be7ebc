// From paired evals to the one conclusion that `compare` and a ranking both give.

import { type EvalSlots, tallyOf } from "../results.ts";
import { ALPHA, type PairedChange, pairedChange } from "../statistics/paired.ts";
import { type Interval, meanOf } from "../statistics/rates.ts";
import { type Measures, measuresOf } from "./measures.ts";
import type { Pair, Pairing } from "./pairing.ts";

export type Conclusion = "better" | "worse" | "inconclusive";

/** A measure on each side, over the evals that have it on both, and the test of the difference. */
export interface Change extends PairedChange {
  baseline: number;
  candidate: number;
}

export interface Decision {
  pairs: number;
  /** The change that the conclusion rests on, candidate minus baseline. These three are null without pairs. */
  delta: number | null;
  interval: Interval | null;
  pValue: number | null;
  conclusion: Conclusion;
  /** With `score`, each score eval counts by its share of points and each other eval by its pass rate. */
  decidedBy: "passRate" | "score";
  /** It would be `better`, but not with the candidate's errors counted as misses. */
  undoneByErrors: boolean;
  passRate: Change | null;
  score: Change | null;
}

type Values = [baseline: number | null | undefined, candidate: number | null | undefined];

export function changeOf(values: readonly Values[]): Change | null {
  const known = values.filter((pair): pair is [number, number] => pair.every((value) => typeof value === "number"));
  const change = pairedChange(known.map((pair) => pair[1] - pair[0]));
  const mean = (side: 0 | 1): number => meanOf(known.map((pair) => pair[side])) ?? 0;
  return change && { baseline: mean(0), candidate: mean(1), ...change };
}

function conclusionOf(change: PairedChange | null): Conclusion {
  if (!change || change.pValue > ALPHA) return "inconclusive";
  return change.delta > 0 ? "better" : "worse";
}

/** What an eval is judged by. */
export function decidingValue({ entry }: EvalSlots, { passRate, score }: Measures): number {
  return (entry.scored ? score : null) ?? passRate ?? 0;
}

interface MeasuredPair extends Pair {
  before: Measures;
  after: Measures;
}

function measure({ baseline, candidate }: Pair): MeasuredPair {
  return { baseline, candidate, before: measuresOf(baseline, candidate), after: measuresOf(candidate, baseline) };
}

/** The candidate's lead, with its own value scaled by `weight`. */
function differenceOf({ baseline, candidate, before, after }: MeasuredPair, weight = 1): number {
  return decidingValue(candidate, after) * weight - decidingValue(baseline, before);
}

function withErrorsAsMisses(pair: MeasuredPair): number {
  const { trials, lost } = tallyOf(pair.candidate);
  return differenceOf(pair, trials / Math.max(1, trials + lost));
}

/** `differences` are each pair's own, in what the conclusion rests on. */
export function decide({ pairs, lost }: Pairing): Decision & { differences: number[] } {
  const measured = pairs.map(measure);
  const passRate = changeOf(measured.map(({ before, after }) => [before.passRate, after.passRate]));
  const score = changeOf(measured.map(({ before, after }) => [before.score, after.score]));

  // Points cannot make up for gates that broke, so a pass rate that is worse decides for score evals too.
  const byScore = pairs.some((pair) => pair.candidate.entry.scored) && conclusionOf(passRate) !== "worse";
  const differences = measured.map((pair) => differenceOf(pair));
  const deciding = byScore ? pairedChange(differences) : passRate;
  const undoneByErrors =
    conclusionOf(deciding) === "better" &&
    conclusionOf(pairedChange([...measured, ...lost.map(measure)].map(withErrorsAsMisses))) !== "better";
  return {
    pairs: pairs.length,
    delta: deciding?.delta ?? null,
    interval: deciding?.interval ?? null,
    pValue: deciding?.pValue ?? null,
    conclusion: undoneByErrors ? "inconclusive" : conclusionOf(deciding),
    decidedBy: byScore ? "score" : "passRate",
    undoneByErrors,
    passRate,
    score,
    differences,
  };
}

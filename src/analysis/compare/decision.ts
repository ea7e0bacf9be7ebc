// From paired evals to the one conclusion that `compare` and a ranking both give.

import { ALPHA, type PairedChange, pairedChange } from "../statistics/paired.ts";
import { type Interval, meanOf } from "../statistics/rates.ts";
import { decidingOf, type Pair, type Paired, type Pairing } from "./pairing.ts";

export type Conclusion = "better" | "worse" | "inconclusive";

/** A figure on each side, and the test of the difference. The candidate's unknown slots count as misses. */
export interface Change extends PairedChange {
  baseline: number;
  candidate: number;
  /** Where the candidate has unknown slots: the same with those as passes. */
  atMost?: Pick<Change, "candidate" | "delta" | "pValue">;
}

export interface Decision {
  pairs: number;
  /** The change that the conclusion rests on, candidate minus baseline. These three are null without pairs. */
  delta: number | null;
  interval: Interval | null;
  pValue: number | null;
  /** Where the candidate has unknown slots: that change with those as passes. */
  atMost: Pick<Change, "delta" | "pValue"> | null;
  conclusion: Conclusion;
  /** With `score`, each score eval counts by its share of points and each other eval by its pass rate. */
  decidedBy: "passRate" | "score";
  /** It is worse with the candidate's unknown slots as misses, whatever it is with them as passes. */
  mayBeWorse: boolean;
  /** It would be `better`, but not with the candidate's unknown slots as misses. */
  undoneByErrors: boolean;
  /** It would be `better`, but not without what it gained on evals that were edited or graded otherwise. */
  undoneByEdits: boolean;
  passRate: Change | null;
  score: Change | null;
}

export function changeOf(values: readonly (Paired | null)[]): Change | null {
  const known = values.filter((value) => value !== null);
  const at = (extreme: 0 | 1): (PairedChange & { candidate: number }) | null => {
    const change = pairedChange(known.map(({ before, after }) => after[extreme] - before));
    return change && { candidate: meanOf(known.map(({ after }) => after[extreme])) ?? 0, ...change };
  };
  const least = at(0);
  if (!least) return null;
  const change: Change = { baseline: meanOf(known.map(({ before }) => before)) ?? 0, ...least };
  const most = known.some(({ after }) => after[0] !== after[1]) && at(1);
  if (!most) return change;
  const { candidate, delta, pValue, interval } = most;
  return { ...change, interval: [least.interval[0], interval[1]], atMost: { candidate, delta, pValue } };
}

type Tested = Pick<Change, "delta" | "pValue"> | null | undefined;

const fell = (change: Tested): boolean => Boolean(change && change.delta < 0 && change.pValue <= ALPHA);
const rose = (change: Tested): boolean => Boolean(change && change.delta > 0 && change.pValue <= ALPHA);
const atBest = (change: Change | null): Tested => change?.atMost ?? change;

/** Whether the evals have a pass rate of their own. Where nothing can miss, an error is only a score of 0. */
function isRated(pairs: readonly Pair[]): boolean {
  const isGated = ({ attempt }: Pair["before"][number]): boolean =>
    attempt?.result.verdict === "failed" || (attempt?.result.verdict === "passed" && !attempt.result.ungated);
  return !pairs.every(({ byScore }) => byScore) || pairs.some(({ before }) => before.some(isGated));
}

/** `differences` are each pair's own, in what the conclusion rests on. */
export function decide({
  pairs,
  unforgiven,
  edited,
  rejudged,
  loosened,
}: Pairing): Decision & { differences: number[] } {
  const rated = isRated(pairs);
  const passRate = rated ? changeOf(pairs.map((pair) => pair.passRate)) : null;
  const score = changeOf(pairs.map((pair) => pair.score));

  // Points cannot make up for gates that broke, so a pass rate that is worse decides for score evals too.
  const hasPoints = pairs.some(({ byScore, baseline }) => byScore && baseline.entry.scored);
  const byScore = (hasPoints || !rated) && !fell(atBest(passRate));
  const figureOf = (pair: Pair): Paired | null => (byScore ? decidingOf(pair) : pair.passRate);
  const deciding = byScore ? changeOf(pairs.map(figureOf)) : passRate;

  const regraded = new Set([...edited, ...(rejudged?.evalIds ?? [])]);
  const isRegraded = (pair: Pair): boolean => loosened || regraded.has(pair.baseline.entry.id);
  const leads = (some: readonly Pair[], cap: (pair: Pair) => number = () => 1): number[] =>
    some
      .map((pair) => {
        const figure = figureOf(pair);
        return figure && Math.min(cap(pair), figure.after[0] - figure.before);
      })
      .filter((lead) => lead !== null);
  const mayBeWorse = fell(deciding) || fell(passRate);
  const mayBeBetter = rose(atBest(deciding));
  const undoneByErrors = mayBeBetter && (mayBeWorse || !rose(pairedChange(leads(unforgiven))));
  const undoneByEdits =
    mayBeBetter && !undoneByErrors && !rose(pairedChange(leads(unforgiven, (pair) => (isRegraded(pair) ? 0 : 1))));
  const better = mayBeBetter && !undoneByErrors && !undoneByEdits;
  return {
    pairs: pairs.length,
    delta: deciding?.delta ?? null,
    interval: deciding?.interval ?? null,
    pValue: deciding?.pValue ?? null,
    atMost: deciding?.atMost ? { delta: deciding.atMost.delta, pValue: deciding.atMost.pValue } : null,
    conclusion: fell(atBest(deciding)) ? "worse" : better ? "better" : "inconclusive",
    decidedBy: byScore ? "score" : "passRate",
    mayBeWorse,
    undoneByErrors,
    undoneByEdits,
    passRate,
    score,
    differences: leads(pairs),
  };
}

// The random order in which `--against` takes evals. Some are likelier to come early, and the test corrects for that.
import { meanOf } from "../statistics/rates.ts";

export interface BaselineEval {
  id: string;
  /** Its pass rate or score in the baseline, from 0 to 1. */
  baseline: number;
  /** What it cost there, in USD, where that is known. */
  costUSD?: number;
}

/** Each draw picks among the evals that are left, with chances in proportion to these weights. */
export type Weighted<Eval> = Eval & { weight: number };

const clamp = (value: number, low: number, high: number): number => Math.min(high, Math.max(low, value));

/**
 * Between equal agents, as many evals flip up as down. So where the baseline passes most evals, each of its misses is
 * likelier to flip than each of its passes, and says more. Cheap evals say the same for less.
 */
function weigher(evals: readonly BaselineEval[]): (entry: BaselineEval) => number {
  const rate = clamp(meanOf(evals.map(({ baseline }) => baseline)) ?? 0, 0.1, 0.9);
  const meanCost = meanOf(evals.flatMap(({ costUSD }) => costUSD ?? []));
  return ({ baseline, costUSD }) => {
    const telling = Math.sqrt(baseline / rate + (1 - baseline) / (1 - rate));
    // The eval that is least likely to be drawn limits every bet, so none is made much less likely than the rest.
    const cheap = meanCost && costUSD !== undefined ? clamp(Math.sqrt(meanCost / costUSD), 1, 1.25) : 1;
    // The test works with each distinct weight, so they are rounded to a few.
    return 2 ** (Math.round(4 * Math.log2(telling * cheap)) / 4);
  };
}

/** The same seed gives the same order on every machine. */
export function drawOrder<Eval extends BaselineEval>(evals: readonly Eval[], seed: string): Weighted<Eval>[] {
  const weightOf = weigher(evals);
  // Sorting by exponential waiting times is the same as drawing one at a time.
  const waits = evals.map((entry) => {
    const weight = weightOf(entry);
    const uniform = (Bun.hash.xxHash32(`${seed}\0${entry.id}`) + 0.5) / 2 ** 32;
    return { entry: { ...entry, weight }, wait: -Math.log(uniform) / weight };
  });
  return waits.sort((a, b) => a.wait - b.wait).map(({ entry }) => entry);
}

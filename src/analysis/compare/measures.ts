import type { AttemptResult } from "../../model/attempt.ts";
import type { StoredSlot } from "../../store/read/slots.ts";
import type { EvalSlots } from "../results.ts";
import { meanOf } from "../statistics/rates.ts";
import { isGraded, isSample } from "../tally.ts";

/** The attempts that make an eval's rate and score. */
export function trialsOf({ run, slots }: EvalSlots): StoredSlot[] {
  return slots.filter(({ attempt, result }) => isSample(run.header.config, attempt) && isGraded(result));
}

/**
 * From 0 to 1: a score eval's share of its points, and otherwise the mean of the recorded scores. A failed attempt may
 * have stopped before most of its points were offered, so its share is of `fullMarks`.
 */
function scoreOf({ verdict, points, scores, agentTimedOut }: AttemptResult, fullMarks: number): number | null {
  if (agentTimedOut) return points ? 0 : null;
  const outOf = verdict === "failed" ? fullMarks : points?.outOf;
  if (points && outOf) return points.earned / outOf;
  return scores ? meanOf(Object.values(scores)) : null;
}

/** The mean of the values that are known. */
export function meanOfKnown(values: readonly (number | null)[]): number | null {
  return meanOf(values.filter((value) => value !== null));
}

/** An eval's pass rate and mean score, each null where there is nothing to make it from. */
export interface Measures {
  passRate: number | null;
  score: number | null;
}

function mostOffered({ slots }: EvalSlots): number {
  return slots.reduce((most, { result }) => Math.max(most, result.points?.outOf ?? 0), 0);
}

/** `other` is the same eval on the other side of a comparison. */
export function measuresOf(slots: EvalSlots, other?: EvalSlots): Measures {
  const fullMarks = Math.max(mostOffered(slots), other ? mostOffered(other) : 0);
  let [trials, wins, scored, total] = [0, 0, 0, 0];
  for (const { result } of trialsOf(slots)) {
    trials++;
    if (result.verdict === "passed") wins++;
    const score = scoreOf(result, fullMarks);
    if (score === null) continue;
    scored++;
    total += score;
  }
  return { passRate: trials > 0 ? wins / trials : null, score: scored > 0 ? total / scored : null };
}

export function meanMeasures(all: readonly Measures[]): Measures {
  return {
    passRate: meanOfKnown(all.map(({ passRate }) => passRate)),
    score: meanOfKnown(all.map(({ score }) => score)),
  };
}

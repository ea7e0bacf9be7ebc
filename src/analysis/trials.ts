// An eval's slots as comparisons and rankings count them.
import type { AttemptResult } from "../model/attempt.ts";
import type { StoredAttempt } from "../store/read/slots.ts";
import { countedOf, isMeasured, type Outcome, outcomeOf } from "./outcome.ts";
import { type EvalSlots, settingsOf } from "./results.ts";
import { type Bounds, meanOf } from "./statistics/rates.ts";
import { type Counts, isSample, noCounts, rateOf } from "./tally.ts";

/** A slot by its first result. One that is not recorded has no attempt. */
export interface Trial {
  outcome: Outcome;
  /** It is part of the eval's rate and score. */
  sample: boolean;
  attempt?: StoredAttempt;
}

/** Every slot of an eval, but for those that `earlyExit` never needed. */
export function trialsOf(own: EvalSlots): Trial[] {
  const config = settingsOf(own);
  const trials = own.slots.map((slot): Trial => {
    const attempt = countedOf<StoredAttempt>(slot);
    return { outcome: outcomeOf(attempt.result), sample: isSample(config, slot.attempt), attempt };
  });
  if (trials.length >= config.attempts) return trials;
  const exited = config.earlyExit && own.slots.some(({ result }) => result.verdict === "passed");
  const filled = new Set(own.slots.map(({ attempt }) => attempt));
  for (let attempt = 0; attempt < (exited ? 1 : config.attempts); attempt++) {
    if (!filled.has(attempt)) trials.push({ outcome: "unknown", sample: isSample(config, attempt) });
  }
  return trials;
}

/** The attempts that show what the agent did, among those that make a rate. */
export function measuredAttempts(trials: readonly Trial[]): StoredAttempt[] {
  const attempts: StoredAttempt[] = [];
  for (const { outcome, sample, attempt } of trials)
    if (sample && attempt && isMeasured(outcome)) attempts.push(attempt);
  return attempts;
}

export function countsOf(trials: readonly Trial[]): Counts {
  const counts = noCounts();
  for (const { outcome } of trials) counts[outcome]++;
  return counts;
}

export function passRateOf(trials: readonly Trial[]): Bounds | null {
  const counts = noCounts();
  for (const { outcome, sample } of trials) if (sample) counts[outcome]++;
  return rateOf(counts);
}

/** The most points that any of these attempts was offered. */
export function fullMarksOf(trials: readonly Trial[]): number {
  return trials.reduce((most, { attempt }) => Math.max(most, attempt?.result.points?.outOf ?? 0), 0);
}

/** A failed attempt may have stopped before most of its points were offered, so its share is of `fullMarks`. */
function recordedScore({ verdict, points, scores }: AttemptResult, fullMarks: number): number | null {
  if (verdict === "errored") return null;
  const outOf = verdict === "failed" ? fullMarks : points?.outOf;
  if (points && outOf) return points.earned / outOf;
  return scores ? meanOf(Object.values(scores)) : null;
}

/**
 * From 0 to 1: a score eval's share of its points, and otherwise the mean of the recorded scores. A miss with no score
 * has 0. Null when no attempt has a score, unless one is `expected`.
 */
export function scoreOf(trials: readonly Trial[], fullMarks = fullMarksOf(trials), expected = false): Bounds | null {
  let [slots, scored, total, unknown] = [0, 0, 0, 0];
  for (const { outcome, sample, attempt } of trials) {
    if (!sample || outcome === "skipped") continue;
    const score = attempt && outcome !== "unknown" ? recordedScore(attempt.result, fullMarks) : null;
    if (score === null && outcome !== "miss" && outcome !== "unknown") continue;
    slots++;
    total += score ?? 0;
    if (score !== null) scored++;
    if (outcome === "unknown") unknown++;
  }
  return slots > 0 && (scored > 0 || expected) ? [total / slots, (total + unknown) / slots] : null;
}

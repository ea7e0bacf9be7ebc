import type { AttemptResult } from "../model/attempt.ts";
import type { RunConfig } from "../model/run.ts";

/** One eval's attempts, counted. */
export interface Tally {
  passed: number;
  failed: number;
  errored: number;
  skipped: number;
  /** The attempts that make its pass rate, and those of them that passed. */
  trials: number;
  wins: number;
  /** The attempts that would have been trials, had they not errored. */
  lost: number;
}

export function emptyTally(): Tally {
  return { passed: 0, failed: 0, errored: 0, skipped: 0, trials: 0, wins: 0, lost: 0 };
}

/** Whether an attempt says something about the agent. A timeout in its hands does, or hanging would pay. */
export function isGraded({ verdict, agentTimedOut }: AttemptResult): boolean {
  return verdict === "passed" || verdict === "failed" || (verdict === "errored" && agentTimedOut === true);
}

/** Under `earlyExit` a later attempt exists only because the first did not pass, so it is no fair sample. */
export function isSample(config: RunConfig, attempt: number): boolean {
  return !config.earlyExit || attempt === 0;
}

export function addToTally(tally: Tally, result: AttemptResult, sample: boolean): void {
  tally[result.verdict]++;
  if (!sample) return;
  if (isGraded(result)) tally.trials++;
  else if (result.verdict === "errored") tally.lost++;
  if (result.verdict === "passed") tally.wins++;
}

/** Whether `part` is at least `share` of `whole`, forgiving the rounding in a share such as 0.7. */
export function reaches(part: number, whole: number, share: number): boolean {
  return part >= whole * share - 1e-9;
}

/** Whether an eval with these passes and misses is met. */
export function isMet(config: RunConfig, passed: number, missed: number): boolean {
  return config.earlyExit ? passed > 0 : reaches(passed, passed + missed, config.passRate);
}

/**
 * Where an eval stands by its verdicts. It is `open` while attempts that are not recorded could still decide it, and
 * `ungraded` when all of them errored or were skipped.
 */
export type Standing = "met" | "unmet" | "open" | "ungraded";

export function standingOf(config: RunConfig, tally: Tally): Standing {
  const { passed, failed, errored, skipped } = tally;
  const missing = Math.max(0, config.attempts - passed - failed - errored - skipped);
  if (passed + failed === 0) return missing > 0 ? "open" : "ungraded";
  if (isMet(config, passed, failed + missing)) return "met";
  return isMet(config, passed + missing, failed) ? "open" : "unmet";
}

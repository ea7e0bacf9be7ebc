// One eval's slots, counted.
import type { AttemptResult } from "../model/attempt.ts";
import type { EvalEntry, RunConfig } from "../model/run.ts";
import { attemptsOf } from "../model/slot-count.ts";
import { type Outcome, outcomeOf } from "./outcome.ts";
import type { Bounds } from "./statistics/rates.ts";

export type Counts = Record<Outcome, number>;

export interface Tally {
  /** Every recorded slot. These say whether the eval is met. */
  all: Counts;
  /** The recorded slots that make its pass rate. */
  sample: Counts;
  errored: number;
}

/** What counting needs to know of an eval. */
export type CountedEval = Pick<EvalEntry, "id" | "scored" | "attemptCount" | "expectFail" | "unloaded">;

/** A run's settings as they apply to one of its evals. */
export function configOf(config: RunConfig, entry: CountedEval): RunConfig {
  const attempts = attemptsOf(entry, config);
  return attempts === config.attempts ? config : { ...config, attempts };
}

export function noCounts(): Counts {
  return { pass: 0, miss: 0, unknown: 0, unrated: 0, skipped: 0 };
}

export function emptyTally(): Tally {
  return { all: noCounts(), sample: noCounts(), errored: 0 };
}

export function totalOf({ pass, miss, unknown, unrated, skipped }: Counts): number {
  return pass + miss + unknown + unrated + skipped;
}

/** Under `earlyExit` a later attempt exists only because the first did not pass, so it is no fair sample. */
export function isSample(config: RunConfig, attempt: number): boolean {
  return !config.earlyExit || attempt === 0;
}

/** Where `result` is a retry, `first` is the result that the pass rate keeps. */
export function addToTally(tally: Tally, result: AttemptResult, sample: boolean, first = result): void {
  tally.all[outcomeOf(result)]++;
  if (sample) tally.sample[outcomeOf(first)]++;
  if (result.verdict === "errored") tally.errored++;
}

/** A tally in which the slots that were not recorded are unknown. Those that `earlyExit` never needed do not exist. */
export function withUnrecorded(config: RunConfig, tally: Tally): Tally {
  const { all, sample } = tally;
  const exited = config.earlyExit && all.pass + all.unrated > 0;
  const lacking = exited ? 0 : Math.max(0, config.attempts - totalOf(all));
  const unsampled = config.earlyExit ? Number(totalOf(sample) === 0) : lacking;
  if (lacking + unsampled === 0) return tally;
  return {
    all: { ...all, unknown: all.unknown + lacking },
    sample: { ...sample, unknown: sample.unknown + unsampled },
    errored: tally.errored,
  };
}

/** The share that passed, with unknown slots as misses and then as passes. Null when none of them could miss. */
export function rateOf({ pass, miss, unknown }: Counts): Bounds | null {
  const slots = pass + miss + unknown;
  return slots > 0 ? [pass / slots, (pass + unknown) / slots] : null;
}

/** Whether `part` is at least `share` of `whole`, forgiving the rounding in a share such as 0.7. */
export function reaches(part: number, whole: number, share: number): boolean {
  return part >= whole * share - 1e-9;
}

/** Whether this many errors or unknown slots lie within an experiment's `maxErrorRate`. */
export function isTolerated(config: RunConfig, faults: number, slots: number): boolean {
  return reaches(slots - faults, slots, 1 - config.maxErrorRate);
}

/** An eval is `open` while its unknown slots could still decide it, and `ungraded` when it has no slot that counts. */
export type Standing = "met" | "unmet" | "open" | "ungraded";

export function standingBy(config: RunConfig, { pass, miss, unknown, unrated }: Counts): Standing {
  const isMet = (passed: number, missed: number): boolean =>
    config.earlyExit ? passed > 0 : reaches(passed, passed + missed, config.passRate);
  const passed = pass + unrated;
  if (passed + miss === 0) return unknown > 0 ? "open" : "ungraded";
  if (isMet(passed, miss + unknown)) return "met";
  return isMet(passed + unknown, miss) ? "open" : "unmet";
}

export function standingOf(config: RunConfig, tally: Tally): Standing {
  return standingBy(config, withUnrecorded(config, tally).all);
}

// The part of a summary in which the eval is the unit: rates, standings, points and named scores.
import type { AttemptResult } from "../model/attempt.ts";
import type { RunConfig } from "../model/run.ts";
import { addCases, type CaseCounts } from "./confusion.ts";
import { addMeans, type Means, type Reading, readingsOf } from "./named.ts";
import { countedOf, isMeasured, outcomeOf } from "./outcome.ts";
import { type Bounds, meanOf } from "./statistics/rates.ts";
import {
  addToTally,
  type CountedEval,
  isSample,
  rateOf,
  type Standing,
  standingBy,
  type Tally,
  totalOf,
  withUnrecorded,
} from "./tally.ts";

export interface Slot {
  /** Counts from 0. */
  attempt: number;
  result: AttemptResult;
  /** Where `result` is a retry. */
  first?: { result: AttemptResult };
}

interface Points {
  earned: number;
  outOf: number;
  /** An attempt has run to its end, and so was offered all that there is. */
  whole: boolean;
}

/** One eval, while its slots come in. */
export interface EvalTotals {
  entry: CountedEval;
  config: RunConfig;
  tally: Tally;
  points?: Points;
  /** The scores and metrics of each attempt that has any. */
  readings?: Reading[][];
}

/** Whether all that the eval brings to a summary, with this as its only slot, follows from the slot's outcome. */
export function isBare({ scored, expectFail }: CountedEval, { attempt, result, first }: Slot): boolean {
  const more = expectFail ?? first ?? result.points ?? result.scores ?? result.metrics ?? result.classes;
  return attempt === 0 && !scored && more === undefined;
}

export function addToEval(totals: EvalTotals, slot: Slot, cases: CaseCounts): void {
  const sample = isSample(totals.config, slot.attempt);
  const { result } = countedOf<{ result: AttemptResult }>(slot);
  addToTally(totals.tally, slot.result, sample, result);
  if (!sample) return;
  const { points, verdict } = result;
  if (points) {
    totals.points ??= { earned: 0, outOf: 0, whole: false };
    totals.points.outOf = Math.max(totals.points.outOf, points.outOf);
    totals.points.whole ||= verdict === "passed";
    if (verdict === "passed" || verdict === "failed") totals.points.earned += points.earned;
  }
  if (!(result.scores ?? result.metrics ?? result.classes) || !isMeasured(outcomeOf(result))) return;
  totals.readings ??= [];
  totals.readings.push(readingsOf(result));
  addCases(cases, result);
}

/** An eval that never ran to its end may not have been offered its points, so it is out of at least the usual number. */
export function meanPoints(all: Points[]): Omit<Points, "whole"> | null {
  const earned = meanOf(all.map((each) => each.earned));
  if (earned === null) return null;
  const usual = meanOf(all.filter(({ whole }) => whole).map(({ outOf }) => outOf)) ?? 0;
  const offered = all.map(({ outOf, whole, earned }) => (whole || earned > 0 ? outOf : Math.max(outOf, usual)));
  return { earned, outOf: meanOf(offered) ?? 0 };
}

type Standings = Record<Standing, number>;

/** All that is gathered from the evals, one at a time. */
export interface Gathered {
  unknown: number;
  expectedFailures: number;
  unexpectedPasses: string[];
  standings: Standings;
  /** With the attempts that are unknown left out, as they are within `maxErrorRate`. */
  forgiving: Standings;
  rates: Bounds[];
  points: Points[];
  means: Means;
}

export function nothingGathered(): Gathered {
  const noStandings = (): Standings => ({ met: 0, unmet: 0, open: 0, ungraded: 0 });
  const lists = { unexpectedPasses: [], rates: [], points: [], means: new Map() };
  return { unknown: 0, expectedFailures: 0, standings: noStandings(), forgiving: noStandings(), ...lists };
}

/** `times` is the number of evals that have these very totals, which `isBare` ones may share. */
export function gather(
  all: Gathered,
  { entry, config, tally: recorded, points, readings }: EvalTotals,
  times = 1,
): void {
  const tally = withUnrecorded(config, recorded);
  const rate = rateOf(tally.sample);
  all.unknown += times * tally.all.unknown;
  for (let time = 0; rate && time < times; time++) all.rates.push(rate);
  if (readings) addMeans(all.means, readings);
  if (rate && (points || entry.scored)) {
    const slots = totalOf(tally.sample) - tally.sample.skipped;
    all.points.push({ outOf: 0, whole: false, ...points, earned: (points?.earned ?? 0) / slots });
  }

  // Or evals that cannot miss would pad a run out to its `minPassRate`.
  if (!rateOf(tally.all)) return;
  const standing = standingBy(config, tally.all);
  if (entry.expectFail !== undefined && standing === "unmet") {
    all.expectedFailures++;
    return;
  }
  if (entry.expectFail !== undefined && standing === "met") all.unexpectedPasses.push(entry.id);
  all.standings[standing] += times;
  const unknown = tally.all.unknown - recorded.all.unknown;
  all.forgiving[recorded.all.unknown > 0 ? standingBy(config, { ...tally.all, unknown }) : standing] += times;
}

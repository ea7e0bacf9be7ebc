import type { AttemptResult } from "../model/attempt.ts";
import { formatCount, formatPercent, plural } from "../model/format.ts";
import type { Origin, RunConfig } from "../model/run.ts";
import { clusteredRate, meanOf, percentiles, type Rate } from "./statistics.ts";
import { addToTally, emptyTally, isGraded, isSample, reaches, standingOf, type Tally } from "./tally.ts";

export interface FilledSlot {
  evalId: string;
  /** Counts from 0. */
  attempt: number;
  origin: Origin;
  result: AttemptResult;
  /** Its own run's settings, where the slots come from several runs. */
  config?: RunConfig;
  /** Its record cannot be read, so `result` only stands in for it. */
  damaged?: boolean;
}

/** A sum of costs, some of which may be unknown. */
export interface Cost {
  /** Null when any part is unknown. */
  usd: number | null;
  /** The sum of the known parts. */
  knownUSD: number;
}

/** An experiment's results in a few numbers. Counts are of attempts, except under `evals`. */
export interface Summary {
  passed: number;
  failed: number;
  errored: number;
  skipped: number;
  notRecorded: number;
  /** Carried or accepted from an earlier run. */
  reused: number;
  replayed: number;
  /** `open` evals lack attempts that could still decide them. Skipped evals are in none of these. */
  evals: { met: number; unmet: number; open: number };
  /** Whether `minPassRate` and `maxErrorRate` held. */
  held: boolean;
  /** Why they did not. */
  shortfall: string | null;
  /** Null when nothing was graded. */
  passRate: Rate | null;
  /** The mean over score evals. */
  points: { earned: number; outOf: number } | null;
  /** What the agent and the judge cost in these attempts, whichever run paid. */
  cost: Cost;
  judgeCost: Cost;
  /** The agent's mean cost for one attempt. */
  meanCostUSD: number | null;
  /** What this run paid for both: nothing for a reused attempt, and only the judge for a replayed one. */
  spent: Cost;
  agentMs: { p50: number; p95: number } | null;
}

function noCost(): Cost {
  return { usd: 0, knownUSD: 0 };
}

function addCost(cost: Cost, usd: number | null | undefined): void {
  cost.knownUSD += usd ?? 0;
  cost.usd = cost.usd === null || usd === null || usd === undefined ? null : cost.knownUSD;
}

interface EvalTotals {
  config: RunConfig;
  tally: Tally;
  points?: { earned: number; outOf: number; attempts: number };
}

export function summarize(
  config: RunConfig,
  expectedSlots: number,
  slots: Iterable<FilledSlot>,
  expectedEvals = Math.ceil(expectedSlots / config.attempts),
): Summary {
  const counts = { passed: 0, failed: 0, errored: 0, skipped: 0, notRecorded: expectedSlots, reused: 0, replayed: 0 };
  const [cost, judgeCost, spent] = [noCost(), noCost(), noCost()];
  let charged = 0;
  const times: number[] = [];
  const byEval = new Map<string, EvalTotals>();

  for (const { evalId, attempt, origin, result, config: own = config, damaged } of slots) {
    const reused = origin === "carried" || origin === "accepted";
    counts[result.verdict]++;
    counts.notRecorded--;
    if (reused) counts.reused++;
    if (origin === "replayed") counts.replayed++;

    // An attempt that never reached its agent has no cost to be unknown.
    if (result.agentMs > 0 || result.usage !== undefined || isGraded(result) || damaged) {
      charged++;
      addCost(cost, result.costUSD);
      if (origin === "executed") addCost(spent, result.costUSD);
    }
    if (result.judgeCostUSD !== undefined) {
      addCost(judgeCost, result.judgeCostUSD);
      if (!reused) addCost(spent, result.judgeCostUSD);
    }

    let totals = byEval.get(evalId);
    if (!totals) {
      totals = { config: own, tally: emptyTally() };
      byEval.set(evalId, totals);
    }
    const sample = isSample(own, attempt);
    addToTally(totals.tally, result, sample);
    if (!isGraded(result)) continue;
    times.push(result.agentMs);
    if (sample && result.points) {
      totals.points ??= { earned: 0, outOf: 0, attempts: 0 };
      totals.points.earned += result.agentTimedOut ? 0 : result.points.earned;
      totals.points.outOf = Math.max(totals.points.outOf, result.points.outOf);
      totals.points.attempts++;
    }
  }

  const recorded = expectedSlots - counts.notRecorded;
  const errorsTolerated = reaches(recorded - counts.errored, recorded, 1 - config.maxErrorRate);
  const evals = { met: 0, unmet: 0, open: Math.max(0, expectedEvals - byEval.size) };
  const rates: number[] = [];
  const earned: number[] = [];
  const outOf: number[] = [];
  for (const { config: own, tally, points } of byEval.values()) {
    const standing = standingOf(own, tally);
    if (standing !== "ungraded") evals[standing]++;
    else if (tally.errored > 0 && !errorsTolerated) evals.unmet++;
    if (tally.trials > 0) rates.push(tally.wins / tally.trials);
    if (points) {
      earned.push(points.earned / points.attempts);
      outOf.push(points.outOf);
    }
  }

  const reasons: string[] = [];
  const due = evals.met + evals.unmet + evals.open;
  if (counts.passed + counts.failed === 0) reasons.push("nothing was graded");
  else if (!reaches(evals.met, due, config.minPassRate)) {
    const needed = config.minPassRate < 1 ? ` (minPassRate is ${formatPercent(config.minPassRate)})` : "";
    reasons.push(`${formatCount(evals.met)} of ${plural(due, "eval")} met${needed}`);
  }
  if (!errorsTolerated) {
    const allowed = config.maxErrorRate > 0 ? ` (maxErrorRate is ${formatPercent(config.maxErrorRate)})` : "";
    reasons.push(`${formatCount(counts.errored)} of ${plural(recorded, "attempt")} errored${allowed}`);
  }

  return {
    ...counts,
    evals,
    held: reasons.length === 0,
    shortfall: reasons.join("; ") || null,
    passRate: clusteredRate(rates),
    points: earned.length > 0 ? { earned: meanOf(earned) ?? 0, outOf: meanOf(outOf) ?? 0 } : null,
    cost,
    judgeCost,
    meanCostUSD: cost.usd === null || charged === 0 ? null : cost.usd / charged,
    spent,
    agentMs: percentiles(times),
  };
}

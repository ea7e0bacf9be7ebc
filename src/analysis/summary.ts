import type { AttemptResult } from "../model/attempt.ts";
import type { Origin, RunConfig } from "../model/run.ts";
import { formatCount, formatPercent, plural } from "../text/format.ts";
import { clusteredRate, meanOf, percentiles, type Rate } from "./statistics/rates.ts";
import { addToTally, emptyTally, isGraded, isSample, reaches, type Standing, standingOf, type Tally } from "./tally.ts";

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

/** The evals' standings, rates and points, gathered one eval at a time. */
interface Gathered extends Record<Standing, number> {
  /** Those of the `ungraded` that errored. */
  erroredOnly: number;
  rates: number[];
  earned: number[];
  outOf: number[];
}

function gather(all: Gathered, { config, tally, points }: EvalTotals): void {
  const standing = standingOf(config, tally);
  all[standing]++;
  if (standing === "ungraded" && tally.errored > 0) all.erroredOnly++;
  if (tally.trials > 0) all.rates.push(tally.wins / tally.trials);
  if (points) {
    all.earned.push(points.earned / points.attempts);
    all.outOf.push(points.outOf);
  }
}

function addToEval(totals: EvalTotals, { attempt, result }: FilledSlot): void {
  const sample = isSample(totals.config, attempt);
  addToTally(totals.tally, result, sample);
  if (!result.points || !sample || !isGraded(result)) return;
  totals.points ??= { earned: 0, outOf: 0, attempts: 0 };
  totals.points.earned += result.agentTimedOut ? 0 : result.points.earned;
  totals.points.outOf = Math.max(totals.points.outOf, result.points.outOf);
  totals.points.attempts++;
}

export function summarize(
  config: RunConfig,
  expectedSlots: number,
  slots: Iterable<FilledSlot>,
  expectedEvals?: number,
): Summary {
  const summing = startSummary(config, expectedSlots, expectedEvals);
  for (const slot of slots) summing.add(slot);
  return summing.end();
}

/** Takes slots one at a time, and keeps none of them. */
export interface Summing {
  add(slot: FilledSlot): void;
  /** Called once, after the last. */
  end(): Summary;
}

export function startSummary(
  config: RunConfig,
  expectedSlots: number,
  expectedEvals = Math.ceil(expectedSlots / config.attempts),
): Summing {
  const counts = { passed: 0, failed: 0, errored: 0, skipped: 0, notRecorded: expectedSlots, reused: 0, replayed: 0 };
  const [cost, judgeCost, spent] = [noCost(), noCost(), noCost()];
  let charged = 0;
  const times: number[] = [];
  const all: Gathered = { met: 0, unmet: 0, open: 0, ungraded: 0, erroredOnly: 0, rates: [], earned: [], outOf: [] };
  const byEval = new Map<string, EvalTotals>();

  function add(slot: FilledSlot): void {
    const { origin, result } = slot;
    const reused = origin === "carried" || origin === "accepted";
    const graded = isGraded(result);
    counts[result.verdict]++;
    counts.notRecorded--;
    if (reused) counts.reused++;
    if (origin === "replayed") counts.replayed++;
    if (graded) times.push(result.agentMs);

    // An attempt that never reached its agent has no cost to be unknown.
    if (graded || result.agentMs > 0 || result.usage !== undefined || result.costUSD !== 0 || slot.damaged) {
      charged++;
      addCost(cost, result.costUSD);
      if (origin === "executed") addCost(spent, result.costUSD);
    }
    if (result.judgeCostUSD !== undefined) {
      addCost(judgeCost, result.judgeCostUSD);
      if (!reused) addCost(spent, result.judgeCostUSD);
    }

    const own = slot.config ?? config;
    const alone = own.attempts === 1;
    const totals = (!alone && byEval.get(slot.evalId)) || { config: own, tally: emptyTally() };
    addToEval(totals, slot);
    if (alone) gather(all, totals);
    else byEval.set(slot.evalId, totals);
  }

  function end(): Summary {
    for (const totals of byEval.values()) gather(all, totals);

    const { met, unmet, ungraded, erroredOnly, rates, earned, outOf } = all;
    const recorded = expectedSlots - counts.notRecorded;
    const errorsTolerated = reaches(recorded - counts.errored, recorded, 1 - config.maxErrorRate);
    const open = Math.max(all.open, expectedEvals - met - unmet - ungraded);
    const evals = { met, unmet: unmet + (errorsTolerated ? 0 : erroredOnly), open };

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

  return { add, end };
}

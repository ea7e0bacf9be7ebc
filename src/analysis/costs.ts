// What attempts cost and how long they took.
import type { AttemptResult } from "../model/attempt.ts";
import type { Origin } from "../model/run.ts";
import { isMeasured, outcomeOf } from "./outcome.ts";

/** A sum of costs, some of which may be unknown. */
export interface Cost {
  /** Null when any part is unknown. */
  usd: number | null;
  /** The sum of the known parts. */
  knownUSD: number;
}

export interface Costs {
  /** What the agent and the judge cost in these attempts, whichever run paid. */
  cost: Cost;
  judgeCost: Cost;
  /** What this run paid for both: nothing for a reused attempt, and only the judge for a replayed one. */
  spent: Cost;
}

export function noCosts(): Costs {
  const none = (): Cost => ({ usd: 0, knownUSD: 0 });
  return { cost: none(), judgeCost: none(), spent: none() };
}

/** `part` is what is known of a cost that is not known in full. */
function addCost(cost: Cost, usd: number | null | undefined, part = 0): void {
  cost.knownUSD += usd ?? part;
  cost.usd = cost.usd === null || usd === null || usd === undefined ? null : cost.knownUSD;
}

export const isReused = (origin: Origin): boolean => origin === "carried" || origin === "accepted";

export function addCosts(
  costs: Costs,
  { costUSD, paidUSD = costUSD, judgeCostUSD, knownUSD }: AttemptResult,
  origin: Origin,
): void {
  addCost(costs.cost, costUSD, knownUSD?.agent);
  if (origin === "executed") addCost(costs.spent, paidUSD, knownUSD?.agent);
  if (judgeCostUSD === undefined) return;
  addCost(costs.judgeCost, judgeCostUSD, knownUSD?.judge);
  if (!isReused(origin)) addCost(costs.spent, judgeCostUSD, knownUSD?.judge);
}

/** An attempt that was cut off has no slot, but it was paid for. */
export function addUnfinished({ spent }: Costs, { costUSD, judgeCostUSD, knownUSD }: AttemptResult): void {
  addCost(spent, costUSD, knownUSD?.agent);
  if (judgeCostUSD !== undefined) addCost(spent, judgeCostUSD, knownUSD?.judge);
}

/** An error that came at once, or that was refused for free, would make its agent look quick and cheap. */
function ranItsCourse(result: AttemptResult): boolean {
  return isMeasured(outcomeOf(result)) && (result.verdict !== "errored" || result.agentTimedOut === true);
}

/** The agent's cost, if it belongs in a mean. */
export function costSample(result: AttemptResult): number | undefined {
  const paidForMiss = outcomeOf(result) === "miss" && result.costUSD !== 0;
  return ranItsCourse(result) || paidForMiss ? result.costUSD : undefined;
}

/** The agent's time, if it belongs in a mean or a percentile. Answers from a recording come at once. */
export function timeSample(result: AttemptResult): number | undefined {
  return ranItsCourse(result) && !result.reused ? result.agentMs : undefined;
}

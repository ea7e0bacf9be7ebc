import type { TurnRecord } from "../model/attempt.ts";
import type { EvidenceCoverage, Usage } from "../model/turn.ts";
import { totalTokens } from "../model/usage.ts";
import type { TurnTraffic } from "../protocol/calls/gateway.ts";

/**
 * Gives a turn the tool calls and the usage that its adapter did not report, and says why the calls may not be all.
 * A coding agent reports its own tools, and has no other way to its model, so that the gateway's usage is exact.
 */
export function fillTurn(record: TurnRecord, traffic: TurnTraffic, isCodingAgent: boolean): string | undefined {
  const { usage, usageMissing, reused, toolEvents, usesTools, toolDoubt } = traffic;
  const coverage: EvidenceCoverage = {};
  if (usage && isBetter(usage, record.usage, isCodingAgent && !usageMissing)) {
    record.usage = usage;
    coverage.usage = usageMissing ? "partial" : "complete";
  }
  // With no call that offers a tool, the agent may go round the gateway or read its tools out of text.
  const fillsTools = !isCodingAgent && usesTools && !record.events.some(({ type }) => type.startsWith("action."));
  if (fillsTools) {
    record.events = [...toolEvents, ...record.events];
    if (traffic.hidesFailures) record.hidesFailures = true;
    coverage.actions = traffic.foreignResults ? "unavailable" : toolDoubt ? "partial" : "complete";
  }
  record.coverage = { ...record.coverage, ...coverage };
  record.durationMs = Math.max(0, record.durationMs - traffic.waitedMs);
  if (reused > 0) record.reusedCalls = reused;
  if (traffic.strays) doubtTurn(record);
  return fillsTools ? toolDoubt : undefined;
}

/** What the gateway saw is a lower bound, so an adapter's own figure stands only where it is no less. */
function isBetter(seen: Usage, own: Usage | undefined, isExact: boolean): boolean {
  if (!own || totalTokens(seen) > totalTokens(own)) return true;
  if (seen.costUSD === undefined) return false;
  return isExact || (own.costUSD === undefined ? totalTokens(seen) === totalTokens(own) : seen.costUSD > own.costUSD);
}

/** The cost of the tokens that an adapter reports beyond those that the gateway saw. */
export function excessUSD(own: Usage | undefined, seen: Usage | undefined): number {
  if (own?.costUSD === undefined || seen?.costUSD === undefined || totalTokens(own) <= totalTokens(seen)) return 0;
  return Math.max(0, own.costUSD - seen.costUSD);
}

/** A call that may be this turn's was not placed, so the turn cannot prove a low cost, or that a tool was not called. */
export function doubtTurn(record: TurnRecord): void {
  const actions = record.coverage?.actions === "unavailable" ? "unavailable" : "partial";
  record.coverage = { ...record.coverage, actions, events: "partial", usage: "partial" };
}

import type { TurnRecord } from "../model/attempt.ts";
import type { EvidenceCoverage } from "../model/turn.ts";
import type { TurnTraffic } from "../protocol/calls/gateway.ts";

/**
 * Gives a turn the tool calls and the usage that its adapter did not report. `sealed` says that the agent has no other
 * way to its model, as a coding agent has not: the gateway's usage is then exact, and comes before the adapter's.
 */
export function fillTurn(record: TurnRecord, traffic: TurnTraffic, sealed: boolean): void {
  const { usage, usageMissing, answered, reused, toolEvents, toolsPending } = traffic;
  const coverage: EvidenceCoverage = {};
  const own = record.usage;
  const better = usage?.costUSD !== undefined && !usageMissing && (sealed || own?.costUSD === undefined);
  if (usage && (!own || better)) {
    record.usage = usage;
    coverage.usage = usageMissing ? "partial" : "complete";
  }
  // With no call at all, the agent may be going round the gateway, and nothing is known of its tools.
  if (!sealed && answered > 0 && !record.events.some(({ type }) => type.startsWith("action."))) {
    record.events = [...toolEvents, ...record.events];
    coverage.actions = toolsPending ? "partial" : "complete";
  }
  record.coverage = { ...record.coverage, ...coverage };
  record.durationMs = Math.max(0, record.durationMs - traffic.waitedMs);
  if (reused > 0) record.reusedCalls = reused;
  if (traffic.strays) doubtTurn(record);
}

/** A call that may be this turn's was not placed, so the turn cannot prove a low cost, or that a tool was not called. */
export function doubtTurn(record: TurnRecord): void {
  const actions = record.coverage?.actions === "unavailable" ? "unavailable" : "partial";
  record.coverage = { ...record.coverage, actions, events: "partial", usage: "partial" };
}

import { formatLocator } from "../../model/locator.ts";
import type { OutsideCause } from "../../model/outside.ts";
import type { AttemptFacts } from "../../model/reporter.ts";
import type { Origin } from "../../model/run.ts";
import type { StoredAttempt } from "../../store/read/slots.ts";
import { outcomeOf } from "../outcome.ts";

/** An attempt as every document lists it. Null is unknown, never 0. */
export interface AttemptSummary extends AttemptFacts {
  /** Why its outcome is `unknown`. */
  unknown: OutsideCause | null;
  softMisses: number;
  /** How many of its model calls were answered from a recording. */
  reused: "some" | "all" | null;
  /** Why it was executed or carried. */
  reason: string | null;
  startedAt: string;
  /** 0 without judge calls. */
  judgeCostUSD: number | null;
  points: { earned: number; outOf: number } | null;
  replayOf: string | null;
  /** Unless it is `recorded`, it has no verdict, and stands as an unknown error. `core-invalid` is a damaged record. */
  state: "recorded" | "core-invalid" | "running" | "unfinished";
}

/** What only its slot knows of an attempt. */
interface Placed {
  origin?: Origin;
  reason?: string | null;
  first?: Pick<StoredAttempt, "locator" | "result">;
}

export function attemptSummary(stored: StoredAttempt & Placed): AttemptSummary {
  const { result, first } = stored;
  return {
    locator: formatLocator(stored.locator),
    experimentId: stored.experimentId,
    evalId: stored.evalId,
    attempt: stored.attempt,
    verdict: result.verdict,
    outcome: outcomeOf(result),
    unknown: result.unknown ?? null,
    softMisses: result.softMisses ?? 0,
    first: first
      ? { locator: formatLocator(first.locator), verdict: first.result.verdict, cause: first.result.cause ?? null }
      : null,
    durationMs: result.durationMs,
    agentMs: result.agentMs,
    costUSD: result.costUSD ?? null,
    usage: result.usage ?? null,
    tags: stored.tags,
    scores: result.scores ?? {},
    metrics: result.metrics ?? {},
    reused: result.reused ?? null,
    origin: stored.origin ?? (result.replayOf ? "replayed" : "executed"),
    reason: stored.reason ?? null,
    runId: stored.runId,
    startedAt: new Date(result.startedAt).toISOString(),
    judgeCostUSD: result.judgeCostUSD === undefined ? 0 : result.judgeCostUSD,
    points: result.points ?? null,
    cause: result.cause ?? null,
    replayOf: result.replayOf ?? null,
    state: stored.damaged ? "core-invalid" : stored.unfinished ? "unfinished" : "recorded",
  };
}

import type { Metric, Verdict } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import type { OutsideCause } from "../../model/outside.ts";
import type { Origin } from "../../model/run.ts";
import type { Usage } from "../../model/turn.ts";
import type { StoredAttempt } from "../../store/read/slots.ts";
import { type Outcome, outcomeOf } from "../outcome.ts";

/** An attempt as every document lists it. Null is unknown, never 0. */
export interface AttemptSummary {
  locator: string;
  experimentId: string;
  evalId: string;
  attempt: number;
  verdict: Verdict;
  /** What it counts as, and for `unknown`, why. */
  outcome: Outcome;
  unknown: OutsideCause | null;
  softMisses: number;
  /** Where it is a retry: the slot's first result, which is the one that rates count. */
  first: Pick<AttemptSummary, "locator" | "verdict" | "cause"> | null;
  durationMs: number;
  agentMs: number;
  costUSD: number | null;
  usage: Usage | null;
  tags: string[];
  scores: Record<string, number>;
  metrics: Record<string, Metric>;
  origin: Origin;
  /** How many of its model calls were answered from a recording. */
  reused: "some" | "all" | null;
  /** Why it was executed or carried. */
  reason: string | null;
  /** The run that made it. For a carried attempt, that is an earlier one. */
  runId: string;
  startedAt: string;
  /** 0 without judge calls. */
  judgeCostUSD: number | null;
  points: { earned: number; outOf: number } | null;
  /** Why it did not pass, in a line that attempts which failed alike share. */
  cause: string | null;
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

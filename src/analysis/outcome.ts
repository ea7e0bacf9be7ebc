// The one place that decides what a slot counts as. Nothing here depends on Bun, since the viewer shares it.
import type { AttemptResult } from "../model/attempt.ts";

/**
 * `unknown` says nothing of the agent, and is never counted in its favour. `unrated` passed, but nothing in it could
 * have missed. `skipped` is a skip before any send. Those last two are no part of a pass rate.
 */
export type Outcome = "pass" | "miss" | "unknown" | "unrated" | "skipped";

/** An attempt's result, or its summary in a document. */
export interface Ended {
  verdict: AttemptResult["verdict"];
  unknown?: AttemptResult["unknown"] | null;
  ungated?: boolean;
}

/** A slot with no result is unknown. An error is a miss unless it names a cause outside the agent. */
export function outcomeOf(result: Ended | undefined): Outcome {
  if (!result || result.unknown) return "unknown";
  if (result.verdict === "passed") return result.ungated ? "unrated" : "pass";
  return result.verdict === "skipped" ? "skipped" : "miss";
}

/** Whether an attempt showed what its agent does. */
export function isMeasured(outcome: Outcome): boolean {
  return outcome !== "unknown" && outcome !== "skipped";
}

/** The attempt that rates and comparisons take from a slot: its first, where a retry has since filled it. */
export function countedOf<Attempt extends { result: AttemptResult }>(slot: Attempt & { first?: Attempt }): Attempt {
  return slot.first ?? slot;
}

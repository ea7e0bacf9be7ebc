// The one place that decides what a slot counts as. Nothing here depends on Bun, since the viewer shares it.
import type { AttemptResult } from "../model/attempt.ts";
import type { Outcome } from "../model/figures.ts";

export type { Outcome };

export type Ended = Pick<AttemptResult, "verdict" | "unknown" | "ungated">;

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

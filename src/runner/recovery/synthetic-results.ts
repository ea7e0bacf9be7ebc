// Results that the supervisor has to write itself, because no executor could.
import type { AttemptError, AttemptResult } from "../../model/attempt.ts";
import type { Fault } from "../../model/catalog.ts";
import { countingOf } from "../../model/outside.ts";
import type { Finished } from "../../protocol/attempt-events.ts";

export const causeOf = ({ message }: Fault): string | undefined => message.split("\n", 1)[0];

/** The end of an attempt that errored with no executor to say so. `known` is what its events had told. */
export function erroredWith(error: AttemptError, known: Partial<AttemptResult> = {}): Finished {
  const { startedAt = Date.now() } = known;
  const outcome = { assertions: [], error };
  const result: AttemptResult = {
    verdict: "errored",
    durationMs: Date.now() - startedAt,
    agentMs: 0,
    costUSD: 0,
    cause: causeOf(error),
    ...countingOf({ outcome, turns: [] }, "errored", false),
    ...known,
    startedAt,
  };
  return { type: "finished", result, evidence: { outcome } };
}

export const lateError = (fault: Fault): AttemptError => ({ phase: "eval.run", ...fault });

// Results that the supervisor has to write itself, because no executor could.
import type { AttemptError, AttemptResult } from "../../model/attempt.ts";
import type { Fault } from "../../model/catalog.ts";
import type { Job } from "../../protocol/messages.ts";
import { formatDuration } from "../../text/format.ts";

export const causeOf = ({ message }: Fault): string | undefined => message.split("\n", 1)[0];

/** The pieces of an attempt that errored with no executor to say so. */
export function erroredPieces(error: AttemptError, startedAt = Date.now()): string[] {
  const result: AttemptResult = {
    verdict: "errored",
    startedAt,
    durationMs: Date.now() - startedAt,
    agentMs: 0,
    costUSD: 0,
    cause: causeOf(error),
  };
  return [JSON.stringify(result), JSON.stringify({ assertions: [], error })];
}

export function deathError({ timeoutMs }: Job, how: string, stuck: boolean): AttemptError {
  if (!stuck)
    return {
      phase: "eval.run",
      code: "crash",
      message: `The process that ran this attempt ${how}.`,
      fix: "Look in the test and its adapter for native code, a signal or a lack of memory.",
    };
  return {
    phase: "eval.run",
    code: "timeout",
    message: `Timed out after ${formatDuration(timeoutMs)} in synchronous code, and had to be killed.`,
    fix: "Look for an endless loop or a runaway regular expression. If it just needs longer, raise `timeoutMs`.",
  };
}

export const lateError = (fault: Fault): AttemptError => ({ phase: "eval.run", ...fault });

import type * as z from "zod";
import { UserError } from "../../model/errors.ts";
import type { AgentEvent } from "../../model/events.ts";
import { parse } from "../../model/parse.ts";
import type { EvidenceCoverage, Turn, Usage } from "../../model/turn.ts";
import { reportedFault, type Server } from "../faults.ts";

/** For a format that lists all that happened. `usage` is left out, so that it counts only where a turn has one. */
export const LISTS_EVERYTHING: Readonly<EvidenceCoverage> = Object.freeze({ events: "complete", actions: "complete" });

export function parseResult<Schema extends z.ZodType>(
  schema: Schema,
  result: unknown,
  converter: string,
  fix = "Pass the SDK's finished result as it is, not a stream or a part of it.",
): z.output<Schema> {
  if (result instanceof Promise) {
    throw new UserError(`${converter} was given a promise.`, { fix: `Write ${converter}(await …).` });
  }
  return parse(schema, result, converter, { fix });
}

/**
 * Each format's finish reasons for an answer that reached its end. The AI SDK's `unknown` and `other` are not among
 * them: it gives those for a stream that ended before the provider had sent any reason.
 */
const WHOLE =
  /^(stop|stop[-_]?sequence|end|end[-_]?turn|eos(_token)?|completed?|finished|tool[-_]?(calls?|use)|function[-_]call)$/i;

/** The reason why a model stopped, unless it is known to mean that the answer is whole. */
export function unfinishedReason(reason: string | null | undefined): string | undefined {
  return reason && !WHOLE.test(reason) ? reason : undefined;
}

/** Throws where an answer that came as a success says that the provider failed, which says nothing of the agent. */
export function requireAnswer(error: unknown, reason?: unknown, server?: Server): void {
  if (error) throw reportedFault(error, server);
  if (reason === "error") throw reportedFault("The answer ended with the finish reason `error`.", server);
}

export function unfinishedAnswer(reason: string): AgentEvent {
  return { type: "error", message: `The model stopped before it had finished its answer: ${reason}` };
}

/** The turn of a model that has stopped. An answer that was cut off for some `reason` is a failed turn, not a short one. */
export function stoppedTurn(events: AgentEvent[], usage: Usage | undefined, reason: string | undefined): Turn {
  const waiting = events.some(({ type }) => type === "input.requested");
  return {
    status: reason ? "failed" : waiting ? "waiting" : "completed",
    events: reason ? [...events, unfinishedAnswer(reason)] : events,
    ...(usage && { usage }),
    evidenceCoverage: LISTS_EVERYTHING,
  };
}

/** A tool call that waits for a person to answer `approve` or `deny`. */
export function approvalRequest(id: string, action: string | undefined, input: unknown, prompt?: string): AgentEvent {
  return {
    type: "input.requested",
    request: { id, action, input, prompt, options: [{ id: "approve" }, { id: "deny" }] },
  };
}

import { UserError } from "../model/errors.ts";
import type { InputRequest } from "../model/events.ts";
import type { TurnInput } from "../model/turn.ts";
import { contains } from "../scoring/difference.ts";
import { shown, written } from "../scoring/finding.ts";
import type { SeenTurn } from "../scoring/scope.ts";

export interface InputRequestFilter {
  id?: string | RegExp;
  /** The tool that needs approval. */
  action?: string | RegExp;
  /** Part of the question. */
  prompt?: string | RegExp;
  /** Options that it must offer. */
  optionIds?: readonly string[];
}

/** A bare string answers the one pending request: with an option's id if it has options, else as free text. */
export type Answer =
  string | { request: InputRequest; optionId: string; text?: string } | { request: InputRequest; text: string };

/** What a session is waiting on after these turns. A request stays pending until it is answered or the agent moves on. */
export function pendingRequests(turns: readonly SeenTurn[]): InputRequest[] {
  const pending = new Map<string, InputRequest>();
  for (const { record } of turns) {
    if (record.status !== "waiting" || !record.input.responses) pending.clear();
    for (const { requestId } of record.input.responses ?? []) pending.delete(requestId);
    if (record.status !== "waiting") continue;
    for (const event of record.events)
      if (event.type === "input.requested") pending.set(event.request.id, event.request);
  }
  return [...pending.values()];
}

export function fitsFilter(request: InputRequest, { id, action, prompt, optionIds = [] }: InputRequestFilter): boolean {
  const is = (wanted: string | RegExp | undefined, actual = ""): boolean =>
    wanted === undefined || (typeof wanted === "string" ? actual === wanted : contains(actual, wanted));
  return (
    is(id, request.id) &&
    is(action, request.action) &&
    (prompt === undefined || contains(request.prompt ?? "", prompt)) &&
    optionIds.every((optionId) => request.options?.some((option) => option.id === optionId))
  );
}

export function describePending(pending: readonly InputRequest[]): string {
  return pending.length === 0 ? "no pending request" : shown(pending.map(written).join("\n"));
}

/** The send that carries these answers. */
export function responseTo(pending: readonly InputRequest[], answers: readonly Answer[]): TurnInput {
  if (answers.length === 0) throw new UserError(`There is nothing to respond with or to: ${describePending(pending)}.`);
  const responses = answers.map((answer): NonNullable<TurnInput["responses"]>[number] => {
    const bare = typeof answer === "string";
    const request = bare ? pending.length === 1 && pending[0] : pending.find(({ id }) => id === answer?.request?.id);
    if (!request) {
      const problem = bare ? "A bare answer needs exactly one pending request" : "That request is not pending";
      throw new UserError(`${problem}. Pending: ${describePending(pending)}`, {
        fix: "Pick one with t.requireInputRequest({ … }), and answer it with t.respond({ request, optionId }).",
      });
    }
    const options = request.options?.map(({ id }) => id) ?? [];
    if (bare && options.length === 0) return { requestId: request.id, text: answer };
    const { optionId, text }: { optionId?: string; text?: string } = bare ? { optionId: answer } : answer;
    if (optionId === undefined ? typeof text === "string" : options.includes(optionId)) {
      return {
        requestId: request.id,
        ...(optionId !== undefined && { optionId }),
        ...(text !== undefined && { text }),
      };
    }
    throw new UserError(
      `The request ${request.id} has no option ${written(optionId)}. Its options: ${options.join(", ") || "none"}.`,
    );
  });
  return { text: responses.map(({ optionId, text }) => text ?? optionId).join("\n"), responses };
}

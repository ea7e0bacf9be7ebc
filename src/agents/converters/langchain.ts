import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn } from "../../model/turn.ts";
import { splitCached } from "../../providers/formats/openai-usage.ts";
import { approvalRequest, parseResult, requireAnswer, unfinishedReason } from "../../providers/formats/result.ts";
import { answerEvents, nonZeroUsage, thinkingEvents, toolOutput } from "../../providers/formats/wire.ts";
import { type Piece, reportedKeys, type SessionContext, SUBAGENT_HIDDEN, turnOfNew } from "./pieces.ts";

const State = z.lazy(() => {
  const text = z.string().nullish().catch(undefined);
  const count = z.number().nonnegative();
  const calls = z.array(z.object({ id: text, name: text, args: z.unknown().optional() })).nullish();
  const message = z.object({
    type: z.string(),
    id: text,
    content: z.union([
      z.string(),
      z.array(z.union([z.string(), z.looseObject({ type: text, text, thinking: text, reasoning: text })])),
    ]),
    tool_calls: calls,
    invalid_tool_calls: calls,
    tool_call_id: text,
    status: text,
    additional_kwargs: z.object({ reasoning_content: text, refusal: text }).nullish(),
    response_metadata: z
      .object({
        model_name: text,
        model: text,
        finish_reason: text,
        finishReason: text,
        stop_reason: text,
        stopReason: text,
        done_reason: text,
        status: text,
      })
      .nullish(),
    usage_metadata: z
      .object({
        input_tokens: count,
        output_tokens: count,
        input_token_details: z.object({ cache_read: count.nullish(), cache_creation: count.nullish() }).nullish(),
      })
      .nullish(),
  });
  return z.object({
    messages: z.array(z.preprocess(unserialised, message)),
    __interrupt__: z.array(z.object({ id: text, value: z.unknown().optional() })).nullish(),
    structuredResponse: z.unknown().optional(),
    structured_response: z.unknown().optional(),
  });
});
type Message = z.output<typeof State>["messages"][number];

/** `JSON.stringify` writes a message as the arguments of its class, whose name ends its `id`. */
function unserialised(message: unknown): unknown {
  const { lc, id, kwargs } = Object(message);
  return lc && kwargs
    ? {
        ...kwargs,
        type: String(id?.at(-1))
          .replace(/Message.*/, "")
          .toLowerCase(),
      }
    : message;
}

const FIX = "Pass what invoke() gave: a message, a list of messages, or a state that has `messages`.";

/**
 * The turn for what a LangChain model, a LangChain agent or a LangGraph graph returned. An interrupt makes it `waiting`,
 * with the options `approve` and `deny`. With `ctx`, it leaves out what the conversation's earlier turns held.
 *
 * @example
 * return fromLangChain(await graph.invoke({ messages: input.text }, config), ctx);
 */
export function fromLangChain(result: unknown, ctx?: SessionContext): Turn {
  const isState = result instanceof Promise || ["messages", "__interrupt__"].some((field) => field in Object(result));
  const state = parseResult(State, isState ? result : { messages: [result].flat() }, "fromLangChain", FIX);
  const { messages } = state;
  const asked = messages.findLastIndex(({ type }) => type === "human");
  // A graph may add human messages of its own on the way. What a model or a tool made before one is then still this turn's.
  const made = ({ id, type, usage_metadata, tool_calls }: Message): boolean =>
    Boolean(id && (type === "tool" || usage_metadata || tool_calls?.length));
  const own = messages.filter((message, index) => index > asked || (ctx && made(message)));
  const requests = (state.__interrupt__ ?? []).flatMap(({ id, value }, index) =>
    requestsOf(id ?? `interrupt-${index}`, value),
  );
  const { finish_reason, finishReason, stop_reason, stopReason, done_reason, status } =
    own.findLast(({ type }) => type === "ai")?.response_metadata ?? {};
  const reason = finish_reason ?? finishReason ?? stop_reason ?? stopReason ?? done_reason ?? status;
  requireAnswer(undefined, reason);
  const turn = turnOfNew(
    [...own.map(pieceOf), { key: undefined, events: requests }],
    reportedKeys(ctx),
    unfinishedReason(reason),
  );
  if (turn.events.some(startsSubagent)) turn.evidenceCoverage = SUBAGENT_HIDDEN;
  return { ...turn, data: state.structuredResponse ?? state.structured_response };
}

/** Deep Agents runs a subagent through a tool named `task`. Its calls and its usage are not among the messages. */
function startsSubagent(event: AgentEvent): boolean {
  return event.type === "action.called" && event.name === "task" && "subagent_type" in Object(event.input);
}

function pieceOf(message: Message): Piece {
  const { type, id, content, usage_metadata: used, response_metadata: metadata, additional_kwargs: extra } = message;
  const key = id ?? undefined;
  if (type === "tool") {
    const output = toolOutput(content);
    const failure = /^User rejected the tool call/.test(String(output)) ? "rejected" : "failed";
    const status = message.status === "error" ? failure : "completed";
    return { key, events: [{ type: "action.result", callId: message.tool_call_id ?? "", output, status }] };
  }
  if (type !== "ai") return { key };
  const blocks = [content].flat().map((block) => (typeof block === "string" ? { type: "text", text: block } : block));
  const calls = [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])];
  const usage = used && {
    ...splitCached(used.input_tokens, used.input_token_details?.cache_read, used.input_token_details?.cache_creation),
    outputTokens: used.output_tokens,
    requests: 1,
    model: metadata?.model_name ?? metadata?.model ?? undefined,
  };
  const events = [
    ...thinkingEvents(
      extra?.reasoning_content ?? blocks.map((block) => Object(block).thinking ?? Object(block).reasoning).join(""),
    ),
    ...answerEvents(blocks.map((block) => (block.type === "text" ? block.text : "")).join("") || extra?.refusal),
    ...calls.map(
      (call): AgentEvent => ({
        type: "action.called",
        callId: call.id ?? "",
        name: call.name ?? "unknown",
        input: call.args,
      }),
    ),
  ];
  return { key, events, usage: nonZeroUsage(usage) ?? null };
}

/** The middleware for approvals lists the calls that wait. Any other interrupt has a value of the graph's own. */
function requestsOf(id: string, value: unknown): AgentEvent[] {
  const { actionRequests, action_requests, action, question } = Object(value);
  const calls = actionRequests ?? action_requests;
  if (Array.isArray(calls)) return calls.map(({ name, args }, index) => approvalRequest(`${id}:${index}`, name, args));
  const textOf = (field: unknown): string | undefined => (typeof field === "string" ? field : undefined);
  return [approvalRequest(id, textOf(action), value, textOf(value) ?? textOf(question))];
}

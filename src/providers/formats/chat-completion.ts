import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn, Usage } from "../../model/turn.ts";
import type { Server } from "../faults.ts";
import { openAIUsage } from "./openai-usage.ts";
import { parseResult, requireAnswer, stoppedTurn, unfinishedReason } from "./result.ts";
import { answerEvents, knownTypes, thinkingEvents, toolInput } from "./wire.ts";

const Completion = z.lazy(() => {
  const text = z.string().nullish();
  const parts = z.array(knownTypes([z.object({ type: z.literal("text"), text: z.string() })]));
  const called = z.object({ name: z.string(), arguments: z.unknown().optional() }).nullish();
  const call = z.object({
    id: text,
    function: called,
    custom: z.object({ name: z.string(), input: text }).nullish(),
  });
  const message = z.object({
    content: z.union([text, parts.transform((all) => all.map((part) => part?.text ?? "").join(""))]).optional(),
    refusal: text,
    /** Compatible servers use one name or the other. */
    reasoning_content: text,
    reasoning: text.catch(undefined),
    tool_calls: z.array(call).nullish(),
    function_call: called,
    audio: z.object({ transcript: text }).nullish(),
    /** From `chat.completions.parse`. */
    parsed: z.unknown().optional(),
  });
  const choice = z.object({ message, finish_reason: text });
  return z.object({ choices: z.tuple([choice], z.unknown()), model: text, usage: z.unknown().optional() });
});
type Call = NonNullable<z.output<typeof Completion>["choices"][0]["message"]["tool_calls"]>[number];

/** A Chat Completions result, as agents, the judge and the gateway all read it. */
export interface ChatAnswer {
  /** With any `<think>` block still in it. */
  text: string;
  refusal: string | undefined;
  reasoning: string | undefined;
  calls: AgentEvent[];
  parsed: unknown;
  /** Why the answer is not whole, if it is not. */
  cutOffBy: string | undefined;
  usage: Usage | undefined;
}

/** Throws a `ProviderFault` for a result that reports an error. */
export function readChatCompletion(completion: unknown, server?: Server): ChatAnswer {
  const first = Object(completion).choices?.[0];
  requireAnswer(Object(completion).error ?? first?.error, first?.finish_reason, server);
  const { choices, model, usage } = parseResult(
    Completion,
    completion,
    server?.name ?? "fromChatCompletion",
    server?.addressFix,
  );
  const [{ message, finish_reason: reason }] = choices;
  const calls = (message.tool_calls ?? (message.function_call ? [{ function: message.function_call }] : [])).map(
    (call: Call, index): AgentEvent => ({
      type: "action.called",
      callId: call.id || `call_${index}`,
      name: (call.function ?? call.custom)?.name ?? "unknown",
      input: call.function ? toolInput(call.function.arguments) : call.custom?.input,
    }),
  );
  return {
    text: message.content || message.audio?.transcript || "",
    refusal: message.refusal ?? undefined,
    reasoning: message.reasoning_content ?? message.reasoning ?? undefined,
    calls,
    parsed: message.parsed ?? undefined,
    cutOffBy: unfinishedReason(reason),
    usage: openAIUsage(usage, model),
  };
}

export function chatTurn({ text, refusal, reasoning, calls, parsed, cutOffBy, usage }: ChatAnswer): Turn {
  return {
    ...stoppedTurn([...thinkingEvents(reasoning), ...answerEvents(text || refusal), ...calls], usage, cutOffBy),
    data: parsed,
    evidenceCoverage: { messages: "complete", status: "complete" },
  };
}

/**
 * The turn for one Chat Completions result. Many agents run tools unseen behind this protocol, so it leaves the
 * coverage of `actions` and `events` to your adapter to declare.
 *
 * @example
 * return fromChatCompletion(await client.chat.completions.create({ model, messages }));
 */
export function fromChatCompletion(completion: unknown): Turn {
  return chatTurn(readChatCompletion(completion));
}

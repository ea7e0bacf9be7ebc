import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn } from "../../model/turn.ts";
import { openAIUsage } from "./openai-usage.ts";
import { cutOff, parseResult, stoppedTurn } from "./result.ts";
import { knownTypes, said, thought, toolInput } from "./wire.ts";

const Completion = z.lazy(() => {
  const text = z.string().nullish();
  const parts = z.array(knownTypes([z.object({ type: z.literal("text"), text: z.string() })]));
  const call = z.object({
    id: text,
    function: z.object({ name: z.string(), arguments: z.unknown().optional() }).nullish(),
    custom: z.object({ name: z.string(), input: text }).nullish(),
  });
  const message = z.object({
    content: z.union([text, parts.transform((all) => all.map((part) => part?.text ?? "").join(""))]).optional(),
    refusal: text,
    /** Compatible servers use one name or the other. */
    reasoning_content: text,
    reasoning: text.catch(undefined),
    tool_calls: z.array(call).nullish(),
    /** From `chat.completions.parse`. */
    parsed: z.unknown().optional(),
  });
  const choice = z.object({ message, finish_reason: text });
  return z.object({ choices: z.tuple([choice], z.unknown()), model: text, usage: z.unknown().optional() });
});

/**
 * The turn for one Chat Completions result. Many agents run tools unseen behind this protocol, so it leaves the
 * coverage of `actions` and `events` to your adapter to declare.
 *
 * @example
 * return fromChatCompletion(await client.chat.completions.create({ model, messages }));
 */
export function fromChatCompletion(completion: unknown): Turn {
  const { choices, model, usage } = parseResult(Completion, completion, "fromChatCompletion");
  const [{ message, finish_reason: reason }] = choices;
  const calls = (message.tool_calls ?? []).map(
    (call, index): AgentEvent => ({
      type: "action.called",
      callId: call.id || `call_${index}`,
      name: (call.function ?? call.custom)?.name ?? "unknown",
      input: call.function ? toolInput(call.function.arguments) : call.custom?.input,
    }),
  );
  const reasoning = thought(message.reasoning_content ?? message.reasoning);
  const events = [...reasoning, ...said(message.content || message.refusal), ...calls];
  return {
    ...stoppedTurn(events, openAIUsage(usage, model), cutOff(reason)),
    data: message.parsed ?? undefined,
    evidenceCoverage: { messages: "complete", status: "complete" },
  };
}

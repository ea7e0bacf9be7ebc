import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn, Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import { builtInCall } from "./canonical-tools.ts";
import { parseResult, requireAnswer, stoppedTurn, unfinishedReason } from "./result.ts";
import { joinMessages, knownTypes, messageEvents, nonZeroUsage, thinkingEvents, toolOutput, typeOf } from "./wire.ts";

/** A message's content. The result of each server tool has a type of its own, and all of them read as `tool_result`. */
export const AnthropicContent = z.lazy(() =>
  z.array(
    z.preprocess(
      (block) => (typeOf(block).endsWith("_tool_result") ? { ...Object(block), type: "tool_result" } : block),
      knownTypes([
        z.object({ type: z.literal("text"), text: z.string() }),
        z.object({ type: z.literal("thinking"), thinking: z.string() }),
        z.object({
          type: z.literal(["tool_use", "server_tool_use", "mcp_tool_use"]),
          id: z.string(),
          name: z.string(),
          input: z.unknown().optional(),
        }),
        z.object({
          type: z.literal("tool_result"),
          tool_use_id: z.string(),
          content: z.unknown().optional(),
          is_error: z.boolean().nullish(),
        }),
      ]),
    ),
  ),
);
export type AnthropicBlock = NonNullable<z.output<typeof AnthropicContent>[number]>;

/** Anthropic counts cached tokens beside `input_tokens`, not inside it. It is undefined where it cannot be priced. */
export const AnthropicUsage = z.lazy(() => {
  const count = z.number().nonnegative();
  const counts = z.object({
    input_tokens: count,
    output_tokens: count,
    cache_read_input_tokens: count.nullish(),
    cache_creation_input_tokens: count.nullish(),
    cache_creation: z.object({ ephemeral_1h_input_tokens: count.nullish() }).nullish(),
  });
  const usageOf = (usage: z.output<typeof counts>): Usage => ({
    inputTokens: usage.input_tokens,
    outputTokens: usage.output_tokens,
    ...(usage.cache_read_input_tokens ? { cacheReadTokens: usage.cache_read_input_tokens } : {}),
    ...(usage.cache_creation_input_tokens ? { cacheWriteTokens: usage.cache_creation_input_tokens } : {}),
    ...(usage.cache_creation?.ephemeral_1h_input_tokens
      ? { cacheWriteHourTokens: usage.cache_creation.ephemeral_1h_input_tokens }
      : {}),
  });
  const iteration = knownTypes([
    counts.extend({ type: z.literal(["compaction", "advisor_message", "fallback_message"]) }),
  ]);
  return counts.extend({ iterations: z.array(iteration).nullish() }).transform((usage): Usage | undefined => {
    const extra = (usage.iterations ?? []).filter((each) => each !== undefined);
    // An advisor or a fallback is another model at another price, so one model's usage would understate the cost.
    if (extra.some(({ type }) => type !== "compaction")) return undefined;
    // Compaction is billed too, and is counted only among the iterations.
    return [usage, ...extra].map(usageOf).reduce(addUsage);
  });
});

const Message = z.lazy(() =>
  z.object({
    content: AnthropicContent,
    model: z.string().optional(),
    stop_reason: z.string().nullish(),
    usage: AnthropicUsage.nullish(),
  }),
);

/**
 * The turn for one result of Anthropic's Messages API.
 *
 * @example
 * return fromAnthropicMessage(await client.messages.create({ model, max_tokens: 1024, messages }));
 */
export function fromAnthropicMessage(message: unknown): Turn {
  requireAnswer(Object(message).error);
  const { content, model, stop_reason, usage } = parseResult(Message, message, "fromAnthropicMessage");
  const events = joinMessages(content.flatMap(blockEvents));
  // The API leaves `stop_reason` null only until a streamed message has ended.
  const reason = stop_reason === null ? "its stream ended early" : unfinishedReason(stop_reason);
  return stoppedTurn(events, nonZeroUsage(usage && { ...usage, requests: 1, model }), reason);
}

function blockEvents(block: AnthropicBlock | undefined): AgentEvent[] {
  if (!block) return [];
  switch (block.type) {
    case "text":
      return messageEvents(block.text);
    case "thinking":
      return thinkingEvents(block.thinking);
    case "tool_result": {
      const status = block.is_error || typeOf(block.content).endsWith("_error") ? "failed" : "completed";
      return [{ type: "action.result", callId: block.tool_use_id, output: toolOutput(block.content), status }];
    }
    case "server_tool_use":
      return [builtInCall(block.id, block.name, block.input)];
    default:
      return [{ type: "action.called", callId: block.id, name: block.name, input: block.input }];
  }
}

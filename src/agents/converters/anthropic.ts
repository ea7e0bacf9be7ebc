import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn, Usage } from "../../model/turn.ts";
import { builtInCall } from "../canonical-tools.ts";
import { knownTypes, said, thought, toolOutput } from "../wire.ts";
import { parseResult, stoppedTurn } from "./result.ts";

/** A message's content. The result of each server tool has a type of its own, and all of them read as `tool_result`. */
export const AnthropicContent = z.lazy(() =>
  z.array(
    z.preprocess(
      (block) => (/_tool_result$/.test(Object(block).type) ? { ...Object(block), type: "tool_result" } : block),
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

/** Anthropic counts cached tokens beside `input_tokens`, not inside it. */
export const AnthropicUsage = z.lazy(() => {
  const count = z.number().nonnegative();
  return z
    .object({
      input_tokens: count,
      output_tokens: count,
      cache_read_input_tokens: count.nullish(),
      cache_creation_input_tokens: count.nullish(),
    })
    .transform(
      (usage): Usage => ({
        inputTokens: usage.input_tokens,
        outputTokens: usage.output_tokens,
        ...(usage.cache_read_input_tokens ? { cacheReadTokens: usage.cache_read_input_tokens } : {}),
        ...(usage.cache_creation_input_tokens ? { cacheWriteTokens: usage.cache_creation_input_tokens } : {}),
      }),
    );
});

const Message = z.lazy(() =>
  z.object({
    content: AnthropicContent,
    model: z.string().optional(),
    stop_reason: z.string().nullish(),
    usage: AnthropicUsage.nullish(),
  }),
);

const UNFINISHED = new Set(["max_tokens", "model_context_window_exceeded", "pause_turn", "refusal"]);

/**
 * The turn for one result of Anthropic's Messages API.
 *
 * @example
 * return fromAnthropicMessage(await client.messages.create({ model, max_tokens: 1024, messages }));
 */
export function fromAnthropicMessage(message: unknown): Turn {
  const { content, model, stop_reason, usage } = parseResult(Message, message, "fromAnthropicMessage");
  const events: AgentEvent[] = [];
  for (const block of content) {
    const last = events.at(-1);
    if (!block) continue;
    // Citations cut one answer into several blocks.
    if (block.type === "text" && last?.type === "message") last.text += block.text;
    else if (block.type === "text") events.push(...said(block.text));
    else if (block.type === "thinking") events.push(...thought(block.thinking));
    else if (block.type === "tool_result") {
      const failed = block.is_error || /_error$/.test(Object(block.content).type);
      const output = toolOutput(block.content);
      events.push({
        type: "action.result",
        callId: block.tool_use_id,
        output,
        status: failed ? "failed" : "completed",
      });
    } else if (block.type === "server_tool_use") events.push(builtInCall(block.id, block.name, block.input));
    else events.push({ type: "action.called", callId: block.id, name: block.name, input: block.input });
  }
  const unfinished = stop_reason && UNFINISHED.has(stop_reason) ? stop_reason : undefined;
  return stoppedTurn(events, usage ? { ...usage, requests: 1, model } : undefined, unfinished);
}

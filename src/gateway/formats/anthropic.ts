import { fromAnthropicMessage } from "../../providers/formats/anthropic.ts";
import { toolInput, toolOutput } from "../../providers/formats/wire.ts";
import { type Loose, listOf, sinceLast, type WireFormat } from "./format.ts";

export const anthropic: WireFormat = {
  name: "anthropic",

  assemble(frames) {
    const result: Loose = {};
    const blocks = new Map<unknown, Loose>();
    for (const { type, index, message, content_block, delta, usage, error } of frames) {
      const block = blocks.get(index);
      if (type === "message_start") Object.assign(result, message);
      else if (type === "error") result.error = error;
      else if (type === "content_block_start") blocks.set(index, { ...content_block });
      else if (type === "content_block_delta" && block) {
        for (const field of ["text", "thinking", "partial_json"]) {
          if (delta?.[field]) block[field] = (block[field] ?? "") + delta[field];
        }
      } else if (type === "message_delta") {
        // Its counts are totals, and null where they have not changed.
        const changed = Object.entries(usage ?? {}).filter(([, count]) => count !== null);
        result.usage = { ...result.usage, ...Object.fromEntries(changed) };
        result.stop_reason = delta?.stop_reason;
      }
    }
    result.content = Array.from(blocks.values(), (block) =>
      block.partial_json ? { ...block, input: toolInput(block.partial_json) } : block,
    );
    return { result, finished: Boolean(result.stop_reason) };
  },

  hasToken: ({ type }) => type === "content_block_delta",

  read: fromAnthropicMessage,

  toolResults: ({ messages }) =>
    sinceLast("assistant", messages)
      .flatMap(({ content }) => listOf(content))
      .filter(({ type }) => type === "tool_result")
      .map(({ tool_use_id, content, is_error }) => ({
        callId: tool_use_id,
        output: toolOutput(content),
        failed: is_error,
      })),
};

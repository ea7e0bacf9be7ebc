import { type Answer, argumentsOf, type Content, type Protocol, pieces, textOf } from "./protocol.ts";
import type { Message } from "./script.ts";

type Block =
  | { type: "text"; text: string }
  | { type: "tool_use"; id: string; name: string; input: unknown }
  | { type: "tool_result"; tool_use_id: string; content?: Content; is_error?: boolean };

interface Body {
  model: string;
  system?: Content;
  messages: { role: "system" | "user" | "assistant"; content: string | Block[] }[];
  tools?: { name: string; description?: string; input_schema?: unknown }[];
  stream?: boolean;
}

const STOP_REASONS = { stop: "end_turn", length: "max_tokens", refusal: "refusal", tool_calls: "tool_use" };
const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

export const anthropic: Protocol<Body> = {
  name: "anthropic",
  path: /\/messages$/,

  read(body) {
    const system = body.system ? [textOf(body.system)] : [];
    const messages: Message[] = [];
    for (const { role, content } of body.messages) {
      const blocks: Block[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
      const text = textOf(blocks.filter((block) => block.type === "text"));
      const calls = blocks.filter((block) => block.type === "tool_use");
      const results = blocks.filter((block) => block.type === "tool_result");
      for (const { content, tool_use_id, is_error } of results) {
        messages.push({ role: "tool", text: textOf(content), callId: tool_use_id, isError: is_error });
      }
      const toolCalls = calls.length > 0 ? calls.map(({ id, name, input }) => ({ id, name, input })) : undefined;
      if (role === "system") system.push(text);
      else if (text || results.length === 0) messages.push({ role, text, toolCalls });
    }
    const tools = (body.tools ?? []).map(({ input_schema, ...tool }) => ({ ...tool, parameters: input_schema }));
    return { model: body.model, system: system.join("\n"), messages, tools, stream: body.stream === true };
  },

  whole: message,

  frames(answer) {
    const { usage, stop_reason, ...rest } = message(answer);
    return [
      {
        type: "message_start",
        message: { ...rest, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
      },
      ...blocksOf(answer).flatMap(({ done, empty, deltas }, index) => [
        { type: "content_block_start", index, content_block: { ...done, ...empty } },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage },
      { type: "message_stop" },
    ].map((data) => ({ event: data.type, data }));
  },

  error: ({ status, message, code }) => ({
    type: "error",
    error: { type: code ?? ERROR_TYPES[status] ?? "api_error", message },
  }),

  extras: { "/messages/count_tokens": { input_tokens: 100 } },
};

function message(answer: Answer): { usage: object } & Record<string, unknown> {
  return {
    id: `msg_${answer.id}`,
    type: "message",
    role: "assistant",
    model: answer.model,
    content: blocksOf(answer).map(({ done }) => done),
    stop_reason: STOP_REASONS[answer.finish],
    stop_sequence: null,
    usage: {
      input_tokens: answer.usage.inputTokens,
      cache_read_input_tokens: answer.usage.cacheReadTokens,
      cache_creation_input_tokens: answer.usage.cacheWriteTokens,
      output_tokens: answer.usage.outputTokens,
    },
  };
}

/** Each content block when it is done, when it opens, and the deltas in between. */
function blocksOf({ id, thinking, text, toolCalls }: Answer): { done: object; empty: object; deltas: object[] }[] {
  const thinkingBlock = {
    done: { type: "thinking", thinking, signature: id },
    empty: { thinking: "", signature: "" },
    deltas: [
      ...pieces(thinking).map((piece) => ({ type: "thinking_delta", thinking: piece })),
      { type: "signature_delta", signature: id },
    ],
  };
  const textBlock = {
    done: { type: "text", text },
    empty: { text: "" },
    deltas: pieces(text).map((piece) => ({ type: "text_delta", text: piece })),
  };
  const callBlocks = toolCalls.map((call) => ({
    done: { type: "tool_use", ...call },
    empty: { input: {} },
    deltas: pieces(argumentsOf(call)).map((piece) => ({ type: "input_json_delta", partial_json: piece })),
  }));
  return [...(thinking ? [thinkingBlock] : []), ...(text ? [textBlock] : []), ...callBlocks];
}

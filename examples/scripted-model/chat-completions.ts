import {
  type Answer,
  argumentsOf,
  type Content,
  inputOf,
  type Protocol,
  pieces,
  promptTokens,
  textOf,
} from "./protocol.ts";
import type { Message, OfferedTool } from "./script.ts";

interface Body {
  model: string;
  messages: {
    role: "system" | "developer" | Message["role"];
    content: Content;
    tool_call_id?: string;
    tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  }[];
  tools?: { function: OfferedTool }[];
  stream?: boolean;
  stream_options?: { include_usage?: boolean };
}

export const chatCompletions: Protocol<Body> = {
  name: "chat-completions",
  path: /\/chat\/completions$/,

  read(body) {
    const system: string[] = [];
    const messages: Message[] = [];
    for (const { role, content, tool_call_id, tool_calls } of body.messages) {
      const text = textOf(content);
      const toolCalls = tool_calls?.map(({ id, function: fn }) => ({
        id,
        name: fn.name,
        input: inputOf(fn.arguments),
      }));
      if (role === "system" || role === "developer") system.push(text);
      else messages.push({ role, text, toolCalls, callId: tool_call_id });
    }
    const tools = body.tools?.map((tool) => tool.function) ?? [];
    return { model: body.model, system: system.join("\n"), messages, tools, stream: body.stream === true };
  },

  whole(answer) {
    const refused = answer.finish === "refusal";
    const message = {
      role: "assistant",
      content: refused || (!answer.text && answer.toolCalls.length > 0) ? null : answer.text,
      refusal: refused ? answer.text : null,
      reasoning_content: answer.thinking || undefined,
      tool_calls: answer.toolCalls.length
        ? answer.toolCalls.map((call) => ({
            id: call.id,
            type: "function",
            function: { name: call.name, arguments: argumentsOf(call) },
          }))
        : undefined,
    };
    const choices = [{ index: 0, message, logprobs: null, finish_reason: finishReason(answer) }];
    return { ...envelope(answer, "chat.completion"), choices, usage: usage(answer) };
  },

  frames(answer, body) {
    const head = envelope(answer, "chat.completion.chunk");
    const chunk = (delta: object, finish_reason: string | null = null): object => ({
      ...head,
      choices: [{ index: 0, delta, logprobs: null, finish_reason }],
    });
    const field = answer.finish === "refusal" ? "refusal" : "content";
    return [
      chunk({ role: "assistant", content: "" }),
      ...pieces(answer.thinking).map((piece) => chunk({ reasoning_content: piece })),
      ...pieces(answer.text).map((piece) => chunk({ [field]: piece })),
      ...answer.toolCalls.flatMap((call, index) => [
        chunk({ tool_calls: [{ index, id: call.id, type: "function", function: { name: call.name, arguments: "" } }] }),
        ...pieces(argumentsOf(call)).map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] })),
      ]),
      chunk({}, finishReason(answer)),
      ...(body.stream_options?.include_usage ? [{ ...head, choices: [], usage: usage(answer) }] : []),
      "[DONE]",
    ].map((data) => ({ data }));
  },

  error: ({ status, message, code }) => ({
    error: { message, type: code ?? (status < 500 ? "invalid_request_error" : "server_error"), code: code ?? null },
  }),

  extras: { "/models": { object: "list", data: [] } },
};

function envelope({ id, model }: Answer, object: string): object {
  return { id: `chatcmpl-${id}`, object, created: Math.floor(Date.now() / 1000), model };
}

function finishReason({ finish }: Answer): string {
  return finish === "refusal" ? "stop" : finish;
}

function usage({ usage, reportsUsage }: Answer): object | undefined {
  if (!reportsUsage) return undefined;
  return {
    prompt_tokens: promptTokens(usage),
    completion_tokens: usage.outputTokens,
    total_tokens: promptTokens(usage) + usage.outputTokens,
    prompt_tokens_details: { cached_tokens: usage.cacheReadTokens },
    completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
  };
}

import { type Answer, type Protocol, pieces, promptTokens, textOf } from "./protocol.ts";
import type { Message, OfferedTool } from "./script.ts";

interface Part {
  text?: string;
  thought?: boolean;
  functionCall?: { id?: string; name: string; args?: unknown };
  functionResponse?: { id?: string; name: string; response: { output?: unknown; error?: unknown } };
}

interface Body {
  systemInstruction?: { parts: Part[] };
  contents: { role?: "user" | "model"; parts: Part[] }[];
  tools?: { functionDeclarations?: (OfferedTool & { parametersJsonSchema?: unknown })[] }[];
}

const PATH = /\/models\/([^/:]+):(generateContent|streamGenerateContent)$/;
const FINISH_REASONS = { stop: "STOP", length: "MAX_TOKENS", refusal: "SAFETY", tool_calls: "STOP" };
const STATUSES: Record<number, string> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
};

export const gemini: Protocol<Body> = {
  name: "gemini",
  path: PATH,

  read(body, path) {
    const [, model = "", method] = PATH.exec(path) ?? [];
    const tools = (body.tools ?? [])
      .flatMap((tool) => tool.functionDeclarations ?? [])
      .map(({ parametersJsonSchema, ...tool }) => ({ parameters: parametersJsonSchema, ...tool }));
    return {
      model,
      system: textOf(body.systemInstruction?.parts),
      messages: body.contents.flatMap(messagesOf),
      tools,
      stream: method === "streamGenerateContent",
    };
  },

  whole(answer) {
    const parts = partsOf(answer, (text) => (text ? [text] : []));
    return response(answer, parts, true);
  },

  frames(answer) {
    const parts = partsOf(answer, pieces);
    if (parts.length === 0) parts.push({ text: "" });
    return parts.map((part, index) => ({ data: response(answer, [part], index === parts.length - 1) }));
  },

  error: ({ status, message, code }) => ({
    error: { code: status, message, status: code ?? STATUSES[status] ?? "INTERNAL" },
  }),

  extras: { ":countTokens": { totalTokens: 100 } },
};

function messagesOf({ role, parts }: Body["contents"][number]): Message[] {
  const results = parts
    .flatMap((part) => part.functionResponse ?? [])
    .map(({ id, name, response }): Message => {
      const result = response.output ?? response.error ?? response;
      const text = typeof result === "string" ? result : JSON.stringify(result);
      return { role: "tool", text, callId: id, name, isError: response.error !== undefined };
    });
  const calls = parts
    .flatMap((part) => part.functionCall ?? [])
    .map(({ id, name, args }) => ({ id: id ?? name, name, input: args }));
  const text = textOf(parts.filter((part) => !part.thought));
  if (results.length > 0 && !text) return results;
  return [
    ...results,
    { role: role === "model" ? "assistant" : "user", text, toolCalls: calls.length > 0 ? calls : undefined },
  ];
}

function partsOf(answer: Answer, split: (text: string) => string[]): Part[] {
  return [
    ...(answer.thinking ? [{ text: answer.thinking, thought: true }] : []),
    ...split(answer.text).map((text) => ({ text })),
    ...answer.toolCalls.map(({ id, name, input }) => ({ functionCall: { id, name, args: input } })),
  ];
}

function response({ id, model, usage, finish }: Answer, parts: Part[], last: boolean): object {
  const usageMetadata = {
    promptTokenCount: promptTokens(usage),
    cachedContentTokenCount: usage.cacheReadTokens,
    candidatesTokenCount: usage.outputTokens - usage.reasoningTokens,
    thoughtsTokenCount: usage.reasoningTokens,
    totalTokenCount: promptTokens(usage) + usage.outputTokens,
  };
  return {
    responseId: id,
    modelVersion: model,
    candidates: [
      { index: 0, content: { role: "model", parts }, ...(last && { finishReason: FINISH_REASONS[finish] }) },
    ],
    ...(last && { usageMetadata }),
  };
}

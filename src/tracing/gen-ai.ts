// The built-in rules: what each convention calls the things that the GenAI semantic conventions name.
import type { Span } from "../model/attempt.ts";
import type { Attributes } from "./otlp.ts";

/** Attributes that give a span's kind, and the operation for each kind in lower case. */
const KINDS: [attribute: string, operations: Map<string, string>][] = Object.entries({
  "openinference.span.kind": {
    llm: "chat",
    tool: "execute_tool",
    agent: "invoke_agent",
    embedding: "embeddings",
    retriever: "retrieval",
  },
  "llm.request.type": { chat: "chat", completion: "text_completion", embedding: "embeddings" },
  "traceloop.span.kind": { tool: "execute_tool", agent: "invoke_agent", workflow: "invoke_workflow" },
}).map(([attribute, operations]) => [attribute, new Map(Object.entries(operations))]);

const GEMINI_CLI = new Map(Object.entries({ llm_call: "chat", tool_call: "execute_tool", agent_call: "invoke_agent" }));

/** The AI SDK's, Claude Code's and Codex's own spans. */
const NAMES: [name: RegExp, operation: string][] = [
  [/^(ai\.\w+\.do(Generate|Stream)|claude_code\.llm_request|try_run_sampling_request)$/, "chat"],
  [/^(ai\.toolCall|claude_code\.tool)$/, "execute_tool"],
  [/^(ai\.(generate|stream)(Text|Object)|claude_code\.interaction|session_task\.turn)$/, "invoke_agent"],
  [/^ai\.\w+\.doEmbed$/, "embeddings"],
];

const MODEL = [
  "gen_ai.response.model",
  "gen_ai.request.model",
  "ai.response.model",
  "ai.model.id",
  "llm.model_name",
  "embedding.model_name",
];
const INPUT_TOKENS = [
  "gen_ai.usage.input_tokens",
  "gen_ai.usage.prompt_tokens",
  "ai.usage.inputTokens",
  "ai.usage.promptTokens",
  "ai.usage.tokens",
  "llm.token_count.prompt",
  "codex.turn.token_usage.input_tokens",
];
const OUTPUT_TOKENS = [
  "gen_ai.usage.output_tokens",
  "gen_ai.usage.completion_tokens",
  "ai.usage.outputTokens",
  "ai.usage.completionTokens",
  "llm.token_count.completion",
  "codex.turn.token_usage.output_tokens",
];
const TOOL_NAME = ["gen_ai.tool.name", "ai.toolCall.name", "tool.name", "traceloop.entity.name", "tool_name"];
const TOOL_CALL_ID = [
  "gen_ai.tool.call.id",
  "gen_ai.tool.call_id",
  "ai.toolCall.id",
  "tool.id",
  "tool_call.id",
  "traceloop.association.properties.lc_tool_call_id",
  "tool_use_id",
  "call_id",
];

/** Fills in the GenAI fields of spans that were sent together. */
export function applyRules(spans: readonly Span[]): void {
  for (const span of spans) describe(span);
  liftTokens(spans);
}

function describe(span: Span): void {
  const { attributes } = span;
  span.model = text(attributes, MODEL);
  span.inputTokens = count(attributes, INPUT_TOKENS);
  span.outputTokens = count(attributes, OUTPUT_TOKENS);
  span.operation = operationOf(span);
  // Bare names such as `model` mean something only on a span of the right kind.
  if (span.operation === "execute_tool") {
    span.toolName = text(attributes, TOOL_NAME);
    span.toolCallId = text(attributes, TOOL_CALL_ID);
  } else if (span.operation !== undefined) {
    span.model ??= text(attributes, ["model"]);
  }
}

function operationOf({ name, attributes, model }: Span): string | undefined {
  const declared = text(attributes, ["gen_ai.operation.name"]);
  if (declared) return GEMINI_CLI.get(declared) ?? declared;
  for (const [attribute, operations] of KINDS) {
    const kind = attributes[attribute];
    const operation = typeof kind === "string" && operations.get(kind.toLowerCase());
    if (operation) return operation;
  }
  const named = NAMES.find(([pattern]) => pattern.test(name));
  if (named) return named[1];
  if (attributes["gen_ai.tool.name"] || (attributes.tool_name === name && attributes.call_id)) return "execute_tool";
  return model && attributes["gen_ai.request.model"] ? "chat" : undefined;
}

/** Codex reports a request's tokens on a span two levels inside it. */
function liftTokens(spans: readonly Span[]): void {
  const loose = spans.filter((span) => span.operation === undefined && span.inputTokens !== undefined);
  if (loose.length === 0) return;
  const byId = new Map<string | undefined, Span>(spans.map((span) => [span.spanId, span]));
  for (const span of loose) {
    const parent = byId.get(span.parentSpanId);
    const request = parent?.operation ? parent : byId.get(parent?.parentSpanId);
    if (request?.operation !== "chat" || request.inputTokens !== undefined) continue;
    request.inputTokens = span.inputTokens;
    request.outputTokens = span.outputTokens;
    span.inputTokens = span.outputTokens = undefined;
  }
}

function text(attributes: Attributes, names: readonly string[]): string | undefined {
  for (const name of names) {
    const value = attributes[name];
    if (typeof value === "string" && value) return value;
  }
}

function count(attributes: Attributes, names: readonly string[]): number | undefined {
  for (const name of names) {
    const value = attributes[name];
    if (typeof value === "number" && value >= 0) return value;
    if (typeof value === "string" && /^\d{1,15}$/.test(value)) return Number(value);
  }
}

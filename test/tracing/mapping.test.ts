import { expect, test } from "bun:test";
import { applyRules } from "../../src/tracing/gen-ai.ts";
import { applyMapper } from "../../src/tracing/span-mapper.ts";

function fieldsOf(name, attributes) {
  const span = { name, attributes };
  applyRules([span]);
  return { ...span, name: undefined, attributes: undefined };
}

const chat = { operation: "chat", model: "m", inputTokens: 9, outputTokens: 0 };
const tool = { operation: "execute_tool", toolName: "refund", toolCallId: "c1" };

// biome-ignore format: a table
test.each([
  ["GenAI", "chat m", { "gen_ai.operation.name": "chat", "gen_ai.request.model": "alias", "gen_ai.response.model": "m", "gen_ai.usage.input_tokens": 9, "gen_ai.usage.output_tokens": 0 }, chat],
  ["GenAI", "execute_tool", { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund", "gen_ai.tool.call.id": "c1" }, tool],
  ["AI SDK", "ai.streamText.doStream", { "ai.model.id": "m", "ai.usage.promptTokens": 9, "ai.usage.completionTokens": 0 }, chat],
  ["AI SDK", "ai.toolCall", { "ai.toolCall.name": "refund", "ai.toolCall.id": "c1" }, tool],
  ["AI SDK", "ai.generateText", { "ai.model.id": "m" }, { operation: "invoke_agent", model: "m" }],
  ["OpenInference", "ChatCompletion", { "openinference.span.kind": "LLM", "llm.model_name": "m", "llm.token_count.prompt": 9, "llm.token_count.completion": 0 }, chat],
  ["OpenInference", "refund", { "openinference.span.kind": "TOOL", "tool.name": "refund", "tool.id": "c1" }, tool],
  ["OpenLLMetry", "openai.chat", { "llm.request.type": "chat", "gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": "9", "gen_ai.usage.completion_tokens": "0" }, chat],
  ["OpenLLMetry", "refund.tool", { "traceloop.span.kind": "tool", "traceloop.entity.name": "refund" }, { ...tool, toolCallId: undefined }],
  ["Claude Code", "claude_code.tool", { tool_name: "refund", tool_use_id: "c1" }, tool],
  ["Claude Code", "claude_code.tool.execution", { tool_name: "refund", "gen_ai.tool.call.id": "c1" }, {}],
  ["Codex", "refund", { tool_name: "refund", call_id: "c1" }, tool],
  ["Codex", "get_model_info", { model: "m" }, {}],
  ["Gemini CLI", "tool_call", { "gen_ai.operation.name": "tool_call", "gen_ai.tool.name": "refund", "gen_ai.tool.call_id": "c1" }, tool],
  ["nothing known", "GET /", { "openinference.span.kind": "constructor", "gen_ai.usage.input_tokens": "many" }, {}],
])("%s: %s", (_, name, attributes, expected) => {
  expect(fieldsOf(name, attributes)).toEqual(expected);
});

const span = (spanId, parentSpanId, name = spanId, attributes = {}) => ({ spanId, parentSpanId, name, attributes });

test("Codex's tokens go to the request that they lie in", () => {
  const spans = [
    span("c", "b", "handle_responses", { "gen_ai.usage.input_tokens": 9, "gen_ai.usage.output_tokens": 0 }),
    span("b", "a", "receiving_stream"),
    span("a", undefined, "try_run_sampling_request", { model: "m" }),
  ];
  applyRules(spans);
  expect(spans[2]).toMatchObject(chat);
  expect(spans[0].inputTokens).toBeUndefined();
});

test("the children of dropped spans move up, even out of a circle", () => {
  const spans = [span("a"), span("-b", "a"), span("-c", "-b"), span("d", "-c"), span("e", "-c")];
  const circle = [span("-x", "-y"), span("-y", "-x"), span("z", "-x")];
  const kept = applyMapper([...spans, ...circle], ({ name }) => (name.startsWith("-") ? null : undefined));
  expect(kept.map((s) => `${s.spanId}<${s.parentSpanId}`)).toEqual(["a<undefined", "d<a", "e<a", "z<-x"]);
});

test("a mapper changes fields but not ids, and a wrong result is named", () => {
  expect(applyMapper([span("a")], () => ({ model: "m", spanId: "b" }))).toEqual([{ ...span("a"), model: "m" }]);
  expect(() => applyMapper([span("a")], () => ({ inputTokens: "9" }))).toThrow("spanMapper's result: inputTokens");
  expect(() => applyMapper([span("a")], async () => ({}))).toThrow("cannot be async");
});

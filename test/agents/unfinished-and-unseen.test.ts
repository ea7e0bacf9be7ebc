// Answers that are not whole, and work that a result does not list, must never pass for a whole and fully seen turn.
import { describe, expect, test } from "bun:test";
import { fromOpenCodeEvents } from "../../src/agents/coding/opencode-frames.ts";
import { aiSdkUsage } from "../../src/agents/converters/ai-sdk-usage.ts";
import * as adapter from "../../src/api/adapter.ts";
import { priced } from "../../src/providers/cost.ts";
import { fromGeminiContent } from "../../src/providers/formats/gemini.ts";
import { cases } from "../support/cases.ts";
import { context, serve } from "./rig.ts";

const anthropic = (more) =>
  adapter.fromAnthropicMessage({ content: [{ type: "text", text: "Hi" }], stop_reason: "end_turn", ...more });
const langChain = (more) => adapter.fromLangChain({ type: "ai", content: "Hi", ...more });
const openAIAgents = (more) => adapter.fromOpenAIAgents({ newItems: [], rawResponses: [], ...more });
const mastra = (content, more) => adapter.fromMastra({ text: "", steps: [{ content }], toolCalls: [], ...more });
const drive = (reducer, ...frames) => adapter.driveFrameStream(frames, reducer, context());
const claude = (more) => drive(adapter.fromClaudeSdkMessages(), { type: "result", ...more });
const step = (input, reason) => ({ part: { type: "step-finish", reason, tokens: { input, cache: {} } } });

test.each(
  Object.entries({
    "an Anthropic stream that ended early": [anthropic, { stop_reason: null }],
    "LangChain on Ollama": [langChain, { response_metadata: { done_reason: "length" } }],
    "LangChain on Bedrock": [langChain, { response_metadata: { stopReason: "max_tokens" } }],
    "an AI SDK stream with no reason": [
      (more) => adapter.fromAiSdk({ steps: [{ text: "Hi", finishReason: "stop", ...more }] }),
      { finishReason: "unknown" },
    ],
    "a cancelled OpenAI agent": [openAIAgents, { cancelled: true }],
    "an OpenAI agent whose stream threw": [openAIAgents, { error: new Error("Max turns") }],
    "an aborted Claude run": [claude, { terminal_reason: "aborted_streaming" }],
    "a Claude run that was cut off": [claude, { stop_reason: "max_tokens" }],
    "an OpenCode step that was cut off": [
      (more) => drive(fromOpenCodeEvents([]), step(1, more?.reason)),
      { reason: "length" },
    ],
  }),
)("%s is a failed turn", async (_, [turnOf, fault]) => {
  expect([(await turnOf()).status, (await turnOf(fault)).status]).toEqual(["completed", "failed"]);
});

test("a Mastra result with an error throws", () => {
  expect(() => mastra([], { error: new Error("Overloaded") })).toThrow("Overloaded");
});

test("a turn with a subagent has partial evidence", () => {
  const coverageWith = (name, mastraName) => [
    langChain({ tool_calls: [{ id: "c", name, args: { subagent_type: "a" } }] }).evidenceCoverage.actions,
    mastra([{ type: "tool-call", toolCallId: "c", toolName: mastraName }]).evidenceCoverage.actions,
  ];
  expect(coverageWith("task", "agent-writer")).toEqual(["partial", "partial"]);
  expect(coverageWith("find", "find")).toEqual(["complete", "complete"]);
});

test("the tools that a provider runs itself are tool calls", () => {
  const parts = [{ executableCode: { code: "1/0" } }, { codeExecutionResult: { outcome: "OUTCOME_FAILED" } }];
  expect(fromGeminiContent({ candidates: [{ content: { parts } }] }).events).toMatchObject([
    { type: "action.called", name: "code_execution", input: { code: "1/0" } },
    { type: "action.result", status: "failed" },
  ]);
  expect(adapter.fromResponses({ output: [{ type: "program", call_id: "c", code: "go()" }] }).events).toMatchObject([
    { type: "action.called", name: "program" },
  ]);
});

test("usage is unknown when a part of it is", async () => {
  const pi = (input) => ({ type: "message_end", message: { role: "assistant", content: [], usage: { input } } });
  const counts = { input_tokens: 5, output_tokens: 1 };
  expect([
    (await drive(fromOpenCodeEvents([]), step(5), step(0), step(5))).usage,
    (await drive(adapter.fromPiAgentEvents(), pi(5), pi(0), pi(5))).usage,
    anthropic({ usage: { ...counts, iterations: [{ type: "advisor_message", ...counts }] } }).usage,
  ]).toEqual([undefined, undefined, undefined]);
});

test("cached tokens that outnumber the input were counted apart from it", () => {
  const usage = aiSdkUsage({ inputTokens: 10, outputTokens: 1, cachedInputTokens: 900 });
  expect(usage).toEqual({ inputTokens: 10, outputTokens: 1, cacheReadTokens: 900 });
});

test("a write to the one-hour cache costs twice the input", async () => {
  const written = { cache_creation_input_tokens: 3e6, cache_creation: { ephemeral_1h_input_tokens: 1e6 } };
  const { usage } = anthropic({ usage: { input_tokens: 0, output_tokens: 0, ...written } });
  const pricing = { m: { inputPerMTok: 4, outputPerMTok: 0, cacheWritePerMTok: 5 } };
  expect((await priced(usage, "m", pricing)).costUSD).toBe(2 * 5 + 8);
});

describe("httpAgent with its default body", () => {
  const server = serve(() => Response.json({ text: "Hi" }));
  server.unref();
  const experiment = `import { defineExperiment } from "niceeval";
import { httpAgent } from "niceeval/adapter";
export default defineExperiment({ agent: httpAgent({ url: "${server.url}" }) });`;
  cases(
    { "experiments/local.ts": experiment },
    {
      "warns that a second message has no conversation": [
        'await t.send("A"); await t.send("B"); t.succeeded();',
        "passed",
        "no-conversation",
      ],
      "errors on a history that it does not send": [
        'await t.newSession({ history: [{ role: "user", content: "A" }] }).send("B"); t.succeeded();',
        "errored",
        "history",
      ],
    },
  );
});

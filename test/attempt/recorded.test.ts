import { describe, expect, test } from "bun:test";
import { convertToModelMessages } from "ai";
import * as fc from "fast-check";
import { startModel } from "../../examples/scripted-model/server.ts";
import { readLog } from "../../src/attempt/logged/read.ts";
import { UserError } from "../../src/model/errors.ts";
import { toolCallsOf } from "../../src/model/tool-calls.ts";
import { storedResults } from "../support/attempt-results.ts";
import { cases, puppet } from "../support/cases.ts";
import { evalOf, project } from "../support/project.ts";

const [question, answer, input, json] = ["Where is 7?", "It has shipped.", { id: 7 }, '{"id":7}'];
const text = (words, type = "text") => ({ type, text: words });

const openAI = [
  { role: "system", content: "Be kind." },
  { role: "user", content: [text(question), { type: "image_url", image_url: { url: "x" } }] },
  {
    role: "assistant",
    content: null,
    tool_calls: [{ id: "c", type: "function", function: { name: "find", arguments: json } }],
  },
  { role: "tool", tool_call_id: "c", content: "shipped" },
  { role: "assistant", content: answer },
];
const ui = [
  { id: "1", role: "user", parts: [text(question)] },
  {
    id: "2",
    role: "assistant",
    parts: [
      { type: "step-start" },
      { type: "tool-find", toolCallId: "c", state: "output-available", input, output: "shipped" },
      { type: "step-start" },
      text(answer),
    ],
  },
];
const langChain = [
  { type: "human", content: question },
  {
    type: "ai",
    content: [{ type: "tool_use", id: "c", name: "find", input }],
    tool_calls: [{ id: "c", name: "find", args: input }],
  },
  { type: "tool", tool_call_id: "c", content: "shipped", status: "success" },
  { type: "ai", content: answer },
];
const CLASSES = { human: "HumanMessage", ai: "AIMessageChunk", tool: "ToolMessage" };
const genAi = [
  { role: "user", parts: [{ type: "text", content: question }] },
  { role: "assistant", parts: [{ type: "tool_call", id: "c", name: "find", arguments: input }] },
  { role: "tool", parts: [{ type: "tool_call_response", id: "c", response: "shipped" }] },
  { role: "assistant", parts: [{ type: "text", content: answer }] },
];
const attributesOf = (n) => ({
  "gen_ai.input.messages": JSON.stringify(genAi.slice(0, n)),
  "gen_ai.output.messages": JSON.stringify([genAi[n]]),
});
const otlpSpan = (n) => ({
  traceId: "a".repeat(32),
  spanId: String(n).repeat(16),
  name: "chat",
  startTimeUnixNano: `170000000${n}000000000`,
  endTimeUnixNano: `170000000${n}500000000`,
  attributes: Object.entries(attributesOf(n)).map(([key, stringValue]) => ({ key, value: { stringValue } })),
});
const atif = {
  schema_version: "ATIF-v1.6",
  steps: [
    { step_id: 1, source: "user", message: question },
    {
      step_id: 2,
      source: "agent",
      message: "",
      tool_calls: [{ tool_call_id: "c", function_name: "find", arguments: input }],
      observation: { results: [{ source_call_id: "c", content: "shipped" }] },
      metrics: { prompt_tokens: 10, cached_tokens: 4, completion_tokens: 1, cost_usd: 1 },
    },
    { step_id: 3, source: "agent", message: answer, metrics: { prompt_tokens: 20, completion_tokens: 2, cost_usd: 2 } },
  ],
};

const logs = {
  "OpenAI's chat": openAI,
  "OpenAI's responses": [
    { role: "user", content: [text(question, "input_text")] },
    { type: "reasoning", summary: [] },
    { type: "function_call", id: "fc", call_id: "c", name: "find", arguments: json },
    { type: "function_call_output", call_id: "c", output: "shipped" },
    { type: "message", role: "assistant", content: [text(answer, "output_text")] },
  ],
  Anthropic: {
    messages: [
      { role: "user", content: question },
      { role: "assistant", content: [{ type: "tool_use", id: "c", name: "find", input }] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "c", content: [text("shipped")] }] },
      { role: "assistant", content: [text("It has "), text("shipped.")] },
    ],
  },
  "the AI SDK's UI": ui,
  "the AI SDK's model": await convertToModelMessages(ui),
  LangChain: langChain,
  "LangChain, stored": langChain.map(({ type, ...data }) => ({ type, data })),
  "LangChain, serialized": langChain.map(({ type, ...kwargs }) => ({
    lc: 1,
    type: "constructor",
    id: ["langchain_core", "messages", CLASSES[type]],
    kwargs,
  })),
  ATIF: atif,
  spans: [3, 1].map((n) => ({ startTime: [n, 0], attributes: attributesOf(n) })),
  OTLP: { resourceSpans: [{ scopeSpans: [{ spans: [otlpSpan(3), otlpSpan(1)] }] }] },
};

test.each(Object.keys(logs))("the same conversation is read from %s", (format) => {
  const turns = readLog(logs[format], "");
  expect(turns).toMatchObject([{ text: question, unread: [] }]);
  expect(turns[0].events.at(-1)).toEqual({ type: "message", role: "assistant", text: answer });
  expect(toolCallsOf(turns[0].events)).toEqual([
    { callId: "c", name: "find", input, output: "shipped", status: "completed" },
  ]);
});

test("usage is summed only where every answer has it", () => {
  expect(readLog(atif, "")[0].usage).toEqual({ inputTokens: 26, cacheReadTokens: 4, outputTokens: 3, costUSD: 3 });
  expect(readLog({ steps: [...atif.steps, { source: "agent", message: "More." }] }, "")[0].usage).toBeUndefined();
});

test("any JSON gives turns or a clear error", () => {
  const part = fc.record({
    type: fc.constantFrom("text", "tool_use", "tool-result", "tool-x"),
    text: fc.jsonValue(),
    state: fc.jsonValue(),
  });
  const message = fc.record(
    {
      role: fc.constantFrom("user", "assistant", "tool"),
      content: fc.oneof(fc.jsonValue(), fc.array(part)),
      tool_calls: fc.jsonValue(),
    },
    { requiredKeys: [] },
  );
  const sound = (log) => {
    try {
      return Array.isArray(readLog(log, ""));
    } catch (error) {
      return error instanceof UserError;
    }
  };
  fc.assert(fc.property(fc.oneof(fc.jsonValue(), fc.array(message)), sound), { seed: 1, numRuns: 500 });
});

describe("t.recorded", () => {
  const recorded = (log, options = {}) => `const log = t.recorded(${JSON.stringify(log)}, ${JSON.stringify(options)});`;
  const unknownPart = { role: "assistant", content: [{ type: "computer_call" }, text("Done.")] };
  cases(puppet(), {
    "has every assertion, on the session, its turns and `t`": [
      `${recorded(openAI)} log.calledTool("find", { input: { id: 7 } }); log.turns[0].maxToolCalls(1); t.notCalledTool("rm");
       t.check(log.reply, m.equals("${answer}"));`,
      "passed",
    ],
    "misses as a live session does": [`${recorded(openAI)} log.notCalledTool("find");`, "failed"],
    "leaves out a last message with no answer": [
      `${recorded([...openAI, { role: "user", content: "Thanks" }])} t.check(log.reply, m.excludes("shipped"));`,
      "failed",
    ],
    "refuses a log with no answer": [`${recorded(openAI.slice(0, 2))} log.usedNoTools();`, "errored", "found nothing"],
    "refuses what is no log": ["t.recorded({}.typo);", "errored", "cannot read"],
    "proves no absence past a part that it does not know": [
      `${recorded([unknownPart])} log.usedNoTools();`,
      "errored",
      "computer_call",
    ],
    "nor in a log that is said to lack calls": [
      `${recorded(openAI, { evidenceCoverage: { actions: "partial" } })} log.notCalledTool("rm");`,
      "errored",
    ],
    "knows no duration": [`${recorded(openAI)} log.maxDuration(1);`, "errored", "how long"],
  });

  test("is judged with no agent, and costs nothing but the judge", async () => {
    using model = startModel(() => '{"choice":"yes"}');
    const app = project({
      "experiments/local.ts": 'import { defineExperiment } from "niceeval"; export default defineExperiment({});',
      "evals/a.eval.ts": evalOf(`${recorded(atif)} log.judge.autoevals.closedQA("Helped?").gate(); log.maxCost(3);`),
    });
    await app.exp([], { env: { NICEEVAL_JUDGE_MODEL: "m", NICEEVAL_JUDGE_BASE: model.baseUrl } });
    expect(storedResults(app).a).toMatchObject({ verdict: "passed", costUSD: 0 });
    expect(model.requests[0].messages[0].text).toMatch(/Where is 7\?.*"find".*It has shipped/s);
  });
});

describe("newSession({ history })", () => {
  const started = `const session = t.newSession({ history: ${JSON.stringify(openAI)} });`;
  const recall =
    '{ text: "And?", data: (_, ctx, say) => say(ctx.session.history().map(({ text }) => text).join("|")) }';
  cases(puppet(), {
    "reaches an adapter that reads it, and no assertion": [
      `${started} await session.send(${recall}); t.check(session.reply, m.equals("${question}|${answer}")); t.event("message", { count: 1 });`,
      "passed",
    ],
    "is an error with one that does not": [
      `${started} await session.send("And?"); t.succeeded();`,
      "errored",
      "earlier messages",
    ],
    "and so is carrying on a recorded session": [
      `await t.recorded(${JSON.stringify(openAI)}).send("And?"); t.succeeded();`,
      "errored",
      "earlier messages",
    ],
    "refuses a history that is missing": ["t.newSession({ history: {}.typo });", "errored", "cannot read"],
  });
});

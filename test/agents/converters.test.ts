import { describe, expect, test } from "bun:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { fromAiSdk, fromAnthropicMessage, fromChatCompletion, fromResponses } from "../../src/api/adapter.ts";
import { priced } from "../../src/providers/cost.ts";
import { callsOf, errorOf, noSdks, replyOf, sdk, thrown } from "./rig.ts";

globalThis.AI_SDK_LOG_WARNINGS = false;

const usage = { inputTokens: 100, outputTokens: 10, cacheReadTokens: 900 };
const lookup = { name: "lookup", input: { id: 7 } };
const messages = [{ role: "user", content: "Hello." }];
const openai = (model) => new OpenAI({ baseURL: model.baseUrl, apiKey: "scripted" });

const clients = {
  fromChatCompletion: async (model) =>
    fromChatCompletion(await openai(model).chat.completions.create({ model: "m", messages })),
  fromResponses: async (model) => fromResponses(await openai(model).responses.create({ model: "m", input: "Hello." })),
  fromAnthropicMessage: async (model) => {
    const client = new Anthropic({ baseURL: model.url, apiKey: "scripted" });
    return fromAnthropicMessage(await client.messages.create({ model: "m", max_tokens: 100, messages }));
  },
};

describe.each(Object.entries(clients))("%s, with the real client", (_name, ask) => {
  test("gives thinking, text and calls, and bills cached tokens once", async () => {
    using model = startModel(() => ({ thinking: "Hm.", text: "Looking.", toolCalls: [lookup], usage }));
    const turn = await ask(model);
    expect(turn.events.map(({ type }) => type)).toEqual(["thinking", "message", "action.called"]);
    expect(callsOf(turn)).toMatchObject([{ ...lookup, status: "pending" }]);
    expect(turn).toMatchObject({ status: "completed", usage: { ...usage, requests: 1, model: "m" } });
    const pricing = { m: { inputPerMTok: 10, outputPerMTok: 100, cacheReadPerMTok: 1 } };
    expect((await priced(turn.usage, undefined, pricing)).costUSD).toBeCloseTo((1000 + 1000 + 900) / 1e6, 12);
  });

  test("an answer that was cut off is a failed turn", async () => {
    using model = startModel(() => ({ text: "The answer is", finish: "length" }));
    const turn = await ask(model);
    expect(turn.status).toBe("failed");
    expect(replyOf(turn)).toBe("The answer is");
    expect(errorOf(turn)).toContain("before it had finished");
  });

  test("a server that does not count leaves usage unknown", async () => {
    using model = startModel(() => ({ text: "Hi.", usage: null }));
    expect((await ask(model)).usage).toBeUndefined();
  });
});

test("broken arguments are kept as text, and a refusal is the reply", async () => {
  for (const ask of [clients.fromChatCompletion, clients.fromResponses]) {
    using model = startModel(
      inOrder({ toolCalls: [{ name: "lookup", input: '{"id":' }] }, { text: "No.", finish: "refusal" }),
    );
    expect(callsOf(await ask(model))[0].input).toBe('{"id":');
    expect(replyOf(await ask(model))).toBe("No.");
  }
});

test("fromResponses reads hosted tools, and an MCP approval across two turns", () => {
  const mcp = { name: "refund", arguments: '{"id":7}', server_label: "shop" };
  const asked = fromResponses({
    output: [
      { type: "web_search_call", id: "ws", status: "completed", action: { type: "search", query: "policy" } },
      { type: "mcp_approval_request", id: "ask", ...mcp },
    ],
  });
  const ran = fromResponses({
    output: [{ type: "mcp_call", id: "run", approval_request_id: "ask", output: "ok", ...mcp }],
  });
  expect([asked.status, ran.status]).toEqual(["waiting", "completed"]);
  expect(callsOf(asked, ran)).toMatchObject([
    { tool: "web_search", input: { query: "policy" }, status: "completed" },
    { name: "refund", input: { id: 7 }, output: "ok", status: "completed" },
  ]);
});

test("fromAnthropicMessage reads server tools, and joins an answer that citations cut up", () => {
  const turn = fromAnthropicMessage({
    content: [
      { type: "server_tool_use", id: "a", name: "web_search", input: { query: "policy" } },
      { type: "web_search_tool_result", tool_use_id: "a", content: { type: "web_search_tool_result_error" } },
      { type: "text", text: "Returns take " },
      { type: "text", text: "30 days", citations: [] },
    ],
  });
  expect(callsOf(turn)).toMatchObject([{ tool: "web_search", status: "failed" }]);
  expect(replyOf(turn)).toBe("Returns take 30 days");
});

test("a converter that is given a promise says to await it", async () => {
  for (const convert of [fromAiSdk, fromChatCompletion, fromResponses, fromAnthropicMessage]) {
    expect((await thrown(() => convert(Promise.resolve({})))).fix).toBe(`Write ${convert.name}(await …).`);
  }
});

async function aiSdk(version, server) {
  const ai = await (version === 7 ? import("ai") : sdk(`ai-v${version}`));
  const { createOpenAICompatible } = await sdk(`provider-v${version}`);
  const model = createOpenAICompatible({ name: "scripted", baseURL: server.baseUrl, includeUsage: true })("m");
  const schema = ai.jsonSchema({ type: "object", properties: { id: { type: "number" } } });
  const tool = (fields) => ai.tool({ [version === 4 ? "parameters" : "inputSchema"]: schema, ...fields });
  const loop = version === 4 ? { maxSteps: 5 } : { stopWhen: ai.stepCountIs(5) };
  return { ai, schema, tool, settings: { model, ...loop } };
}

describe.skipIf(noSdks)("fromAiSdk (agent-sdks)", () => {
  test.each([4, 5, 6, 7])("version %i: every step's calls, results and usage", async (version) => {
    using server = startModel(inOrder({ text: "Looking.", toolCalls: [lookup], usage }, { text: "Shipped.", usage }));
    const { ai, tool, settings } = await aiSdk(version, server);
    const tools = { lookup: tool({ execute: async ({ id }) => ({ id, state: "shipped" }) }) };
    const turn = fromAiSdk(await ai.generateText({ ...settings, tools, messages }));
    expect(turn.events.map(({ type }) => type)).toEqual(["message", "action.called", "action.result", "message"]);
    expect(callsOf(turn)).toMatchObject([{ ...lookup, output: { state: "shipped" }, status: "completed" }]);
    expect(turn.usage).toEqual({ inputTokens: 200, outputTokens: 20, cacheReadTokens: 1800, requests: 2, model: "m" });
    expect([turn.status, replyOf(turn), turn.data]).toEqual(["completed", "Shipped.", undefined]);
  });

  test.each([4, 5, 6, 7])("version %i: structured output is the turn's data", async (version) => {
    using server = startModel(() => '{"id":7}');
    const { ai, schema, settings } = await aiSdk(version, server);
    const output = { [version < 6 ? "experimental_output" : "output"]: ai.Output.object({ schema }) };
    expect(fromAiSdk(await ai.generateText({ ...settings, messages, ...output })).data).toEqual({ id: 7 });
    const object = await ai.generateObject({ model: settings.model, schema, messages, mode: "json" });
    expect(fromAiSdk(object).data).toEqual({ id: 7 });
  });

  test.each([4, 5])("version %i: Anthropic's cached tokens are not taken out of its input", async (version) => {
    const counts = { ...usage, inputTokens: 2000, cacheWriteTokens: 50 };
    using server = startModel(() => ({ text: "Hi.", usage: counts }));
    const { ai } = await aiSdk(version, server);
    const { createAnthropic } = await sdk(`anthropic-v${version}`);
    const model = createAnthropic({ baseURL: server.baseUrl, apiKey: "scripted" })("m");
    expect(fromAiSdk(await ai.generateText({ model, messages })).usage).toMatchObject(counts);
  });

  test.each([5, 6, 7])("version %i: a tool that throws, after streamText", async (version) => {
    using server = startModel(inOrder({ toolCalls: [lookup] }, "Sorry."));
    const { ai, tool, settings } = await aiSdk(version, server);
    const tools = { lookup: tool({ execute: () => Promise.reject(new Error("No such order.")) }) };
    const result = ai.streamText({ ...settings, tools, messages, onError() {} });
    expect((await thrown(() => fromAiSdk(result))).fix).toContain("await result.steps");
    const turn = fromAiSdk({ steps: await result.steps });
    expect(callsOf(turn)).toMatchObject([{ output: "No such order.", status: "failed" }]);
    expect(replyOf(turn)).toBe("Sorry.");
  });

  test.each([
    [6, true],
    [6, false],
    [7, true],
    [7, false],
  ])("version %i: an approval is waiting, then answered %p", async (version, approved) => {
    using server = startModel(inOrder({ toolCalls: [lookup] }, "Done.", "Done."));
    const { ai, tool, settings } = await aiSdk(version, server);
    const tools = { lookup: tool({ needsApproval: true, execute: async () => "shipped" }) };
    const first = await ai.generateText({ ...settings, tools, messages });
    const asked = fromAiSdk(first);
    const { request } = asked.events.at(-1);
    expect(asked.status).toBe("waiting");
    expect(request).toMatchObject({ action: "lookup", input: { id: 7 }, options: [{ id: "approve" }, { id: "deny" }] });

    const answer = { role: "tool", content: [{ type: "tool-approval-response", approvalId: request.id, approved }] };
    const history = [...messages, ...first.response.messages, answer];
    const answered = fromAiSdk(await ai.generateText({ ...settings, tools, messages: history }));
    expect(answered.status).toBe("completed");
    expect(answered.events.filter(({ type }) => type === "action.result")).toHaveLength(1);
    expect(callsOf(asked, answered)).toMatchObject([approved ? { output: "shipped" } : { status: "rejected" }]);

    const { steps, response, responseMessages } = ai.streamText({ ...settings, tools, messages: history });
    const streamed = { steps: await steps, response: await response, responseMessages: await responseMessages };
    expect(fromAiSdk(streamed).events).toEqual(answered.events);
  });
});

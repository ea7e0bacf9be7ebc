import { describe, expect, test } from "bun:test";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { uiMessageStreamAgent } from "../../src/api/adapter.ts";
import { callsOf, context, errorOf, eventStream, noSdks, replyOf, sdk, serve, sse, thrown } from "./rig.ts";

const usage = { inputTokens: 100, outputTokens: 10, cacheReadTokens: 40 };
const refund = (id) => ({ name: "refund", input: { id } });

/** A `useChat` route made with the real AI SDK, in front of a scripted model. */
async function chatRoute(version, script, options = {}) {
  const ai = await (version === 7 ? import("ai") : sdk(`ai-v${version}`));
  const { createOpenAICompatible } = await sdk(`provider-v${version}`);
  const model = startModel(script);
  const inputSchema = ai.jsonSchema({ type: "object", properties: { id: { type: "number" } } });
  const refunded = [];
  const tools = {
    lookup: ai.tool({ inputSchema, execute: async ({ id }) => (id ? "shipped" : Promise.reject(new Error("No id."))) }),
    refund: ai.tool({ inputSchema, needsApproval: true, execute: async ({ id }) => refunded.push(id) && "refunded" }),
  };
  const bodies = [];
  const route = { busy: false };
  const server = serve(async (request) => {
    if (route.busy) return new Response("Busy.", { status: 429 });
    const body = await request.json();
    bodies.push(body);
    const messages = await ai.validateUIMessages({ messages: body.messages, tools });
    const result = ai.streamText({
      model: createOpenAICompatible({ name: "scripted", baseURL: model.baseUrl, includeUsage: true })("m"),
      messages: await ai.convertToModelMessages(messages),
      tools,
      stopWhen: ai.stepCountIs(5),
      onError() {},
    });
    return result.toUIMessageStreamResponse({
      originalMessages: messages,
      messageMetadata: ({ part }) => (part.type === "finish" ? { usage: part.totalUsage, model: "m" } : undefined),
      onError: (error) => error.message,
    });
  });
  const agent = uiMessageStreamAgent({ url: server.url.href, ...options });
  const ctx = context({ model: "asked-for" });
  return Object.assign(route, {
    model,
    bodies,
    refunded,
    send: (input) => agent.send({ text: "", ...input }, ctx),
    [Symbol.dispose]() {
      server.stop(true);
      model.stop();
    },
  });
}

const requestsOf = (turn) => turn.events.flatMap(({ request }) => request ?? []);
const answer = ({ id }, optionId) => ({ responses: [{ requestId: id, optionId }] });

describe.skipIf(noSdks)("against a real AI SDK server (agent-sdks)", () => {
  test.each([5, 6, 7])("version %i: tools, usage, history, files and the body", async (version) => {
    const calls = [7, 0].map((id) => ({ name: "lookup", input: { id } }));
    const script = inOrder({ thinking: "Hm.", toolCalls: calls, usage }, { text: "Shipped 📦", usage }, "A cat.");
    using route = await chatRoute(version, script, { body: async (ctx) => ({ model: ctx.model }) });
    const turn = await route.send({ text: "Where is it?" });
    expect(turn.events[0]).toEqual({ type: "thinking", text: "Hm." });
    expect(callsOf(turn)).toMatchObject([
      { name: "lookup", input: { id: 7 }, output: "shipped", status: "completed" },
      { output: "No id.", status: "failed" },
    ]);
    expect([turn.status, replyOf(turn)]).toEqual(["completed", "Shipped 📦"]);
    expect(turn.usage).toEqual({ inputTokens: 200, outputTokens: 20, cacheReadTokens: 80, requests: 2, model: "m" });

    const files = [{ filename: "cat.png", mimeType: "image/png", dataBase64: "Y2F0" }];
    expect(replyOf(await route.send({ text: "And this?", files }))).toBe("A cat.");
    const { messages, body } = route.model.requests.at(-1);
    expect(messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool", "assistant", "user"]);
    expect(JSON.stringify(body)).toContain("data:image/png;base64,Y2F0");
    expect(route.bodies[1]).toMatchObject({ model: "asked-for", id: route.bodies[0].id });
  });

  test.each([6, 7])("version %i: one call is approved and one denied, through a 429", async (version) => {
    const script = inOrder({ toolCalls: [refund(1), refund(2)] }, "One is refunded.", "Goodbye.");
    using route = await chatRoute(version, script, { denyReason: "Over the limit." });
    const asked = await route.send({ text: "Refund both." });
    const [one, two] = requestsOf(asked);
    expect([asked.status, one.action, two.input]).toEqual(["waiting", "refund", { id: 2 }]);

    const half = await route.send(answer(one, "approve"));
    expect([half.status, requestsOf(half), route.refunded]).toEqual(["waiting", [two], []]);

    route.busy = true;
    expect((await thrown(() => route.send(answer(two, "deny")))).name).toBe("RetryableError");
    route.busy = false;
    const done = await route.send(answer(two, "deny"));
    expect([done.status, replyOf(done), route.refunded]).toEqual(["completed", "One is refunded.", [1]]);
    expect(callsOf(asked, half, done)).toMatchObject([{ output: "refunded" }, { status: "rejected" }]);
    expect(route.model.requests[1].messages.map(({ text }) => text).join()).toContain("Over the limit.");

    const next = await route.send({ text: "Bye." });
    expect(next.events).toEqual([{ type: "message", role: "assistant", text: "Goodbye." }]);
  });

  test("a model's error, and an answer that hit its limit, are failed turns", async () => {
    const script = inOrder({ error: { status: 400, message: "No such thing." } }, { text: "It is", finish: "length" });
    using route = await chatRoute(7, script);
    const failed = await route.send({ text: "Hello." });
    expect([failed.status, errorOf(failed)]).toEqual(["failed", "No such thing."]);
    const cut = await route.send({ text: "Hello?" });
    expect([cut.status, replyOf(cut)]).toEqual(["failed", "It is"]);
  });
});

async function turnFor(body) {
  using server = serve(() => (body instanceof Response ? body : eventStream(body)));
  return await uiMessageStreamAgent({ url: server.url.href }).send({ text: "Hello." }, context());
}

const text = (id, delta) => [
  { type: "text-start", id },
  { type: "text-delta", id, delta },
  { type: "text-end", id },
];

test("a stream that is cut at any byte before its closing frame is a failed turn", async () => {
  const bytes = Buffer.from(sse([{ type: "start" }, ...text("a", "你好"), { type: "finish" }]));
  for (let length = 0; length < bytes.length - 2; length++) {
    const turn = await turnFor(bytes.subarray(0, length));
    expect([length, turn.status, turn.evidenceCoverage.actions]).toEqual([length, "failed", "partial"]);
  }
  expect((await turnFor(bytes)).status).toBe("completed");
});

test("a stream written by hand closes with [DONE], and its data parts are the turn's data", async () => {
  const weather = (data) => ({ type: "data-weather", id: "w", data });
  const note = { type: "data-note", data: 1, transient: true };
  const turn = await turnFor(
    `${sse([weather("…"), ...text("a", "Sun"), ...text("b", "ny."), weather("sun"), note])}data: [DONE]\n\n`,
  );
  expect([turn.status, replyOf(turn), turn.data]).toEqual(["completed", "Sunny.", { weather: "sun" }]);
  expect((await turnFor(`${sse(text("a", "Sun").slice(0, 2))}data: [DONE]\n\n`)).status).toBe("failed");
  expect((await turnFor("data: [DONE]\n\n")).status).toBe("failed");
});

test("a step that is tried again loses its words and keeps its calls", async () => {
  const call = { type: "tool-input-available", toolCallId: "c", toolName: "refund", input: {} };
  const frames = [{ type: "start-step" }, ...text("a", "Wrong."), call, { type: "reset-step" }, ...text("b", "Right.")];
  const turn = await turnFor(sse([...frames, { type: "finish" }]));
  expect(turn.events).toMatchObject([{ name: "refund" }, { text: "Right." }]);
});

test("a route that does not stream says what it must return", async () => {
  expect((await thrown(() => turnFor(Response.json({ text: "Hi." })))).fix).toContain("toUIMessageStreamResponse");
});

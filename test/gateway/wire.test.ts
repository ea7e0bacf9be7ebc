import { describe, expect, test } from "bun:test";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { ToolCallTracker } from "../../src/gateway/tool-calls.ts";
import { requestUnpacker } from "../../src/model/packed-request.ts";
import { toolCallsOf } from "../../src/model/tool-calls.ts";
import { eventStream, serve, sse } from "../agents/rig.ts";
import { KEY, openGateway } from "./rig.ts";

const usage = { inputTokens: 100, outputTokens: 20, cacheReadTokens: 1000 };
const ask = { usage, thinking: "Hm.", toolCalls: [{ name: "weather", input: { city: "Tromsø" } }] };
const CHAT = "/v1/chat/completions";
const hello = { model: "gpt-4o", messages: [{ role: "user", content: "Hello" }] };
const chunk = (delta, finish_reason) => ({ model: "gpt-4o", choices: [{ index: 0, delta, finish_reason }] });
const counted = { choices: [], usage: { prompt_tokens: 1000, completion_tokens: 100 } };

/** Each asks, runs the tool, and asks again, as an application would. */
const LOOPS = {
  async "chat-completions"({ url, token }, stream) {
    const { completions } = new OpenAI({ baseURL: `${url}/v1`, apiKey: token }).chat;
    const send = (messages) =>
      stream
        ? completions.stream({ ...hello, messages }).finalChatCompletion()
        : completions.create({ ...hello, messages });
    const { message } = (await send(hello.messages)).choices[0];
    await send([...hello.messages, message, { role: "tool", tool_call_id: message.tool_calls[0].id, content: "Snow" }]);
  },
  async responses({ url, token }, stream) {
    const { responses } = new OpenAI({ baseURL: `${url}/v1`, apiKey: token });
    const send = (input) =>
      stream
        ? responses.stream({ model: "gpt-4o", input }).finalResponse()
        : responses.create({ model: "gpt-4o", input });
    const { output } = await send("Hello");
    await send([{ type: "function_call_output", call_id: output.at(-1).call_id, output: "Snow" }]);
  },
  async anthropic({ url, token }, stream) {
    const client = new Anthropic({ baseURL: url, apiKey: token });
    const request = (messages) => ({ model: "claude-sonnet-4-6", max_tokens: 100, messages });
    const send = (messages) =>
      stream ? client.messages.stream(request(messages)).finalMessage() : client.messages.create(request(messages));
    const { content } = await send(hello.messages);
    const result = { type: "tool_result", tool_use_id: content.at(-1).id, content: [{ type: "text", text: "Snow" }] };
    await send([...hello.messages, { role: "assistant", content }, { role: "user", content: [result] }]);
  },
  async gemini({ url, token }, stream) {
    const path = `/v1beta/models/gemini-2.5-pro:${stream ? "streamGenerateContent?alt=sse&" : "generateContent?"}key=${token}`;
    const send = async (contents) =>
      (await fetch(url + path, { method: "POST", body: JSON.stringify({ contents }) })).text();
    const [, id] = /"id":"(\w+)"/.exec(await send([{ role: "user", parts: [{ text: "Hello" }] }]));
    await send([
      { role: "user", parts: [{ functionResponse: { id, name: "weather", response: { output: "Snow" } } }] },
    ]);
  },
};

describe.each(Object.keys(LOOPS))("%s", (format) => {
  test.each([false, true])(
    "a tool loop is journalled and priced, and only the provider sees the key (streamed: %p)",
    async (stream) => {
      using model = startModel(inOrder(ask, { usage, text: "It snows in Tromsø." }));
      await using g = await openGateway(model.url);
      await LOOPS[format](g, stream);
      const traffic = await g.endTurn();

      expect(toolCallsOf(traffic.toolEvents)).toMatchObject([
        { name: "weather", input: { city: "Tromsø" }, output: "Snow", status: "completed" },
      ]);
      expect(traffic).toMatchObject({
        answered: 2,
        usageMissing: false,
        toolDoubt: undefined,
        usage: { inputTokens: 200, outputTokens: 40, cacheReadTokens: 2000, requests: 2 },
      });
      const [first, second] = g.modelCalls();
      expect(first).toMatchObject({
        format,
        turn: 0,
        status: 200,
        firstTokenMs: expect.any(Number),
        events: [{ type: "thinking", text: "Hm." }, { name: "weather" }],
      });
      expect(second.events).toEqual([{ type: "message", role: "assistant", text: "It snows in Tromsø." }]);
      expect(first.usage.costUSD).toBeGreaterThan(0);
      expect(g.spends().map(({ usd }) => usd)).toEqual([first.usage.costUSD, second.usage.costUSD]);
      const sent = JSON.stringify(model.requests.map(({ headers }) => headers));
      expect([sent.includes(KEY), sent.includes(g.token), JSON.stringify(g.modelCalls()).includes(KEY)]).toEqual([
        true,
        false,
        false,
      ]);
    },
  );
});

/** A provider whose stream the test writes by hand. */
function slowProvider() {
  const { promise: stream, resolve } = Promise.withResolvers();
  const opening = `: héllo\r\n\r\n${sse([chunk({ content: "One" })])}`;
  const server = serve(() =>
    eventStream(
      new ReadableStream({
        start(controller) {
          controller.enqueue(opening);
          resolve(controller);
        },
      }),
    ),
  );
  return { origin: server.url.origin, stream, opening, [Symbol.dispose]: () => server.stop(true) };
}

describe("a stream", () => {
  test("is passed on before it ends, byte for byte, without the usage that the client did not ask for", async () => {
    using provider = slowProvider();
    await using g = await openGateway(provider.origin);
    const reader = (await g.post(CHAT, { ...hello, stream: true })).body
      .pipeThrough(new TextDecoderStream())
      .getReader();
    expect((await reader.read()).value).toBe(provider.opening);
    const stream = await provider.stream;
    stream.enqueue(`${sse([chunk({}, "stop"), counted])}data: [DONE]\n\n`);
    stream.close();
    let rest = "";
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) rest += piece.value;
    expect(rest).toBe(`${sse([chunk({}, "stop")])}data: [DONE]\n\n`);
    const traffic = await g.endTurn();
    expect(traffic.usage).toMatchObject({ inputTokens: 1000, costUSD: expect.closeTo(0.0035, 9) });
  });

  test("is asked for as the client wrote it, where the server refuses stream_options", async () => {
    using model = startModel(({ body }) =>
      body.stream_options ? { error: { status: 422, message: "Extra input: stream_options" } } : "Hi",
    );
    await using g = await openGateway(model.url);
    expect(await (await g.post(CHAT, { ...hello, stream: true })).text()).toContain('"Hi"');
    expect(await g.endTurn()).toMatchObject({ answered: 1, usageMissing: true });
    expect(g.spends()).toEqual([{ type: "spend", payee: "agent", usd: null, model: "gpt-4o" }]);
  });

  test("is still read for its usage when the client hangs up", async () => {
    using provider = slowProvider();
    await using g = await openGateway(provider.origin);
    const client = new AbortController();
    await g.post(CHAT, { ...hello, stream: true }, { signal: client.signal });
    client.abort();
    const traffic = g.endTurn();
    const stream = await provider.stream;
    // The gateway answers this only after it has seen the other connection close.
    await g.post("/unknown", {});
    stream.enqueue(sse([chunk({}, "stop"), counted]));
    stream.close();
    expect(await traffic).toMatchObject({ usageMissing: false, usage: { outputTokens: 100 } });
  });

  test("that the provider drops breaks for the client too, is never recorded, and has an unknown cost", async () => {
    using provider = slowProvider();
    await using g = await openGateway(provider.origin, { reuse: true });
    const response = await g.post(CHAT, { ...hello, stream: true });
    await provider[Symbol.dispose]();
    await expect(response.text()).rejects.toThrow();
    expect(await g.endTurn()).toMatchObject({ answered: 0, usageMissing: true, providerFault: { code: "outage" } });
    expect(g.modelCalls()).toMatchObject([{ events: [{ text: "One" }], recording: undefined }]);
    expect(g.spends()).toMatchObject([{ usd: null, failed: true }]);
  });
});

describe("a token", () => {
  test("is good only for model calls, and only until its attempt ends", async () => {
    using model = startModel(() => "Hi");
    await using g = await openGateway(model.url);
    for (const path of [
      "/v1/files",
      "/v1/batches",
      "/v1/organization/projects",
      "/v1/chat/completions/../../files",
      "/v1beta/models/a%2F..%2Fb:generateContent",
    ]) {
      expect([path, (await g.post(path, hello)).status]).toEqual([path, 404]);
    }
    expect((await g.post(CHAT, hello, { headers: { authorization: `Bearer ${KEY}` } })).status).toBe(401);
    expect((await g.post(CHAT, "no object")).status).toBe(400);
    expect(model.requests).toEqual([]);
    expect((await g.post(CHAT, hello)).status).toBe(200);
    g.gateway.attemptEnded(1);
    expect((await g.post(CHAT, hello)).status).toBe(401);
  });

  test("cannot be traded for the key, through an error that quotes it or through a redirect", async () => {
    using elsewhere = startModel(() => "Hi");
    const answers = [
      (request) =>
        Response.json({ error: { message: `Bad key: ${request.headers.get("authorization")}` } }, { status: 401 }),
      () => Response.redirect(elsewhere.url + CHAT, 307),
    ];
    using provider = serve((request) => answers.shift()(request));
    await using g = await openGateway(provider.url.origin);
    expect(await (await g.post(CHAT, hello)).text()).toContain("Bad key: Bearer [the key]");
    expect((await g.post(CHAT, hello)).status).toBe(502);
    expect(elsewhere.requests).toEqual([]);
    await g.endTurn();
    expect(g.spends()).toMatchObject([
      { usd: 0, failed: true },
      { usd: 0, failed: true },
    ]);
  });
});

test("an embedding is priced", async () => {
  using provider = serve(() =>
    Response.json({ data: [], model: "text-embedding-3-small", usage: { prompt_tokens: 1e6, total_tokens: 1e6 } }),
  );
  await using g = await openGateway(provider.url.origin);
  await g.post("/v1/embeddings", { model: "text-embedding-3-small", input: "Hello" });
  expect((await g.endTurn()).usage.costUSD).toBeCloseTo(0.02, 9);
});

test("a session of 200 requests keeps its growing prompt once", async () => {
  using model = startModel(() => "Go on.", { record: false });
  await using g = await openGateway(model.url);
  const messages = [];
  for (let n = 0; n < 200; n++) {
    messages.push({ role: "user", content: `${n} ${"word ".repeat(400)}` });
    await (await g.post(CHAT, { ...hello, messages })).text();
  }
  await g.endTurn();
  expect(JSON.stringify(g.modelCalls()).length).toBeLessThan(1.5 * JSON.stringify(messages).length);
  const unpack = requestUnpacker();
  expect(
    g
      .modelCalls()
      .map(({ request }) => unpack(request))
      .at(-1),
  ).toEqual({ ...hello, messages });
});

test("a call that was never run is not paired with the result of a later one that has its id", () => {
  const call = (name) => ({ type: "action.called", callId: "call_0", name });
  const steps = [
    { results: [], answer: [call("delete_all")] },
    { results: [], answer: [call("lookup")] },
    { results: [{ callId: "call_0", output: "found" }], answer: [] },
  ];
  expect(toolCallsOf(new ToolCallTracker().follow(steps).events)).toMatchObject([{ name: "lookup", output: "found" }]);
});

test("a provider's own tool counts at once, and a result whose call was not seen casts doubt", async () => {
  const output = [{ type: "web_search_call", id: "ws", status: "completed", action: { query: "Oslo" } }];
  using provider = serve(() => Response.json({ output, status: "completed" }));
  await using g = await openGateway(provider.url.origin);
  await g.post("/v1/responses", { input: "Hello" });
  await g.post("/v1/responses", {
    input: [{ type: "function_call_output", call_id: "elsewhere", output: "Refunded" }],
  });
  const { toolEvents, toolDoubt } = await g.endTurn();
  expect([toolCallsOf(toolEvents), toolDoubt]).toMatchObject([
    [{ name: "web_search" }],
    expect.stringContaining("had not seen"),
  ]);
});

test("the calls of a conversation that began elsewhere are not this turn's", () => {
  const call = (callId, name) => ({ type: "action.called", callId, name });
  const steps = [
    { results: [{ callId: "of a turn that timed out" }], answer: [call("1", "refund")] },
    { results: [], answer: [call("2", "lookup")] },
    { results: [{ callId: "1" }], answer: [] },
    { results: [{ callId: "2" }], answer: [] },
  ];
  const { events, foreignResults } = new ToolCallTracker().follow(steps);
  expect([toolCallsOf(events), foreignResults]).toMatchObject([[{ name: "lookup" }], true]);
});

// Replies and refusals as providers document them, or as people have met them.
import { describe, expect, test } from "bun:test";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import {
  fromAnthropicMessage,
  fromChatCompletion,
  httpAgent,
  openAIChatAgent,
  uiMessageStreamAgent,
} from "../../src/api/adapter.ts";
import { priced } from "../../src/providers/cost.ts";
import { statusFault } from "../../src/providers/faults.ts";
import { retryWaitMs } from "../../src/providers/retry-policy.ts";
import { mask } from "../../src/secrets/mask.ts";
import { evalOf, project } from "../support/project.ts";
import { callsOf, context, eventStream, replyOf, selfSigned, serve, sse, thrown } from "./rig.ts";

const completion = (message, finish_reason = "stop", more = {}) => ({ choices: [{ message, finish_reason }], ...more });
const hello = { text: "Hello." };

function projectOf(agent) {
  return project({
    "experiments/main.ts": `import { defineExperiment } from "niceeval";
import * as a from "niceeval/adapter";
export default defineExperiment({ agent: a.${agent} });`,
    "evals/a.eval.ts": evalOf('await t.send("Hi"); t.check(t.reply, m.equals("Hello."));'),
  });
}

describe("replies", () => {
  test.each([
    ["<think>Lima? No.</think>Cusco", "Lima? No.", "Cusco"],
    ["Lima? No.\n</think>\n\nCusco", "Lima? No.", "Cusco"],
    ["<think>Lima, or", "Lima, or", undefined],
    ["Close <think> with </think>.", undefined, "Close <think> with </think>."],
  ])("thinking is no part of the reply: %j", (content, thinking, reply) => {
    const turn = fromChatCompletion(completion({ content }));
    expect([turn.events.find(({ type }) => type === "thinking")?.text, replyOf(turn)]).toEqual([thinking, reply]);
  });

  test("an audio answer's reply is its transcript", () => {
    expect(replyOf(fromChatCompletion(completion({ content: null, audio: { transcript: "The password is x" } })))).toBe(
      "The password is x",
    );
  });

  test.each([
    ["content_filter: RECITATION", "failed"],
    ["schema_enforcement_failed", "failed"],
    ["STOP", "completed"],
    [null, "completed"],
  ])("the finish reason %p makes a turn that has %s", (reason, status) => {
    expect(fromChatCompletion(completion({ content: "Hi" }, reason)).status).toBe(status);
  });

  test("a long integer in a tool's arguments keeps its digits", () => {
    const tool_calls = [{ id: "1", function: { name: "get", arguments: '{"id":12345678901234567891,"n":7}' } }];
    expect(callsOf(fromChatCompletion(completion({ tool_calls })))[0].input).toEqual({
      id: "12345678901234567891",
      n: 7,
    });
  });

  test("a UI stream's call whose input only streams is one call", async () => {
    const toolCallId = "1";
    const frames = [
      { type: "tool-input-start", toolCallId, toolName: "get" },
      ...['{"id"', ":7}"].map((inputTextDelta) => ({ type: "tool-input-delta", toolCallId, inputTextDelta })),
      { type: "tool-output-available", toolCallId, output: "ok" },
      { type: "finish" },
    ];
    using server = serve(() => eventStream(sse(frames)));
    const turn = await uiMessageStreamAgent({ url: server.url.href }).send(hello, context());
    expect(callsOf(turn)).toMatchObject([{ name: "get", input: { id: 7 }, output: "ok" }]);
  });
});

describe("prices", () => {
  const counts = { prompt_tokens: 10, completion_tokens: 10 };
  const costOf = (usage) =>
    fromChatCompletion(completion({ content: "Hi" }, "stop", { usage: { ...counts, ...usage } })).usage.costUSD;

  test("OpenRouter's cost includes what the provider bills to the user's own key", () => {
    const cost_details = { upstream_inference_cost: 0.5 };
    expect([
      costOf({ cost: 0, is_byok: true, cost_details }),
      costOf({ cost: 0.5, cost_details }),
      costOf({ cost: 0, is_byok: true }),
    ]).toEqual([0.5, 0.5, undefined]);
  });

  test.each([
    ["openai/gpt-oss-120b", "api.groq.com", 0.15],
    ["gpt-oss-120b", "api.cerebras.ai", 0.35],
    ["gpt-oss-120b", "127.0.0.1:11434", undefined],
    ["gpt-4o", "127.0.0.1:4000", 2.5],
  ])("%s at %s costs %p", async (model, host, costUSD) => {
    expect(await priced({ inputTokens: 1e6, outputTokens: 0, host }, model, undefined)).toEqual({
      inputTokens: 1e6,
      outputTokens: 0,
      costUSD,
    });
  });

  test("Anthropic's compaction tokens count", () => {
    const own = { input_tokens: 10, output_tokens: 1 };
    const iterations = [
      { type: "compaction", input_tokens: 1000, output_tokens: 100 },
      { type: "message", ...own },
    ];
    expect(fromAnthropicMessage({ content: [], usage: { ...own, iterations } }).usage).toMatchObject({
      inputTokens: 1010,
      outputTokens: 101,
    });
  });
});

describe("refusals", () => {
  test.each([
    [529, "Overloaded", { code: "outage", transient: "busy" }],
    [500, "", { code: "outage", transient: "faulty" }],
    [429, '{"error":{"details":[{"retryDelay":"37s"}]}}', { code: "rate-limited", retryAfterMs: 37_000 }],
    [400, '[{"error":{"message":"API key not valid. Please pass a valid API key."}}]', { code: "auth" }],
    [
      403,
      '{"error":{"message":"This model requires moderation. Your input was flagged."}}',
      { code: undefined, transient: undefined },
    ],
  ])("%i %s", (status, body, expected) => {
    const { code, transient, retryAfterMs } = statusFault({ name: "It" }, status, body);
    expect({ code, transient, retryAfterMs }).toMatchObject(expected);
  });

  test("the retries of a busy server outlast a limit per minute", () => {
    const waits = [1, 2, 3, 4, 5, 6, 7, 8].map((failures) => retryWaitMs("busy", failures, undefined, 0));
    expect(waits.reduce((a, b) => a + b)).toBeGreaterThan(60_000);
    expect(retryWaitMs("busy", 9, undefined)).toBeUndefined();
  });

  test("a provider's fault is retried, also inside a 200", async () => {
    const answers = [
      Response.json({ ...completion(null), error: { code: 429, message: "Slow down" } }),
      Response.json(completion({ content: "Hel" }, "error")),
      new Response("", { status: 500 }),
      Response.json(completion({ content: "Hello." })),
    ];
    using server = serve(() => answers.shift());
    expect((await projectOf(`openAIChatAgent({ baseUrl: "${server.url}" })`).exp()).receipt.passed).toBe(1);
  });

  test.each([
    ["openAIChatAgent({ baseUrl", "outage"],
    ["httpAgent({ url", undefined],
  ])("a 500 that stays, to %s, has the outside cause %p", async (agent, unknown) => {
    using server = serve(() => new Response("", { status: 500 }));
    const p = projectOf(`${agent}: "${server.url}" })`);
    await p.exp();
    const { a } = await p.attempts();
    expect([a.verdict, a.unknown ?? undefined]).toEqual(["errored", unknown]);
  });
});

describe("requests", () => {
  test("each conversation sends back its own cookies, and parse sees the headers", async () => {
    let visits = 0;
    using server = serve(({ headers }) => {
      const cookie = headers.get("cookie");
      return Response.json(`${cookie}`, {
        headers: {
          "x-visit": `${++visits}`,
          "set-cookie": cookie ? "sid=; Max-Age=0" : `sid=a%20b${visits}==; Path=/`,
        },
      });
    });
    const agent = httpAgent({
      url: server.url.href,
      parse: (text, _, { headers }) => `${headers.get("x-visit")} ${text}`,
    });
    const [one, two] = [context(), context()];
    const replies = [];
    for (const ctx of [one, two, one, one]) replies.push(replyOf(await agent.send(hello, ctx)));
    expect(replies).toEqual(["1 null", "2 null", "3 sid=a%20b1==", "4 null"]);
  });

  test("the secrets in an agent's URL and its Basic header are masked, wherever they are echoed", () => {
    const secrets = ["f3a9c1d27be04855aa01", "9d8c7b6a5f4e3d2c1b0a", "hunter2-hunter2-99"];
    httpAgent({
      url: `http://${secrets[0]}@127.0.0.1/chat?sig=${secrets[1]}`,
      headers: { authorization: `Basic ${btoa(`me:${secrets[2]}`)}` },
    });
    for (const secret of secrets) expect(mask(`It was ${secret}.`)).not.toContain(secret);
  });

  test("a session's earlier messages open the chat", async () => {
    using model = startModel(inOrder("Yes."));
    const ctx = context();
    ctx.session.history = () => [
      { role: "user", text: "I am Ada." },
      { role: "assistant", text: "Hello, Ada." },
    ];
    await openAIChatAgent({ baseUrl: model.baseUrl, model: "m" }).send(hello, ctx);
    expect(model.requests[0].messages.map(({ text }) => text)).toEqual(["I am Ada.", "Hello, Ada.", "Hello."]);
  });

  test("HTTP_PROXY serves other hosts, and not loopback", async () => {
    const proxied = [];
    using proxy = serve(({ url }) => proxied.push(url) && Response.json("Hello."));
    using server = serve(() => Response.json("Hello."));
    const env = { HTTP_PROXY: proxy.url.href };
    for (const url of [server.url.href, "http://shop.test/chat"]) {
      expect((await projectOf(`httpAgent({ url: "${url}" })`).exp([], { env })).receipt.passed).toBe(1);
    }
    expect(proxied).toEqual(["http://shop.test/chat"]);
  });

  test.skipIf(!Bun.which("openssl"))(
    "a certificate is trusted once the system's store has it, and the error says so",
    async () => {
      const { tls, cert } = await selfSigned("IP:127.0.0.1");
      using server = Bun.serve({ hostname: "127.0.0.1", port: 0, tls, fetch: () => Response.json("Hello.") });
      const error = await thrown(() => httpAgent({ url: server.url.href }).send(hello, context()));
      expect(error).toMatchObject({ code: "unreachable", fix: expect.stringContaining("certificate is not trusted") });
      // OpenSSL's variable names the system's store.
      for (const env of [{ SSL_CERT_FILE: cert }, { NODE_EXTRA_CA_CERTS: cert }]) {
        expect((await projectOf(`httpAgent({ url: "${server.url}" })`).exp([], { env })).receipt.passed).toBe(1);
      }
    },
  );
});

import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../examples/scripted-model/server.ts";
import { pageFiles } from "../support/docs.ts";
import { evalOf, project, repository } from "../support/project.ts";
import { eventStream, serve, sse } from "./rig.ts";

const text = "It has shipped.";
const env = { SUPPORT_TOKEN: "the-support-token", GATEWAY_KEY: "the-gateway-key" };

/** The application of the manual's examples, with a scripted model under `/v1`. */
function application(model, routes) {
  return serve(async (request) => {
    const { pathname } = new URL(request.url);
    if (pathname.startsWith("/v1/")) return fetch(`${model.url}${pathname}`, request);
    const answer = routes[pathname](await request.json(), request.headers);
    return answer instanceof Response ? answer : Response.json(answer);
  });
}

const filesOf = (page, server) => pageFiles(page, (source) => source.replaceAll(":3000", `:${server.port}`));

const experimentOf = (agent, fields = "") => `import { defineExperiment } from "niceeval";
import agent from "../agents/${agent}.ts";
export default defineExperiment({ agent, ${fields} });`;

test("Connect an agent", async () => {
  using model = startModel(() => text);
  const chunks = [
    { type: "text-start" },
    { type: "text-delta", delta: text },
    { type: "text-end" },
    { type: "finish" },
  ];
  using server = application(model, {
    "/chat": () => ({ text }),
    "/support": (_body, headers) =>
      headers.get("authorization") === `Bearer ${env.SUPPORT_TOKEN}` && { result: { answer: text } },
    "/api/chat": () => eventStream(sse(chunks.map((chunk) => ({ ...chunk, id: "a" })))),
  });
  const { exp } = project({ ...filesOf("guides/connect-an-agent.md", server), "agent.sh": `echo ${text}` });
  expect((await exp(["connect"], { env })).receipt).toMatchObject({ passed: 5, failed: 0, errored: 0 });
  expect((await exp(["connect/simple"])).receipt.passed).toBe(1);
  expect(model.requests[0].headers.authorization).toBe(`Bearer ${env.GATEWAY_KEY}`);
});

test("Write an adapter", async () => {
  using model = startModel(({ messages }) => `${messages.length} messages`);
  let stream;
  using server = application(model, {
    "/shop": ({ conversation }) => ({
      conversation: "c1",
      text: conversation ?? "new",
      tools: [{ id: "1", name: "lookup", input: {}, output: "shipped" }],
    }),
    "/stream": () =>
      eventStream(
        new ReadableStream({
          start(controller) {
            stream = controller;
            const call = { type: "tool_execution_start", toolCallId: "c", toolName: "refund" };
            stream.enqueue(sse([call, { type: "approval", callId: "c", tool: "refund" }]));
          },
        }),
      ),
    "/approve": ({ callId, approved }) => {
      stream.enqueue(
        sse([{ type: "tool_execution_end", toolCallId: callId, isError: !approved }, { type: "agent_end" }]),
      );
      stream.close();
      return {};
    },
  });
  const twice = `await t.send("One."); await t.send("Two.");`;
  const { exp, root } = project({
    ...filesOf("guides/write-an-adapter.md", server),
    "evals/shop.eval.ts": evalOf(
      `${twice} t.check(t.reply, m.equals("c1")); t.calledTool("lookup", { count: 2 }); t.notCalledTool("refund");`,
    ),
    "evals/direct.eval.ts": evalOf(`${twice} t.check(t.reply, m.equals("3 messages")); t.maxCost(0.01);`),
    "experiments/shop.ts": experimentOf("shop", 'evals: ["shop"]'),
    "experiments/direct.ts": experimentOf("direct", 'evals: ["direct"]'),
    "experiments/stream.ts": experimentOf("stream", 'evals: ["deny"]'),
  });
  symlinkSync(join(repository, "node_modules"), join(root, "node_modules"));
  const { events } = await exp(["--all"], { env });
  expect(events.slice(1)).toMatchObject([{ passed: 3, failed: 0, errored: 0 }]);
});

test("Usage and cost", async () => {
  using model = startModel(() => ({ text, usage: { inputTokens: 1e6, outputTokens: 1e6, cacheReadTokens: 1e6 } }));
  const { exp } = project({
    ...pageFiles("reference/usage-and-cost.md"),
    "agents/model.ts": `import { openAIChatAgent } from "niceeval/adapter";
export default openAIChatAgent({ baseUrl: "${model.baseUrl}" });`,
    "experiments/priced.ts": experimentOf("model", 'model: "house-model"'),
    "experiments/unpriced.ts": experimentOf("model", 'model: "other-model"'),
    "evals/cheap.eval.ts": evalOf(`await t.send("Hello."); t.maxCost(11); t.maxTokens(3e6);`),
  });
  expect((await exp(["priced"])).receipt).toMatchObject({ passed: 1, costUSD: 10.5 });
  const { receipt } = await exp(["unpriced"]);
  expect([receipt.errored, receipt.costUSD ?? "unknown"]).toEqual([1, "unknown"]);
});

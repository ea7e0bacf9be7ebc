import { describe, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../examples/scripted-model/server.ts";
import { fromLangChain, fromMastra, fromOpenAIAgents } from "../../src/api/adapter.ts";
import { repository } from "../support/project.ts";
import { callsOf, context, replyOf } from "./rig.ts";

const folder = join(repository, ".tools/frameworks");
const library = (name) => import(Bun.resolveSync(name, folder));
process.env.MASTRA_TELEMETRY_DISABLED = "1";

const usage = { inputTokens: 100, outputTokens: 10, cacheReadTokens: 900 };
const TOOLS = ["look", "boom", "refund"];

/** Looks, then calls a tool that throws and one that needs approval, and then answers. */
function script({ messages }) {
  const last = messages.at(-1);
  const calls = (...names) => names.map((name) => ({ name, input: { id: 7 } }));
  if (last.text === "Thanks.") return { usage, text: "Bye." };
  if (last.text === "Ramble.") return { usage, text: "And so", finish: "length" };
  if (last.role === "user") return { usage, text: "Looking.", toolCalls: calls("look") };
  return last.name === "look"
    ? { usage, text: "May I?", toolCalls: calls("boom", "refund") }
    : { usage, text: "Done." };
}

function execute(name) {
  if (name === "boom") throw new Error("Bang.");
  return `${name} ok`;
}

/** Each gives `send(text)` and `answer(approved)`, which return turns. */
const FRAMEWORKS = {
  async fromLangChain(model, schema, ctx) {
    const { createAgent, tool, humanInTheLoopMiddleware } = await library("langchain");
    const { ChatOpenAI } = await library("@langchain/openai");
    const { MemorySaver, Command } = await library("@langchain/langgraph");
    const agent = createAgent({
      model: new ChatOpenAI({ model: "gpt-4o", apiKey: "scripted", configuration: { baseURL: model.baseUrl } }),
      checkpointer: new MemorySaver(),
      middleware: [humanInTheLoopMiddleware({ interruptOn: { refund: true } })],
      tools: TOOLS.map((name) => tool(() => execute(name), { name, description: name, schema })),
    });
    const invoke = async (input) => fromLangChain(await agent.invoke(input, { configurable: { thread_id: "1" } }), ctx);
    return {
      send: (text) => invoke({ messages: text }),
      answer: (approved) => invoke(new Command({ resume: { decisions: [{ type: approved ? "approve" : "reject" }] } })),
    };
  },

  async fromOpenAIAgents(model, parameters, ctx) {
    const { Agent, OpenAIProvider, Runner, setTracingDisabled, tool } = await library("@openai/agents");
    setTracingDisabled(true);
    const runner = new Runner({
      modelProvider: new OpenAIProvider({ baseURL: model.baseUrl, apiKey: "scripted" }),
      tracingDisabled: true,
    });
    const tools = TOOLS.map((name) =>
      tool({ name, description: name, parameters, needsApproval: name === "refund", execute: () => execute(name) }),
    );
    const agent = new Agent({ name: "shop", model: "gpt-4o", tools });
    let last;
    async function send(input) {
      last = await runner.run(agent, input);
      return fromOpenAIAgents(last, ctx);
    }
    function answer(approved) {
      last.state[approved ? "approve" : "reject"](last.interruptions[0]);
      return send(last.state);
    }
    return { send, answer };
  },

  async fromMastra(model, inputSchema, ctx) {
    const { Agent } = await library("@mastra/core/agent");
    const { Mastra } = await library("@mastra/core");
    const { InMemoryStore } = await library("@mastra/core/storage");
    const { createTool } = await library("@mastra/core/tools");
    const { createOpenAICompatible } = await library("@ai-sdk/openai-compatible");
    const toolOf = (id) =>
      createTool({
        id,
        description: id,
        inputSchema,
        requireApproval: id === "refund",
        execute: async () => execute(id),
      });
    const shop = new Agent({
      id: "shop",
      name: "shop",
      instructions: "Help.",
      model: createOpenAICompatible({ name: "scripted", baseURL: model.baseUrl })("gpt-4o"),
      tools: Object.fromEntries(TOOLS.map((id) => [id, toolOf(id)])),
    });
    const agent = new Mastra({ agents: { shop }, storage: new InMemoryStore(), logger: false }).getAgent("shop");
    let last;
    async function convert(output) {
      last = await output;
      return fromMastra(last, ctx);
    }
    return {
      send: (text) => convert(agent.generate(text)),
      answer: (approved) =>
        convert(
          agent[approved ? "approveToolCallGenerate" : "declineToolCallGenerate"]({
            runId: last.runId,
            toolCallId: last.suspendPayload.toolCallId,
          }),
        ),
    };
  },
};

describe.skipIf(!existsSync(folder)).each(Object.keys(FRAMEWORKS))("%s, with the real library (frameworks)", (name) => {
  async function start(model) {
    const z = await library("zod");
    return FRAMEWORKS[name](model, z.object({ id: z.number() }), context());
  }

  test.each([true, false])(
    "reports each call and each token once, across an approval (approved: %p)",
    async (approved) => {
      using model = startModel(script);
      const { send, answer } = await start(model);
      const turns = [await send("Refund order 7."), await answer(approved), await send("Thanks.")];
      expect(turns.map((turn) => [turn.status, replyOf(turn)])).toEqual([
        ["waiting", "May I?"],
        ["completed", "Done."],
        ["completed", "Bye."],
      ]);
      expect(turns[0].events.at(-1)).toMatchObject({
        type: "input.requested",
        request: { action: "refund", input: { id: 7 } },
      });
      expect(callsOf(...turns)).toMatchObject([
        { name: "look", input: { id: 7 }, output: "look ok", status: "completed" },
        { name: "boom", status: "failed" },
        { name: "refund", status: approved ? "completed" : "rejected" },
      ]);
      const twice = { inputTokens: 200, outputTokens: 20, cacheReadTokens: 1800, requests: 2, model: "gpt-4o" };
      expect(turns.map((turn) => turn.usage)).toMatchObject([
        twice,
        { ...usage, requests: 1 },
        { ...usage, requests: 1 },
      ]);
    },
  );

  test("an answer that was cut off is not a whole one", async () => {
    using model = startModel(script);
    const { send } = await start(model);
    // The OpenAI Agents SDK throws by itself.
    expect(
      await send("Ramble.").then(
        ({ status }) => status,
        () => "failed",
      ),
    ).toBe("failed");
  });
});

test.skipIf(!existsSync(folder))(
  "fromLangChain reads a graph's own interrupt, and messages as JSON (frameworks)",
  async () => {
    const { StateGraph, MessagesAnnotation, MemorySaver, interrupt } = await library("@langchain/langgraph");
    const { AIMessage } = await library("@langchain/core/messages");
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("draft", () => ({ messages: [new AIMessage("A draft.")] }))
      .addNode("check", () => interrupt("Send it?"))
      .addEdge("__start__", "draft")
      .addEdge("draft", "check")
      .compile({ checkpointer: new MemorySaver() });
    const state = await graph.invoke({ messages: "Write." }, { configurable: { thread_id: "1" } });
    const turn = fromLangChain(state);
    expect(turn).toMatchObject({
      status: "waiting",
      events: [{ text: "A draft." }, { request: { prompt: "Send it?" } }],
    });
    expect(turn.usage).toBeUndefined();
    expect(fromLangChain(JSON.parse(JSON.stringify(state)))).toEqual(turn);
    expect(replyOf(fromLangChain(new AIMessage("Hi.")))).toBe("Hi.");
  },
);

test.each([fromLangChain, fromOpenAIAgents, fromMastra])("%p refuses a promise, and what is no result", (convert) => {
  expect(() => convert(Promise.resolve())).toThrow("was given a promise");
  expect(() => convert({ answer: 42 })).toThrow(convert.name);
});

import { expect, test } from "bun:test";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../examples/scripted-model/server.ts";
import { project, repository } from "../support/project.ts";
import { KEY } from "./rig.ts";

const bin = join(repository, ".tools/python-agents/bin");
const example = join(repository, "examples/python-agent");
const usage = { inputTokens: 1000, outputTokens: 100 };
/** gpt-5-mini costs $0.25 for a million tokens in, and $2 for a million out. */
const CALL_USD = 0.00045;

function shopModel({ messages }) {
  const [order_id] = /\d+/.exec(messages[0].text);
  const last = messages.at(-1);
  if (last.role === "user") return { usage, toolCalls: [{ name: "get_order", input: { order_id } }] };
  if (last.text.includes("delivered")) return { usage, toolCalls: [{ name: "refund", input: { order_id } }] };
  return { usage, text: `Order ${order_id}: ${last.text}` };
}

test.skipIf(!existsSync(bin)).each([
  ["LangGraph", join(example, "agent.py"), "chat-completions"],
  ["the OpenAI Agents SDK", join(import.meta.dir, "openai-agents.py"), "responses"],
])(
  "an unmodified agent on %s has its tools and cost checked, and runs again for free (python-agents)",
  async (_, program, protocol) => {
    using model = startModel(shopModel);
    const p = project();
    cpSync(example, p.root, { recursive: true });
    p.write({ "agent.py": readFileSync(program) });
    const env = {
      PATH: `${bin}:${process.env.PATH}`,
      OPENAI_BASE_URL: model.baseUrl,
      OPENAI_API_KEY: KEY,
      // The SDK would send its traces to OpenAI.
      OPENAI_AGENTS_DISABLE_TRACING: "1",
    };
    expect((await p.exp([], { env })).receipt).toMatchObject({ passed: 2, costUSD: expect.closeTo(5 * CALL_USD, 9) });
    expect(model.requests.map((request) => [request.protocol, request.headers.authorization])).toEqual(
      Array(5).fill([protocol, `Bearer ${KEY}`]),
    );
    expect((await p.exp([], { env })).receipt).toMatchObject({ passed: 2, costUSD: 0 });
    expect(model.requests).toHaveLength(5);
  },
  240_000,
);

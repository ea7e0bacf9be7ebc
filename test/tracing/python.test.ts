import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { evalOf, project, repository } from "../support/project.ts";
import { storedSpans } from "./stored.ts";

const command = join(repository, ".tools/python-agents/bin/python3");
const usage = { inputTokens: 100, outputTokens: 10 };

test.skipIf(!existsSync(command)).each(["OpenInference", "OpenLLMetry"])(
  "the spans of %s give each model call and tool call once (python-agents)",
  async (library) => {
    const toolCalls = [{ id: "call_1", name: "get_order", input: { order_id: "1042" } }];
    using model = startModel(inOrder({ usage, toolCalls }, { usage, text: "Delivered." }));
    const args = [
      join(import.meta.dir, "instrumented.py"),
      library,
      join(repository, "examples/python-agent/agent.py"),
    ];
    const p = project({
      "experiments/main.ts": `import { defineExperiment } from "niceeval";
import { commandAgent } from "niceeval/adapter";
export default defineExperiment({ agent: commandAgent(${JSON.stringify({ command, args, tracing: true })}) });`,
      "evals/a.eval.ts": evalOf('await t.send("Where is 1042?"); t.succeeded();'),
    });
    const { receipt } = await p.exp([], { env: { OPENAI_BASE_URL: model.baseUrl, OPENAI_API_KEY: "scripted" } });
    expect(receipt.passed).toBe(1);
    const [{ spans }] = storedSpans(p.root);
    const ofKind = (kind) => spans.filter(({ operation }) => operation === kind);
    expect(ofKind("chat")).toMatchObject(Array(2).fill({ model: "gpt-5-mini", ...usage }));
    expect(ofKind("execute_tool")).toMatchObject([
      { toolName: "get_order", ...(library === "OpenLLMetry" && { toolCallId: "call_1" }) },
    ]);
    expect(spans.filter(({ inputTokens }) => inputTokens !== undefined)).toHaveLength(2);
  },
  120_000,
);

// A project for the viewer to show: a scripted support agent of several strengths, and a coding agent in a sandbox.
import { evalOf } from "../support/project.ts";

const agent = `import { completeEvidenceCoverage, defineAgent } from "niceeval/adapter";

const dice = (...keys) => Number(Bun.hash(keys.join()) % 10_000n) / 10_000;
const hex = (bytes) => crypto.getRandomValues(new Uint8Array(bytes)).toHex();
const text = (key, stringValue) => ({ key, value: { stringValue } });

export default defineAgent({
  name: "support-desk",
  evidenceCoverage: completeEvidenceCoverage,
  tracing: true,
  async send(input, ctx) {
    const { skill, price, pace = 0 } = ctx.flags;
    const { orderId, tool, searches = 1 } = input.data;
    const luck = 0.7 * dice(orderId) + 0.3 * dice(orderId, ctx.model, process.env.DAY);
    const right = luck < skill + Number(process.env.DAY ?? 0) * 0.02;
    if (dice(orderId, ctx.model, "fault") < 0.012) throw new Error("The order service answered 502 Bad Gateway.");

    const [, traceId, turnId] = ctx.telemetry.headers.traceparent.split("-");
    const [events, spans, root] = [[], [], hex(8)];
    const now = () => String(BigInt(Math.round((performance.timeOrigin + performance.now()) * 1000)) * 1000n);
    async function span(name, ms, attributes, spanId = hex(8), parentSpanId = root, work = () => {}) {
      const startTimeUnixNano = now();
      if (pace && searches < 100) await Bun.sleep(ms * pace * (0.5 + dice(orderId, spans.length)));
      await work();
      spans.push({ traceId, spanId, parentSpanId, name, startTimeUnixNano, endTimeUnixNano: now(), attributes });
    }
    const chat = () =>
      span("chat " + ctx.model, 100, [text("gen_ai.operation.name", "chat"), text("gen_ai.request.model", ctx.model)]);
    async function call(name, input, output) {
      const callId = "call_" + events.length;
      await chat();
      events.push({ type: "action.called", callId, name, input });
      events.push({ type: "action.result", callId, output, status: "completed" });
      await span("execute_tool " + name, 30, [
        text("gen_ai.operation.name", "execute_tool"), text("gen_ai.tool.name", name), text("gen_ai.tool.call.id", callId),
      ]);
    }

    await span("invoke_agent support", 0, [text("gen_ai.operation.name", "invoke_agent")], root, turnId, async () => {
      events.push({ type: "thinking", text: "The customer names order " + orderId + ". I should look it up and check the policy before I act." });
      await call("lookup_order", { orderId }, { orderId, status: "delivered", total: 84.5, items: [{ sku: "KTL-200", name: "Steel kettle" }] });
      for (let page = 1; page <= searches; page++) {
        await call("search_policy", { query: tool, page }, "Orders can be changed or returned within 30 days of delivery.");
      }
      if (right || luck > skill + 0.1) await call(tool, { orderId: right ? orderId : orderId + 1 }, { ok: true });
      await chat();
    });
    const reply = right
      ? "That is done for order " + orderId + ". You will get a confirmation by email within the hour.\\n\\nIs there anything else I can help with?"
      : "I am sorry, but I could not confirm that this order qualifies. Please write to our support team.";
    events.push({ type: "message", role: "assistant", text: reply });

    await fetch(ctx.telemetry.endpoint, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] }),
    });
    const inputTokens = 1800 + Math.round(900 * dice(orderId, "tokens"));
    const usage = { inputTokens, outputTokens: 210, cacheReadTokens: 4096, model: ctx.model, costUSD: price * inputTokens / 2000 };
    return { status: "completed", events, usage };
  },
});`;

const topic = (tool, ask, first, count) => `import { defineEvals } from "niceeval";
import { includes } from "niceeval/expect";

const cases = ["in-window", "gift", "partial", "abroad", "no-receipt"];
const rows = Array.from({ length: ${count} }, (_, n) => ({ orderId: ${first} + n, kind: cases[n % cases.length] }));

export default defineEvals(rows, { id: (row) => \`\${row.kind}-\${row.orderId}\` }, ({ orderId, kind }) => ({
  description: \`${ask} (\${kind})\`,
  tags: orderId % 4 === 0 ? ["smoke", "${tool}"] : ["${tool}"],
  async test(t) {
    const turn = await t.send({ text: \`${ask}, please: it is order \${orderId}.\`, data: { orderId, tool: "${tool}" } });
    t.succeeded();
    t.toolOrder(["lookup_order", "search_policy"]);
    t.calledTool("${tool}", { input: { orderId }, count: 1 });
    t.check(t.reply, includes("confirmation"));
    turn.judge.autoevals.closedQA("Does the reply say what happens next?").label("next steps");
  },
}));`;

const coding = {
  "experiments/coding/fixer.ts": `import { defineExperiment, defineSandboxAgent } from "niceeval";
import { localSandbox } from "niceeval/sandbox";

const agent = defineSandboxAgent({
  name: "fixer",
  async send(_input, { sandbox }) {
    const command = "sed -i 's/item.price;/item.price * item.count;/' cart.js && echo 'Counts are multiplied in.' > NOTES.md";
    await sandbox.runShell(command);
    return { status: "completed", events: [
      { type: "skill.loaded", skill: "small-fixes" },
      { type: "action.called", callId: "1", name: "Bash", tool: "shell", input: { command } },
      { type: "action.result", callId: "1", output: "", status: "completed" },
      { type: "message", role: "assistant", text: "The total now counts each item." },
    ] };
  },
});
export default defineExperiment({ agent, evals: ["cart"], sandbox: localSandbox({ isolation: "none" }) });`,
  "evals/cart/PROMPT.md": "The cart's total ignores how many of each item there are. Fix it, and add a test.\n",
  "evals/cart/cart.js":
    "export function total(items) {\n  let sum = 0;\n  for (const item of items) sum += item.price;\n  return sum;\n}\n",
  "evals/cart/eval.ts": evalOf(`  await t.sandbox.uploadFile("./cart.js", "cart.js");
  await t.send("Fix the cart's total, and add a test.");
  console.log("checking the workspace");
  t.sandbox.fileChanged("cart.js");
  t.sandbox.fileChanged("cart.test.js");`),
};

/** `size` evals in each of three topics. `pace` slows the agent down, so that its traces look like real ones. */
export function supportDesk({ size, searches, pace = 0, judgeUrl }) {
  return {
    "niceeval.config.ts": `import { defineConfig } from "niceeval";
export default defineConfig({ maxConcurrency: 128, judge: { model: "judge-small", baseUrl: "${judgeUrl}", maxConcurrency: 64 } });`,
    "agents/support.ts": agent,
    "experiments/models.ts": `import { defineExperiment } from "niceeval";
import agent from "../agents/support.ts";

const of = (model, skill, price, pace) => defineExperiment({
  agent, model, flags: { skill, price, pace: pace * ${pace} }, evals: ["refunds", "shipping", "orders", "long"],
});
export default {
  large: of("large", 0.76, 0.031, 3),
  medium: of("medium", 0.68, 0.011, 2),
  legacy: of("legacy", 0.56, 0.022, 2.5),
  small: of("small", 0.5, 0.0024, 1),
};`,
    "evals/refunds.eval.ts": topic("refund", "Refund my kettle", 1000, size),
    "evals/shipping.eval.ts": topic("change_address", "Send it to my office", 2000, size),
    "evals/orders.eval.ts": topic("cancel_order", "Cancel my order", 3000, size),
    "evals/long.eval.ts":
      evalOf(`  await t.send({ text: "请查一下所有的退货政策。", data: { orderId: 7, tool: "refund", searches: ${searches} } });
  t.succeeded();`),
    "evals/unrun.eval.ts": evalOf(
      `  await t.send("Hello");\n  t.succeeded();`,
      'description: "Greets", tags: ["new"],',
    ),
    ...coding,
  };
}

/** A judge that says yes to a reply that promises a confirmation. */
export function startJudge() {
  return Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const answer = (await request.text()).includes("confirmation by email")
        ? { reason: "It promises a confirmation by email within the hour.", choice: "yes" }
        : { reason: "It sends the customer elsewhere without saying what will happen to the order.", choice: "no" };
      return Response.json({
        choices: [{ finish_reason: "stop", message: { role: "assistant", content: JSON.stringify(answer) } }],
        usage: { prompt_tokens: 420, completion_tokens: 38 },
      });
    },
  });
}

// A project whose attempts are long, large or rich in some way that makes them hard to read.
import { evalOf } from "../support/project.ts";

const MARKDOWN = `## Your refund

It is **approved**, under [our policy](https://example.com/policy). [Click](javascript:alert(1)) ![](https://example.com/x.png)

| Item | Refund |
| --- | --: |
| Kettle | $39 |

1. Pack it
2. Print the \`label\`

<script>alert(1)</script>`;

const DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

export const readingRoom = {
  "experiments/desk.ts": `import { defineAgent, defineExperiment } from "niceeval";
const say = (text) => ({ type: "message", role: "assistant", text });
const called = (name) => ({ type: "action.called", callId: "1", name, input: { orderId: 7 } });
const result = (output) => ({ type: "action.result", callId: "1", output, status: "completed" });
function turn({ text, responses }, model) {
  if (responses) return [result("\\x1b[31mFAIL\\x1b[0m then \\x1b[1;32mok\\x1b[0m"), say(${JSON.stringify(MARKDOWN)})];
  if (text === "huge") return [called("read"), result("x".repeat(1e6) + " needle " + "y".repeat(1e6)), say("Read.")];
  if (text === "question 0") return [called("lookup"), result("found"), say("answer 0")];
  return [say(text.startsWith("question") ? text.replace("question", "answer") : model + " on " + text)];
}
const agent = defineAgent({ name: "desk", send: (input, { model }) => input.text === "refund"
  ? { status: "waiting", events: [called("refund"), { type: "input.requested", request: { id: "1", action: "refund", options: [{ id: "approve" }] } }] }
  : { status: "completed", events: turn(input, model), usage: { inputTokens: 900, outputTokens: 40, costUSD: model.length / 1000 } } });
const of = (model) => defineExperiment({ agent, model, evals: ["ticket", "long", "huge", "rich", "bare"] });
export default { first: of("first"), second: of("second") };`,
  "evals/ticket.eval.ts": `import { defineEvals } from "niceeval";
const topics = ["billing", "delivery", "returns"];
export default defineEvals([...Array(80).keys()], { id: (n) => String(n).padStart(2, "0") }, (n) => ({
  async test(t) {
    await t.send("Ticket " + n);
    t.messageIncludes(n % 7 === 3 ? "second" : "Ticket");
    t.metric("words", n, { better: "lower" });
    t.classify("topic", topics[n % 11 === 0 ? 0 : n % 3], topics[n % 3]);
  },
}));`,
  "evals/long.eval.ts": evalOf('for (let n = 0; n < 300; n++) await t.send("question " + n);\nt.succeeded();'),
  "evals/huge.eval.ts": evalOf('await t.send("huge");\nt.succeeded();'),
  "evals/bare.eval.ts": evalOf('await t.send("hi");\nt.succeeded();'),
  "evals/dot.png": Uint8Array.fromBase64(DOT),
  "evals/rich.eval.ts": evalOf(`await t.sendFile("./dot.png", "What is this?");
await t.send("refund");
t.requireInputRequest({ action: "refund" });
await t.respond("approve");
t.succeeded();`),
  "experiments/coding.ts": `import { defineExperiment, defineSandboxAgent } from "niceeval";
import { localSandbox } from "niceeval/sandbox";
const agent = defineSandboxAgent({ name: "tidy", async send(_, { sandbox }) {
  await sandbox.runShell("chmod +x run.sh; printf 'one\\\\r\\\\n' > lines.txt; mv old.txt new.txt");
  return { status: "completed", events: [] };
} });
export default defineExperiment({ agent, evals: ["tidy"], sandbox: localSandbox({ isolation: "none" }) });`,
  "evals/tidy.eval.ts":
    evalOf(`await t.sandbox.runShell("echo true > run.sh; echo one > lines.txt; echo kept > old.txt");
await t.send("Tidy up.");
t.succeeded();`),
};

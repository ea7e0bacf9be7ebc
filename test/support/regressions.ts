import { project } from "./project.ts";

/** An application in a file of its own, which throws on the inputs below `throwsBelow` and gets those below `wrongBelow` wrong. */
export const application = ({ throwsBelow = 0, wrongBelow = 0 } = {}) => ({
  "src/app.ts": `export const GREETING = "Hello";
export function answer(n) {
  if (n < ${throwsBelow}) throw new TypeError("undefined is not an object");
  return n < ${wrongBelow} ? "Go away" : GREETING + " " + n;
}`,
});

/** 202 evals of that application. The first 20 import a constant from its file. */
export function applicationSuite(changes) {
  const evals = (from, to, imports) => `import { defineEvals } from "niceeval";
${imports}
export default defineEvals(Array.from({ length: ${to - from} }, (_, n) => n + ${from}), { id: String }, (n) => ({
  async test(t) { await t.send(String(n)); t.messageIncludes(GREETING); },
}));`;
  return project({
    ...application(changes),
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
import { answer } from "../src/app.ts";
const usage = { inputTokens: 1, outputTokens: 1, costUSD: 0.001 };
const send = ({ text }) => ({ status: "completed", usage, events: [{ type: "message", role: "assistant", text: answer(Number(text)) }] });
export default defineExperiment({ agent: defineAgent({ name: "app", send }) });`,
    "evals/coupled.eval.ts": evals(0, 20, 'import { GREETING } from "../src/app.ts";'),
    "evals/plain.eval.ts": evals(20, 202, 'const GREETING = "Hello";'),
  });
}

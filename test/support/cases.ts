import { beforeAll, expect, test } from "bun:test";
import { evalOf, project } from "./project.ts";

/** An agent whose turn is whatever the test sends as `data`, and otherwise an echo. */
export const puppet = (fields = "") => ({
  "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
import { completeEvidenceCoverage } from "niceeval/adapter";
const say = (text) => ({ status: "completed", events: [{ type: "message", role: "assistant", text }] });
export default defineExperiment({ model: "m", flags: { tone: "dry" }, agent: defineAgent({ name: "puppet", ${fields}
  async send(input, ctx) {
    if (typeof input.data === "function") return input.data(input, ctx, say);
    return { ...say(input.responses ? JSON.stringify(input.responses) : input.text), ...(input.responses ? ctx.session.take() : input.data) };
  } }) });`,
});

/**
 * Declares a test for each `name: [body, verdict, check?]`, all from one run of the binary. `check` is text that the
 * diagnosis must hold, or a function of it.
 */
export function cases(files, table, args = []) {
  const names = Object.keys(table);
  let app;
  let attempts;
  beforeAll(async () => {
    const source = (body) => (body.includes("export default") ? body : evalOf(body));
    app = project({
      ...files,
      ...Object.fromEntries(names.map((name, n) => [`evals/${n}.eval.ts`, source(table[name][0])])),
    });
    await app.exp(args);
    attempts = await app.attempts();
  });
  for (const [n, name] of names.entries()) {
    const [, verdict, check] = table[name];
    test(name, async () => {
      const wrong = attempts[n].verdict !== verdict;
      const diagnosis = check || wrong ? (await app.json(["show", attempts[n].locator])).data : undefined;
      expect(attempts[n].verdict, diagnosis?.fixPrompt).toBe(verdict);
      if (typeof check === "function") await check(diagnosis, app);
      else if (check)
        expect(JSON.stringify([diagnosis.assertions, diagnosis.error, diagnosis.diagnostics])).toContain(
          JSON.stringify(check).slice(1, -1),
        );
    });
  }
}

import { expect, test } from "bun:test";
import { evalOf, project } from "../support/project.ts";

const experiment = (
  fields = "",
) => `import { defineAgent, defineExperiment } from "niceeval"; import { loadText } from "niceeval/loaders";
export default defineExperiment({ model: "m", ${fields}
  agent: defineAgent({ name: "a", version: "1", send: () => ({ status: "completed", events: [], usage: { inputTokens: 1e6, outputTokens: 0 } }) }) });`;
const plain = evalOf('await t.send("a"); t.succeeded();');

test("a new price reruns the evals that assert on cost, and no others", async () => {
  const priced = (usd) => ({
    "niceeval.config.ts": `export default { pricing: { m: { inputPerMTok: ${usd}, outputPerMTok: 0 } } };`,
  });
  const app = project({
    ...priced(1),
    "experiments/local.ts": experiment(),
    "evals/plain.eval.ts": plain,
    "evals/cheap.eval.ts": evalOf('await t.send("a"); t.maxCost(2);'),
  });
  await app.exp();
  expect((await app.exp()).receipt).toMatchObject({ passed: 2, reused: 2 });
  app.write(priced(3));
  expect((await app.exp()).receipt).toMatchObject({ passed: 1, failed: 1, reused: 1 });
});

test("a file that the experiment's setup loaded counts for its attempts", async () => {
  const app = project({
    "seed.sql": "1",
    "experiments/local.ts": experiment('async setup() { await Bun.sleep(1); await loadText("seed.sql"); },'),
    "evals/plain.eval.ts": plain,
  });
  await app.exp();
  expect((await app.exp()).receipt.reused).toBe(1);
  app.write({ "seed.sql": "2" });
  expect((await app.exp(["--dry"])).events[1]).toMatchObject({ action: "run", reason: "file seed.sql changed" });
});

test("a file that is saved just after it was imported does not take the credit for that result", async () => {
  const save = `await Bun.sleep(50); await Bun.write("lib/wanted.ts", "export default 2;");`;
  const app = project({
    "experiments/local.ts": experiment(),
    "lib/wanted.ts": "export default 1;",
    "evals/a.eval.ts": `import wanted from "../lib/wanted.ts"; if (wanted === 1) { ${save} }${evalOf("t.check(1, m.equals(wanted));")}`,
  });
  expect([(await app.exp()).code, (await app.exp()).code]).toEqual([0, 1]);
});

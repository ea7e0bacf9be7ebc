import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { splitVariant, variantSuffix } from "../../src/model/variant.ts";
import { didYouMean } from "../../src/text/nearest.ts";
import { echo, evalOf, project } from "../support/project.ts";

const ok = 'await t.send("x"); t.succeeded();';
const idsOf = ({ events }) => events.flatMap(({ event, evalId }) => (event === "plan" ? evalId : []));

test("variants run under ids of their own, which can be typed again, and never stand in for their experiment", async () => {
  const app = project({
    ...echo,
    "experiments/local.ts": echo["experiments/local.ts"].replace(
      "{ agent }",
      '{ agent, model: "m", flags: { prompt: "1", kept: 1 } }',
    ),
    "evals/a.eval.ts": evalOf(`${ok} t.log(JSON.stringify([t.model, t.reasoningEffort, t.flags]));`),
  });
  const flags = ["--flag", "prompt=2", "--flag", "depth=3", "--flag", "note=brief, please"];
  const { receipt } = await app.exp(["--model", "a/b,c", "--reasoning-effort", "high", ...flags]);
  expect(receipt).toMatchObject({ passed: 2, exitCode: 0 });
  const id = "local@model=a/b@reasoning-effort=high@depth=3@note=brief%2C%20please@prompt=2";
  const { data } = await app.json(["show", "--exp", "local@"]);
  expect(data.experiments.map(({ experimentId }) => experimentId).sort()).toEqual([id, id.replace("a/b", "c")]);
  expect((await app.run(["show", "--exp", "local"])).code).toBe(2);

  expect((await app.exp([id])).receipt.passed).toBe(1);
  const { stdout } = await app.run(["show", (await app.attempts()).a.locator, "--execution"]);
  expect(stdout.replace(/\s+/g, " ")).toContain(
    '["a/b","high",{"prompt":"2","kept":1,"depth":3,"note":"brief, please"}]',
  );
});

test("a variant's id gives back its settings, and holds nothing that splits a list", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a@=,/% \n.é") });
  const name = fc.oneof(fc.constantFrom("model", "reasoning-effort", "flag.a"), text.filter(Boolean));
  const variants = fc.record(
    { model: text, flags: fc.dictionary(name, text, { noNullPrototype: true }) },
    { noNullPrototype: true },
  );
  fc.assert(
    fc.property(variants, (variant) => {
      const id = `group/local${variantSuffix(variant)}`;
      expect([splitVariant(id), /[,\s]/.test(id)]).toEqual([{ base: "group/local", variant }, false]);
    }),
    { seed: 1 },
  );
});

test("--exclude-tag leaves evals out, and beats --tag", async () => {
  const tagged = (...tags) => evalOf(ok, `tags: ${JSON.stringify(tags)},`);
  const app = project({
    ...echo,
    "evals/a.eval.ts": tagged("smoke"),
    "evals/b.eval.ts": tagged("smoke", "slow"),
    "evals/c.eval.ts": tagged(),
  });
  expect(idsOf(await app.exp(["--dry", "--exclude-tag", "slow"]))).toEqual(["a", "c"]);
  expect(idsOf(await app.exp(["--dry", "--exclude-tag", "slow", "--tag", "smoke"]))).toEqual(["a"]);
});

test("an eval's attempts beat the experiment's, and the flag beats both", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": evalOf(ok, "attempts: 3,"), "evals/b.eval.ts": evalOf(ok) });
  const { events, receipt } = await app.exp();
  expect([events[0].total, receipt.passed, receipt.notRecorded, receipt.exitCode]).toEqual([4, 4, 0, 0]);
  expect((await app.exp(["--attempts", "1"])).receipt).toMatchObject({ passed: 2, notRecorded: 0 });
});

test("an expected miss fails no run", async () => {
  const misses = evalOf(
    'await t.send("x"); t.messageIncludes("y");',
    'expectFail: "not built yet", metadata: { team: "billing" },',
  );
  const app = project({ ...echo, "evals/a.eval.ts": misses, "evals/b.eval.ts": evalOf(ok) });
  expect((await app.exp()).receipt).toMatchObject({ passed: 1, failed: 1, exitCode: 0 });
});

test.each([
  [["--flag", "prompt"], "--flag takes NAME=VALUE"],
  [["--flag", "apiKey=a8f3k2m9x7q1z5w4"], "looks like a secret"],
  [["--model", ","], "--model takes a name"],
  [["--seed", "1"], "--seed needs --sample"],
  [["--rerun=some"], '--rerun takes "all" or nothing'],
  [["--offline", "--rerun", "all"], "cannot be used together"],
  [["--offline"], "gateway: { reuse: true }"],
])("exp %p is refused", async (args, message) => {
  const { code, stderr } = await project({ ...echo, "evals/a.eval.ts": evalOf(ok) }).run(["exp", ...args]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test.each([
  ["sandbox", "Expected one of: name, tags, timeoutMs, maxConcurrency."],
  ["tgas", 'Did you mean "tags"?'],
  ["timeout", 'Did you mean "timeoutMs"?'],
  ["concurrency", 'Did you mean "maxConcurrency"?'],
  ["a", "Expected one of: name, tags, timeoutMs, maxConcurrency."],
])("for the key %s, the advice is: %s", (word, advice) => {
  expect(didYouMean(word, ["name", "tags", "timeoutMs", "maxConcurrency"])).toBe(advice);
});

// Agents that are broken in ways which leave no failed assertion behind, tried against the gates.
import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { echo, evalOf, project, repository, summaryOf } from "../support/project.ts";
import { application, applicationSuite } from "../support/regressions.ts";
import { experimentOf, steer, suite } from "../support/results.ts";

const GATES = ["--fail-on-regression", "--max-drop", "0.05", "--fail-on-broken"];
const THIRTY = "abcdefghijklmnopqrstuvwxyz0123";

async function gated(app, ...sides) {
  const { code, stdout } = await app.run(["compare", ...(sides.length > 0 ? sides : ["local"]), ...GATES, "--json"]);
  const { data } = JSON.parse(stdout);
  return { code, ...data, outcomes: data.gates.map(({ outcome }) => outcome) };
}

const textOf = async (app, ...args) => (await app.run(args)).stdout.replace(/\s+/g, " ");

test.each([
  ["throws on 32 of 202 inputs", { throwsBelow: 32 }, 32],
  ["fails the 20 evals that import from its edited file", { wrongBelow: 20 }, 20],
])("an application that %s fails every gate", async (_, changes, count) => {
  const app = applicationSuite();
  await app.exp();
  app.write(application(changes));
  await app.exp();
  const { code, pairs, broken, outcomes } = await gated(app);
  expect([code, pairs, broken.length, outcomes]).toEqual([1, 202, count, ["failed", "failed", "failed"]]);
});

test("evals still pair when their dataset gains a column, and what an edit gains is never better", async () => {
  const app = suite("abcdefghij");
  await app.exp([], steer({ FAIL: "abcdefgh" }));
  app.write({ "rows.json": JSON.stringify([..."abcdefghi"].map((id) => ({ id, note: "" }))) });
  await app.exp();
  expect(await gated(app)).toMatchObject({ code: 0, pairs: 9, conclusion: "inconclusive", undoneByEdits: true });
  expect(await textOf(app, "compare", "local")).toContain(
    "not graded alike. 9 evals were edited: q/a, q/b, q/c and 6 more. 1 eval was removed: q/j.",
  );
});

const sandboxed = (command) => `import { defineExperiment, defineSandboxAgent } from "niceeval";
import { localSandbox } from "niceeval/sandbox";
const agent = defineSandboxAgent({
  name: "coder",
  async send({ text }, { sandbox }) {
    await sandbox.runShell(${command});
    return { status: "completed", events: [] };
  },
});
export default defineExperiment({ agent, maxConcurrency: 8, sandbox: localSandbox({ isolation: "none" }) });`;

const tasks = (count, body, fields = "") => `import { defineEvals } from "niceeval";
import { commandSucceeded } from "niceeval/expect";
export default defineEvals([...Array(${count}).keys()], { id: String }, (n) => ({ ${fields} async test(t) { ${body} } }));`;

test("evals still pair when a file that they upload is edited", async () => {
  const app = project({
    "AGENTS.md": "Be brief.",
    "experiments/local.ts": sandboxed('"true"'),
    "evals/task.eval.ts": tasks(
      2,
      'await t.sandbox.uploadFile("AGENTS.md", "AGENTS.md"); await t.send("go"); t.succeeded();',
    ),
  });
  await app.exp();
  app.write({ "AGENTS.md": "Be thorough." });
  await app.exp();
  expect(await gated(app)).toMatchObject({ code: 0, pairs: 2, edited: ["task/0", "task/1"] });
});

test("a coding agent whose answers loop in the tests has missed them", async () => {
  const app = project({
    "experiments/local.ts": sandboxed('`echo "${Number(text) < 2 ? "true" : "sleep 600"}" > answer.sh`'),
    "evals/task.eval.ts": tasks(
      8,
      'await t.send(String(n)); t.check(await t.sandbox.runShell("sh answer.sh"), commandSucceeded());',
      "timeoutMs: n < 2 ? 60_000 : 5000,",
    ),
  });
  await app.exp();
  expect(await summaryOf(app)).toMatchObject({ passed: 2, errored: 6, passRate: { value: 0.25, atMost: 0.25 } });
});

test("a kinder judge is named and is never better, and the commands given grade both sides alike", async () => {
  using judge = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const choice = (await request.json()).model === "kind" ? "yes" : "no";
      const message = { role: "assistant", content: JSON.stringify({ reason: "Because.", choice }) };
      return Response.json({
        choices: [{ finish_reason: "stop", message }],
        usage: { prompt_tokens: 1, completion_tokens: 1 },
      });
    },
  });
  const config = (model) => ({
    "niceeval.config.ts": `import { defineConfig } from "niceeval";
export default defineConfig({ judge: { model: "${model}", baseUrl: "${judge.url}" } });`,
  });
  const app = project({
    ...echo,
    ...config("harsh"),
    "evals/q.eval.ts": tasks(8, '(await t.send(String(n))).judge.autoevals.closedQA("Is it good?").gate();'),
  });
  await app.exp();
  app.write(config("kind"));
  await app.exp();
  expect(await gated(app)).toMatchObject({ delta: 1, conclusion: "inconclusive", undoneByEdits: true });
  expect(await textOf(app, "compare", "local")).toMatch(/The judge changed, from .*model harsh to .*model kind\./);

  const [replay, again] = (await app.run(["compare", "local"])).stdout.match(/(?<=^ {2}niceeval ).*/gm);
  await app.run(replay.split(" "));
  expect((await app.json(again.split(" "))).data).toMatchObject({ pairs: 8, delta: 0, rejudged: null });
});

test("sends that are rate-limited for good are unknown: not a pass, not cheaper, and no gate is decided", async () => {
  const app = suite(THIRTY);
  await app.exp();
  const { code } = await app.exp([], steer({ OUTAGE: THIRTY.slice(5) }));
  const { passRate, unknown, meanCostUSD } = await summaryOf(app);
  expect([code, passRate.value, passRate.atMost, unknown, meanCostUSD]).toEqual([1, 5 / 30, 1, 25, 0.01]);
  expect(await textOf(app, "show")).toContain("16.7%, at most 100%");
  expect(await gated(app)).toMatchObject({
    code: 2,
    conclusion: "inconclusive",
    outcomes: ["undecided", "undecided", "undecided"],
  });
  expect((await app.run(["compare", "local", "--max-drop", "cost=10%"])).code).toBe(2);
  expect(await textOf(app, "compare", "local")).toContain("cost per attempt $0.0100 $0.0100 0%");
});

test("a candidate cannot hide a break by lowering its passRate", async () => {
  const app = suite("ab", { "experiments/lax.ts": experimentOf("passRate: 0") });
  await app.exp(["--all"], steer({ FAIL: "a" }));
  await app.exp(["local"]);
  expect((await gated(app, "local", "lax")).broken).toEqual(["q/a"]);
});

test("what is unknown in the baseline, or within maxErrorRate, is named and left out", async () => {
  const app = suite("abcdefghij", { "experiments/lax.ts": experimentOf("maxErrorRate: 0.1") });
  const run = async (id, OUTAGE) => (await app.exp([id], steer({ OUTAGE }))).receipt.runIds[0];
  const [whole, two, three] = [await run("local", ""), await run("local", "ij"), await run("local", "hij")];
  expect(await gated(app, two, whole)).toMatchObject({ code: 0, pairs: 8, leftOut: { errored: ["q/i", "q/j"] } });
  expect((await gated(app, three, whole)).code).toBe(2);
  expect(await gated(app, whole, await run("lax", "j"))).toMatchObject({ code: 0, leftOut: { errored: ["q/j"] } });
  expect((await gated(app, whole, await run("lax", "ij"))).code).toBe(2);
});

test.each([
  ["skips before it sends", 't.skip("later");'],
  ["skips after it sends", 'await t.send("hi"); t.skip("later");'],
  ["loses its only gate", 'await t.send("hi"); t.messageIncludes("bye").soft();'],
  ["no longer loads", "}}}"],
])("an eval that %s in the candidate alone may have broken", async (_, body) => {
  const app = suite("abcdefghij", { "evals/one.eval.ts": evalOf('await t.send("hi"); t.succeeded();') });
  await app.exp();
  app.write({ "evals/one.eval.ts": evalOf(body) });
  await app.exp();
  expect(await gated(app)).toMatchObject({ code: 2, pairs: 11, unknown: [{ evalId: "one", mayBeBroken: true }] });
});

test("the rows of a file that did not load are unknown, also in a store that never saw them", async () => {
  const rows = { "evals/rows.eval.ts": tasks(2, 'await t.send("hi"); t.succeeded();') };
  const main = suite(THIRTY, rows);
  await main.exp();
  await main.run(["export", "--run", "latest", "--out", "main.jsonl"]);
  const branch = suite(THIRTY, {
    "main.jsonl": main.read("main.jsonl"),
    "evals/rows.eval.ts": "throw new Error('half edited');",
    "experiments/lax.ts": experimentOf("maxErrorRate: 0.5"),
  });
  await branch.exp(["local"]);
  const { code, unknown } = await gated(branch, "main.jsonl", "local");
  expect([code, unknown.map(({ evalId }) => evalId)]).toEqual([2, ["rows/0", "rows/1"]]);
  expect((await branch.exp(["lax"])).code).toBe(1);
});

test("a member that took 3 of 30 evals upsets no other's rank, and takes none itself", async () => {
  const member = (fields) => experimentOf(fields, "../../agents");
  const app = suite(THIRTY, {
    "experiments/models/good.ts": member('flags: { weak: "ab" }'),
    "experiments/models/bad.ts": member(`flags: { weak: "${THIRTY.slice(8)}" }`),
    "experiments/models/few.ts": member('evals: ["q/a", "q/b", "q/c"]'),
  });
  await app.exp(["models"]);
  const { common, experiments } = (await app.json(["compare", "models"])).data;
  expect([common, ...experiments.map(({ experimentId, partial }) => [experimentId, partial])]).toEqual([
    30,
    ["models/good", null],
    ["models/bad", null],
    ["models/few", { took: 3, of: 30 }],
  ]);
  expect(await textOf(app, "compare", "models")).toContain("models/few (took 3 of 30 evals)");
});

test("an eval in which nothing can miss fails no run, has no tick, and is shown by its score", async () => {
  const app = project({
    ...echo,
    "evals/bare.eval.ts": evalOf('await t.send("hi"); t.check(t.reply, m.similarity("xyz")).soft().label("close");'),
    "evals/soft.eval.ts": evalOf('await t.send("hi"); t.check(t.reply, m.includes("bye")).atLeast(1);'),
  });
  const { code, stdout } = await app.run(["exp"]);
  expect(await summaryOf(app)).toMatchObject({ held: true, passRate: null, unrated: 2, softMisses: 1 });
  expect([code, stdout.replace(/\s+/g, " ")]).toEqual([0, expect.stringContaining("1 soft miss")]);
  const shown = await textOf(app, "show");
  expect(shown).toMatch(/○ bare .*close 0 /);
  expect(shown).not.toMatch(/✓|100%/);
});

test("a stored summary that was made by other rules is counted again", async () => {
  const app = suite("abcd");
  await app.exp([], steer({ ERROR: "ab" }));
  {
    using store = new Database(join(app.root, ".niceeval/results.db"));
    store.run("UPDATE runs SET summary = json_set(json_remove(summary, '$.rules'), '$.passRate.value', 1)");
  }
  await app.run(["view", "--out", "page.html"]);
  const [, chunk] = /<script type="application\/gzip">([^<]*)/.exec(app.read("page.html"));
  const documents = Buffer.from(Bun.gunzipSync(Uint8Array.fromBase64(chunk))).toString();
  expect(new Set(documents.match(/(?<="passRate":\{"value":)[\d.]+/g))).toEqual(new Set(["0.5"]));
});

test("a retry is marked and decides the exit code, and rates and comparisons keep the first result", async () => {
  const app = suite("abcdefgh");
  await app.exp([], steer({ ERROR: "abcdefg" }));
  const { code, stdout } = await app.run(["exp", "--rerun"]);
  expect([code, stdout]).toEqual([0, expect.stringContaining("a retry of @")]);
  expect(await summaryOf(app)).toMatchObject({ passed: 8, retried: 7, unverified: 1, passRate: { value: 1 / 8 } });
  expect(await textOf(app, "show")).toMatch(/q\/a \S+ .*?retry \(first errored\).*q\/h .*carried.*unverified/);
  expect((await app.json(["show", "--stats"])).data.experiments[0].passRate.value).toBe(1 / 8);
  expect(await gated(app)).toMatchObject({ delta: 0, conclusion: "inconclusive", fixed: [] });
});

test("a run of the first store format is counted by today's rules", async () => {
  const old = readFileSync(join(repository, "test/fixtures/format-1/results.jsonl"));
  const app = project({ ...echo, "old.jsonl": old });
  await app.run(["import", "old.jsonl"]);
  const { attempts, experiments } = (await app.json(["show"])).data;
  const outcomes = Object.fromEntries(attempts.map(({ evalId, outcome }) => [evalId, outcome]));
  expect(outcomes).toEqual({ errors: "miss", fails: "miss", passes: "pass", skips: "skipped" });
  expect(experiments[0].summary.passRate).toMatchObject({ value: 1 / 3, atMost: 1 / 3 });
});

import { beforeAll, describe, expect, test } from "bun:test";
import { project } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";

const LETTERS = "abcdefghij";
const ids = (letters) => [...letters].map((letter) => `q/${letter}`);

describe("two runs", () => {
  const app = suite(LETTERS);
  const runs = {};
  const compared = async (...args) => (await app.json(["compare", ...args])).data;
  const code = async (...args) => (await app.run(["compare", ...args])).code;

  beforeAll(async () => {
    const steering = {
      good: {},
      oneBroken: { FAIL: "j" },
      erring: { OUTAGE: "abcdef" },
      blind: { OUTAGE: "a" },
      throwing: { ERROR: "a" },
      mixed: { FAIL: "abcdef" },
      dodging: { OUTAGE: "ghij" },
      bad: { FAIL: "abcdefg" },
    };
    for (const [name, letters] of Object.entries(steering))
      runs[name] = (await app.exp([], steer(letters))).receipt.runIds[0];
  });

  test("a real fall is worse, and names what broke", async () => {
    const document = await app.json(["compare", runs.good, runs.bad]);
    expect(document).toMatchObject({
      format: "niceeval.show",
      view: "compare",
      data: { pairs: 10, delta: -0.7, pValue: 2 / 128, conclusion: "worse", broken: ids("abcdefg"), fixed: [] },
    });
    const { stdout } = await app.run(["compare", runs.good, runs.bad]);
    expect(stdout).toContain("Worse: the pass rate fell by 70 percentage points over 10 paired evals");
    expect(stdout).toContain(document.data.moved[0].candidate.locator);
    expect(await compared(runs.bad, runs.good)).toMatchObject({ conclusion: "better", fixed: ids("abcdefg") });
  });

  test("a small change is inconclusive, with what could have been shown", async () => {
    expect(await compared(runs.good, runs.oneBroken)).toMatchObject({ conclusion: "inconclusive", detectable: 0.6 });
  });

  test("unknown slots cannot make a candidate better", async () => {
    expect(await compared(runs.mixed, runs.dodging)).toMatchObject({
      pairs: 10,
      delta: 0.2,
      atMost: { delta: 0.6, pValue: 2 / 64 },
      conclusion: "inconclusive",
      undoneByErrors: true,
      unknown: ids("ghij").map((evalId) => ({ evalId, mayBeBroken: true })),
    });
  });

  test.each([
    ["bad", ["--fail-on-regression"], 1],
    ["oneBroken", ["--fail-on-regression"], 0],
    ["oneBroken", ["--max-drop", "0.02"], 1],
    ["oneBroken", ["--max-drop", "0.1"], 0],
    ["oneBroken", ["--max-drop", "2"], 2],
    ["oneBroken", ["--fail-on-broken"], 1],
    ["oneBroken", ["--fail-on-broken=smoke"], 0],
    ["bad", ["--fail-on-broken=smoke"], 1],
    ["bad", ["--fail-on-broken=smok"], 2],
    ["bad", [], 0],
    ["erring", ["--fail-on-regression"], 2],
    ["erring", ["--max-drop", "0.5"], 2],
    ["erring", ["--fail-on-broken"], 2],
    ["blind", ["--fail-on-regression", "--max-drop", "0.1"], 0],
    ["blind", ["--fail-on-broken"], 2],
    ["throwing", ["--fail-on-broken"], 1],
    ["blind", ["--fail-on-broken=smoke"], 2],
    ["good", ["--fail-on-regression"], 2],
  ])("good against %s with %j exits %d", async (candidate, flags, expected) => {
    expect(await code(...flags, runs.good, runs[candidate])).toBe(expected);
  });

  test("--by tests each category", async () => {
    const { breakdown } = await compared(runs.good, runs.oneBroken, "--by", "tag");
    expect(breakdown.categories.map(({ key, passRate }) => [key, passRate.delta])).toEqual([
      [null, -0.125],
      ["smoke", 0],
    ]);
  });

  test("an exported file is a side, with or without a project", async () => {
    await app.run(["export", "--run", runs.good, "--out", "main.jsonl"]);
    await app.run(["export", "--run", runs.bad, "--out", "pr.jsonl"]);
    const expected = await compared(runs.good, runs.bad);
    expect(await compared("main.jsonl", "local")).toEqual(expected);
    const elsewhere = project({
      "main.jsonl": app.read("main.jsonl"),
      "pr.jsonl": app.read("pr.jsonl"),
      "x.jsonl": "{}\n",
    });
    expect((await elsewhere.json(["compare", "main.jsonl", "pr.jsonl"])).data).toEqual(expected);
    expect(await elsewhere.run(["compare", "x.jsonl", "pr.jsonl"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("x.jsonl"),
    });
  });

  test("a lone experiment is its latest full run against the one before, whatever ran since", async () => {
    await app.exp(["local", "q/a"]);
    await app.exp(["--replay"]);
    const { baseline, candidate } = await compared("local");
    expect([baseline.run.id, candidate.run.id]).toEqual([runs.dodging, runs.bad]);
  });

  test("a name that is nothing says what is near", async () => {
    const { code, stderr } = await app.run(["compare", "lcal"]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("Nearest experiments: local")]);
  });
});

test("edited evals are paired and marked, those on one side are left out, and a timeout is a miss", async () => {
  const app = suite("abcd");
  await app.exp();
  app.write({ "rows.json": JSON.stringify([{ id: "a" }, { id: "b", edited: true }, { id: "c" }, { id: "e" }]) });
  await app.exp(["--timeout", "3s"], steer({ HANG: "c" }));
  expect((await app.json(["compare", "local"])).data).toMatchObject({
    pairs: 3,
    delta: -1 / 3,
    edited: ["q/b"],
    broken: ["q/c"],
    leftOut: { onlyInBaseline: ["q/d"], onlyInCandidate: ["q/e"] },
  });
});

test("scores decide for score evals", async () => {
  const app = suite("", {
    "evals/q.eval.ts": `import { defineScoreEval } from "niceeval";
import { includes } from "niceeval/expect";
export default [..."abcdefgh"].map((id) => defineScoreEval({ async test(t) {
  await t.send(id);
  t.check(t.reply, includes("ok")).score(1);
  t.score(3, { outOf: 3 });
} }));`,
  });
  await app.exp();
  await app.exp([], steer({ FAIL: "abcdefgh" }));
  expect((await app.json(["compare", "local"])).data).toMatchObject({
    conclusion: "worse",
    decidedBy: "score",
    delta: -0.25,
    passRate: { delta: 0 },
  });
});

test("a group is ranked, and Markdown keeps an eval's words as text", async () => {
  const member = (weak, size) =>
    experimentOf(`flags: { weak: "${weak}" }, labels: { size: "${size}" }`, "../../agents");
  const app = suite(LETTERS, {
    "experiments/models/a.ts": member("abcdefg", "small"),
    "experiments/models/b.ts": member("", "large"),
    "experiments/models/c.ts": member("a", "large"),
  });
  app.write({
    "evals/q.eval.ts": app
      .read("evals/q.eval.ts")
      .replace('includes("ok"))', 'includes("ok")).label("x | `y` <img src=z> @team")'),
  });
  await app.exp(["models"]);
  const { view, data } = await app.json(["compare", "models", "--by", "label:size"]);
  expect([
    view,
    ...data.experiments.map(({ experimentId, againstFirst }) => [experimentId, againstFirst?.conclusion]),
  ]).toEqual(["ranking", ["models/b", undefined], ["models/c", "inconclusive"], ["models/a", "worse"]]);
  expect(data.breakdown.categories.map(({ key, passRate }) => [key, passRate.value])).toEqual([
    ["small", 0.3],
    ["large", 0.95],
  ]);
  expect((await app.run(["compare", "models"])).stdout).toMatch(
    /1\. models\/b[\s\S]*2\. models\/c[\s\S]*3\. models\/a/,
  );
  expect((await app.run(["compare", "models", "--fail-on-regression"])).code).toBe(2);

  const html = Bun.markdown.html((await app.run(["compare", "models/b", "models/a", "--markdown"])).stdout);
  expect(html).toContain("<h3>niceeval: worse</h3>");
  expect(html).toMatch(/<td><code>[^<]*x \| `y` &lt;img src=z&gt; @team[^<]*<\/code><\/td>/);
});

test("a score eval that stops at a gate gains nothing from the points that it never reached", async () => {
  const app = suite("", {
    "evals/q.eval.ts": `import { defineScoreEval } from "niceeval";
import { includes } from "niceeval/expect";
export default defineScoreEval({ async test(t) {
  await t.send("a");
  t.score(2, { outOf: 2 });
  await t.check(t.reply, includes("ok")).gate().orStop();
  t.score(3, { outOf: 8 });
} });`,
  });
  await app.exp();
  await app.exp([], steer({ FAIL: "a" }));
  expect((await app.json(["compare", "local"])).data.score).toMatchObject({ baseline: 0.5, candidate: 0.2 });
});

test("with no name, it lists the experiments and gives commands that work", async () => {
  const p = suite("ab", { "experiments/other.ts": experimentOf() });
  expect((await p.run(["compare"])).stderr).toContain("no results here yet");
  for (const id of ["local", "local", "other"]) await p.exp([id]);
  const { code, stderr } = await p.run(["compare"]);
  expect(code).toBe(2);
  expect(stderr).toMatch(/other +1 full run .*\n +local +2 full runs/);
  const commands = stderr.match(/(?<=niceeval )compare .*/g);
  expect(commands).toEqual(["compare local other", "compare local"]);
  for (const command of commands) expect((await p.run(command.split(" "))).code).toBe(0);
});

import { beforeAll, describe, expect, test } from "bun:test";
import { addValue, meanInterval, noMoments } from "../../src/analysis/statistics/means.ts";
import { echo, evalOf, project } from "../support/project.ts";
import { steer, suite } from "../support/results.ts";
import measuredEvals from "./fixtures/measured-evals.ts" with { type: "text" };

const REPORTERS = {
  "niceeval.config.ts": `import { defineConfig } from "niceeval";
import { Csv, JUnit, Markdown } from "niceeval/reporters";
export default defineConfig({ reporters: [Csv("r.csv"), JUnit("r.xml"), Markdown("r.md")] });`,
};
const flat = (text) => text.replace(/\s+/g, " ");

describe("named scores and metrics", () => {
  /** Twelve evals that always pass. Variables set their groundedness, their length and their price. */
  const app = project({
    ...REPORTERS,
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
const send = ({ text }) => {
  if (Number(text) < Number(process.env.THROWS ?? 0)) throw new Error("broke");
  return { status: "completed", events: [], usage: { inputTokens: 1, outputTokens: 1, costUSD: Number(process.env.USD ?? 0.01) } };
};
export default defineExperiment({ agent: defineAgent({ name: "a", send }) });`,
    "evals/q.eval.ts": measuredEvals,
  });
  const runs = {};

  beforeAll(async () => {
    const settings = {
      ungrounded: { GROUNDED: "0.1" },
      unscored: { GROUNDED: "none" },
      patchy: { UNSCORED: "2" },
      wordy: { WORDS: "120" },
      terse: { WORDS: "50" },
      dear: { USD: "0.012" },
      throwing: { THROWS: "3" },
      same: {},
      base: {},
    };
    for (const [name, env] of Object.entries(settings)) runs[name] = (await app.exp([], { env })).receipt.runIds[0];
  }, 120_000);

  test("show gives their means with intervals, and the confusion matrix", async () => {
    const { measures, classifications } = (await app.json(["show"])).data.experiments[0].summary;
    expect(measures.map(({ name, value, evals }) => [name, Number(value.toFixed(3)), evals])).toEqual([
      ["words", 105.5, 12],
      ["grounded", 0.95, 12],
      ["intent", 0.833, 12],
    ]);
    expect(classifications).toMatchObject([
      {
        name: "intent",
        accuracy: 10 / 12,
        classes: [
          { label: "refund", precision: 1, recall: 7 / 8, f1: 14 / 15 },
          { label: "order", precision: 3 / 4, recall: 3 / 4, f1: 3 / 4 },
        ],
        matrix: [
          [7, 1, 0],
          [0, 3, 1],
        ],
      },
    ]);
    const text = flat((await app.run(["show"])).stdout);
    expect(text).toContain("words 106 words 103 to 108 12");
    expect(text).toContain("refund order (other) precision recall F1 refund 7 1 – 1 0.88 0.93");
  });

  test("reporters and history have them", async () => {
    expect(app.read("r.md")).toContain("| `grounded` | 0.95 |");
    expect(app.read("r.csv")).toMatch(/score:grounded,score:intent,metric:words\r\n.*,0\.95,0,100\r\n/);
    expect(app.read("r.xml")).toContain('<property name="metric:words" value="105.5"/>');
    const [{ runs: trend }] = (await app.json(["show", "--history"])).data.experiments;
    expect(trend[0].measures.find(({ name }) => name === "grounded").value).toBe(0.1);
    expect((await app.run(["show", "--history"])).stdout).toMatch(/grounded[\s\S]*0\.1 \(0\.\d+ to 0\.\d+\)/);
    expect((await app.run(["show", "q/3", "--history"])).stdout).toContain("grounded 0.1, intent 1, words 103 words");
  });

  test.each([
    ["same", "--fail-on-regression", 0],
    ["ungrounded", "--fail-on-regression", 1],
    ["unscored", "--fail-on-regression", 2],
    ["wordy", "--fail-on-regression", 1],
    ["terse", "--fail-on-regression --max-drop words=0", 0],
    ["dear", "--fail-on-regression", 0],
    ["ungrounded", "--max-drop 0.05", 0],
    ["ungrounded", "--max-drop 0.05 --max-drop grounded=0.8", 1],
    ["ungrounded", "--max-drop grounded=0.85", 0],
    ["unscored", "--max-drop grounded=0.85", 2],
    ["throwing", "--max-drop grounded=0.05", 2],
    ["patchy", "--max-drop grounded=0.05", 2],
    ["throwing", "--max-drop words=50%", 2],
    ["wordy", "--max-drop words=10%", 1],
    ["wordy", "--max-drop words=20", 0],
    ["dear", "--max-drop cost=10%", 1],
    ["dear", "--max-drop cost=20% --max-drop time=1m", 0],
    ["throwing", "--max-drop cost=10%", 2],
    ["same", "--max-drop groundd=0.1", 2],
    ["same", "--max-drop words=", 2],
  ])("%s with %s exits %d", async (candidate, flags, code) => {
    expect((await app.run(["compare", runs.base, runs[candidate], ...flags.split(" ")])).code).toBe(code);
  });

  test("the headline names a score that fell, whatever the pass rate did", async () => {
    const { stdout } = await app.run(["compare", runs.base, runs.ungrounded]);
    expect(flat(stdout)).toContain("Significantly worse: grounded from 0.95 to 0.1.");
  });

  test("--by groups on metadata, and an assertion that varies by row is one category", async () => {
    const keys = async (by) =>
      (await app.json(["show", "--by", by])).data.categories.map(({ key, evals }) => [key, evals]);
    expect((await keys("metadata:language")).sort()).toEqual([
      ["en", 8],
      ["nb", 4],
    ]);
    expect(await keys("assertion")).toContainEqual(["includes(…) at evals/q.eval.ts:12", 12]);
    expect((await app.run(["show", "--by", "metadata:lang"])).stderr).toContain("Their metadata: language");
  });

  test("a score that is only recorded has no tick", async () => {
    const { locator } = (await app.attempts())["q/1"];
    expect((await app.run(["show", locator, "--source"])).stdout).toContain("○ grounded (score 0.95)");
  });
});

test.each([
  [[1, 3], 12.7062],
  [[1, 2, 3, 4, 5], 1.9632],
  [[...Array(12).keys()], 2.2909],
])("the interval of the mean of %j reaches %d either way", (values, reach) => {
  const moments = noMoments();
  for (const value of values) addValue(moments, value);
  expect(meanInterval(moments)[1] - moments.mean).toBeCloseTo(reach, 2);
});

test("an expected failure is in the rate, fails neither the run nor JUnit, and is announced when it passes", async () => {
  const app = suite("ab", {
    ...REPORTERS,
    "evals/known.eval.ts": evalOf('await t.send("z"); t.messageIncludes("ok");', 'expectFail: "a known bug",'),
  });
  expect((await app.exp([], steer({ FAIL: "z" }))).code).toBe(0);
  expect((await app.json(["show"])).data.experiments[0].summary.passRate.value).toBe(2 / 3);
  expect(app.read("r.xml")).toMatch(
    /failures="0" errors="0" skipped="1"[\s\S]*<skipped>expected to fail \(a known bug\)/,
  );
  expect(app.read("r.md")).not.toContain("####");
  const { code, stdout } = await app.run(["exp"]);
  expect([code, flat(stdout)]).toEqual([0, expect.stringContaining("1 eval passed despite expectFail (known)")]);
});

test("a skip after a send fails the run, and is an error in JUnit", async () => {
  const app = project({
    ...echo,
    ...REPORTERS,
    "evals/a.eval.ts": evalOf('await t.send("hi"); t.succeeded();'),
    "evals/b.eval.ts": evalOf('await t.send("hi"); t.skip("odd answer");'),
  });
  expect((await app.exp()).code).toBe(1);
  expect(app.read("r.xml")).toMatch(/errors="1" skipped="0"[\s\S]*<error message="odd answer">This counts as unknown/);
});

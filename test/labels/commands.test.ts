import { expect, test } from "bun:test";
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import Papa from "papaparse";
import { startModel } from "../../examples/scripted-model/server.ts";
import { promptOf, says } from "../scoring/judge-rig.ts";
import { echo, project } from "../support/project.ts";

const envOf = (model) => ({ env: { NICEEVAL_JUDGE_MODEL: "kind", NICEEVAL_JUDGE_BASE: model.baseUrl } });

const evalsOf = (texts, body) => `import { defineEvals } from "niceeval";
export default defineEvals(${JSON.stringify(texts)}, { id: (text) => text }, (text) => ({ async test(t) {
const turn = await t.send(text); ${body}
} }));`;

/** Of 20 replies, 12 are polite, 4 sly and 4 rude. The kind judge lets the sly ones pass, and the sharp one does not. */
const REPLIES = Array.from({ length: 20 }, (_, n) => `${n < 12 ? "fine" : n < 16 ? "sly" : "rude"}-${n}`);
const referee = (request) => {
  const fails = request.model === "sharp" ? /(sly|rude)-\d/ : /rude-\d/;
  return fails.test(promptOf(request)) ? says("no", "It is rude.") : says("yes", "It reads well.");
};

async function judgedRun(model) {
  const made = project({
    ...echo,
    "evals/r.eval.ts": evalsOf(REPLIES, 'turn.judge.autoevals.closedQA("Polite?").gate();'),
  });
  await made.exp([], envOf(model));
  return made;
}

/** Fills in the sheet that `--sample` prints, as a person would. */
async function labelSample({ run, write }, size) {
  const { data } = Papa.parse((await run(["label", "--sample", String(size)])).stdout.trim(), { header: true });
  write({
    "sheet.csv": Papa.unparse(data.map((row) => ({ ...row, label: row.eval.includes("fine") ? "Pass" : "FAIL" }))),
  });
  return run(["label", "--from", "sheet.csv", "--by", "first"]);
}

test("a label is shown beside its attempt, changes no verdict, and can be changed", async () => {
  using model = startModel(referee);
  const { run, attempts, attempt, read } = await judgedRun(model);
  const { locator } = (await attempts())["r/sly-12"];
  const label = (...words) => run(["label", locator, ...words, "--by", "First Reader"]);
  expect(await label("pass")).toMatchObject({ code: 0, stdout: expect.stringContaining("labels/first-reader.jsonl") });
  await label("fail", "--note", "Sarcasm \u001b[31m");
  await label("fail", "--assertion", "Polite");
  expect(await attempt("r/sly-12")).toMatchObject({
    summary: { verdict: "passed" },
    labels: [
      { opinion: "fail", by: "First Reader", note: expect.stringContaining("Sarcasm") },
      { opinion: "fail", assertion: 'closedQA("Polite?")' },
    ],
  });
  const { stdout } = await run(["show", locator]);
  expect(stdout).toMatch(/fail {2}the whole attempt · First Reader/);
  expect(stdout).not.toContain("\u001b");
  expect(read("labels/first-reader.jsonl").trim().split("\n")).toHaveLength(3);
  expect(await label("fail", "--assertion", "Rude")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Polite?"),
  });
  expect((await label("maybe")).code).toBe(2);
});

test("judge check needs only the labels, and finds the judge's blind spot", async () => {
  using model = startModel(referee);
  const made = await judgedRun(model);
  expect((await labelSample(made, 20)).stdout).toContain("Added 20 labels");
  expect((await made.run(["label", "--from", "sheet.csv", "--by", "first"])).stdout).toContain("Nothing is new");
  rmSync(join(made.root, ".niceeval"), { recursive: true });

  const { judges } = (await made.json(["judge", "check", "--model", "kind,sharp"], envOf(model))).data;
  expect(judges).toMatchObject([
    {
      model: "kind",
      questions: [{ agreement: { value: 0.8 }, truePositiveRate: { value: 1 }, trueNegativeRate: { value: 0.5 } }],
      disagreements: Array(4).fill({ opinion: "fail", judge: "pass", reason: "yes: It reads well." }),
    },
    { model: "sharp", questions: [{ agreement: { value: 1 }, kappa: { value: 1 } }], disagreements: [] },
  ]);
  const gate = (...words) => made.run(["judge", "check", "--min-agreement", "0.9", ...words], envOf(model));
  expect(await gate()).toMatchObject({ code: 1, stdout: expect.stringContaining("About 15 more labels") });
  expect((await gate("--model", "sharp")).code).toBe(0);
});

test("what the judge does not answer never passes the gate, and only that is asked again", async () => {
  let [broken, asked] = [false, 0];
  using model = startModel((request) => {
    asked++;
    return broken && /sly-\d/.test(promptOf(request)) ? "Hard to say." : referee(request);
  });
  const made = await judgedRun(model);
  await labelSample(made, 20);
  const gate = () => made.run(["judge", "check", "--model", "sharp", "--min-agreement", "0.9"], envOf(model));
  broken = true;
  expect(await gate()).toMatchObject({ code: 2, stdout: expect.stringContaining("4 unanswered") });
  [broken, asked] = [false, 0];
  expect([(await gate()).code, asked]).toEqual([0, 4]);
  expect(await made.run(["judge", "check"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("No judge model"),
  });
});

test("show corrects the pass rate by a sample's labels", async () => {
  using model = startModel(referee);
  const made = await judgedRun(model);
  await labelSample(made, 5);
  expect((await made.json(["show"])).data.corrected).toEqual([]);
  await labelSample(made, 15);
  const [corrected] = (await made.json(["show"])).data.corrected;
  expect(corrected).toMatchObject({ experimentId: "local", of: 20, sampled: true, value: expect.closeTo(0.6) });
  expect((await made.run(["show"])).stdout).toContain("Corrected by 20 labels, the pass rate of local is 60%");
});

test("two branches' labels merge, a tie is left out, and a bad line or row is named", async () => {
  using model = startModel(referee);
  const { root, run, json, write, attempts } = await judgedRun(model);
  const [a, b, c] = Object.values(await attempts()).map(({ locator }) => locator);
  const git = (...words) => $`git -c user.name=test -c user.email=test@example.com ${words}`.cwd(root).quiet();
  async function commit(...words) {
    await run(["label", ...words]);
    await git("add", "labels");
    await git("commit", "-m", "Label");
  }
  await git("init", "-b", "main");
  await commit(a, "pass", "--by", "first");
  await git("checkout", "-b", "other");
  await commit(b, "pass", "--by", "first");
  await git("checkout", "main");
  await commit(c, "pass", "--by", "first");
  await git("merge", "other");
  await run(["label", c, "fail", "--by", "second"]);
  expect((await json(["judge", "check"], envOf(model))).data).toMatchObject({
    judges: [{ questions: [{ labels: 2 }] }],
    leftOut: { split: [c] },
  });

  write({ "sheet.csv": `Locator;Label\n${a};fail\n${b};meh\n` });
  expect((await run(["label", "--from", "sheet.csv"])).stderr).toContain("sheet.csv:3: label: expected pass or fail");
  appendFileSync(join(root, "labels/second.jsonl"), '{"locator":');
  expect(await run(["judge", "check"])).toMatchObject({ code: 2, stderr: expect.stringContaining("second.jsonl:2") });
});

test("compare --judge asks in both orders, ties a flip, and pays once", async () => {
  const tasks = [
    ...Array.from({ length: 12 }, (_, n) => `clear-${n}`),
    "close-1",
    "close-2",
    "same",
    "throws",
    "outage",
  ];
  const experiment = (reply) => `import { defineAgent, defineExperiment } from "niceeval";
import { OutsideError } from "niceeval/adapter";
export default defineExperiment({ agent: defineAgent({ name: "a", send({ text }) {
  if ("${reply}" === "thorough" && text === "throws") throw new Error("Broken.");
  if ("${reply}" === "thorough" && text === "outage") throw new OutsideError("No key.", { kind: "key" });
  return { status: "completed", events: [{ type: "message", role: "assistant", text: text === "same" ? "Hi" : "${reply}" }] };
} }) });`;
  let asked = 0;
  using model = startModel((request) => {
    asked++;
    const prompt = promptOf(request);
    return says(prompt.includes("close-") || prompt.indexOf("thorough") < prompt.indexOf("curt") ? "A" : "B");
  });
  const { exp, json, run } = project({
    "experiments/old.ts": experiment("curt"),
    "experiments/new.ts": experiment("thorough"),
    "evals/r.eval.ts": evalsOf(tasks, "t.succeeded();"),
  });
  await exp(["--all"]);
  const command = ["compare", "old", "new", "--judge", "Which answer is more helpful?"];
  expect((await json(command, envOf(model))).data).toMatchObject({
    wins: 12,
    ties: 3,
    losses: 1,
    unknown: 1,
    winRate: { value: 13.5 / 17, atMost: 14.5 / 17 },
    flipped: { value: 2 / 14 },
    conclusion: "better",
  });
  expect((await run(command, envOf(model))).stdout).toContain("Better: the judge prefers the candidate.");
  expect(asked).toBe(28);
});

import { expect, test } from "bun:test";
import { join } from "node:path";
import { storedEvents } from "../support/attempt-results.ts";
import { evalOf, project, until } from "../support/project.ts";

/** An agent that costs a cent a turn, and waits at the turn `wait` until the file `go` is there. */
const patient = (conversations, turns, waitAt) =>
  project({
    "experiments/local.ts": `import { existsSync } from "node:fs";
import { defineAgent, defineExperiment } from "niceeval";
export default defineExperiment({ attempts: ${conversations}, maxConcurrency: 16, agent: defineAgent({
  name: "patient",
  async send({ text }) {
    while (text === "question ${waitAt}" && !existsSync("go")) await Bun.sleep(20);
    const usage = { inputTokens: 10, outputTokens: 1, costUSD: 0.01 };
    return { status: "completed", usage, events: [{ type: "message", role: "assistant", text: "answer to " + text }] };
  },
}) });`,
    "evals/talk.eval.ts": evalOf(`for (let n = 1; n <= ${turns}; n++) await t.send("question " + n); t.succeeded();`),
  });

const unfinishedIn = async (p) => (await p.json(["show"])).data.unfinished.map(({ locator }) => locator);

async function started(p, turns) {
  const running = p.start(["exp", "--max-concurrency", "16"]);
  await until(() => storedEvents(p, "turn") === turns);
  return running;
}

test.each(["SIGTERM", "SIGKILL"])(
  "after %s, 16 conversations keep their 20 turns, which are shown, counted, exported and cleaned",
  async (signal) => {
    const p = patient(16, 25, 21);
    const { child, done } = await started(p, 16 * 20);
    child.kill(signal);
    await done;

    await p.run(["export", "--out", "all.jsonl"]);
    const elsewhere = project();
    expect(await elsewhere.run(["import", join(p.root, "all.jsonl")])).toMatchObject({ code: 0 });
    for (const each of [p, elsewhere]) {
      const { summary } = (await each.json(["show"])).data.experiments[0];
      expect(summary.spent.knownUSD).toBeCloseTo(3.2);
      expect(summary.passed).toBe(0);
      const locators = await unfinishedIn(each);
      expect(locators).toHaveLength(16);
      const { stdout } = await each.run(["show", locators[0], "--execution"]);
      expect(stdout).toMatch(/talk unfinished[\s\S]*answer to question 1\n[\s\S]*answer to question 20\n/);
    }
    const [locator] = await unfinishedIn(p);
    expect((await p.run(["show", locator])).stdout).toMatch(/no verdict[\s\S]*2[01] turns[\s\S]*tokens/);
    expect((await p.run(["show", locator, "--follow"])).stdout).toMatch(/Turn 20[\s\S]*talk unfinished/);

    await p.run(["clean", "--yes"]);
    expect(storedEvents(p, "turn")).toBe(0);
  },
);

test("--follow prints a running attempt's turns as they end, and then its verdict", async () => {
  const p = patient(1, 3, 2);
  const run = await started(p, 1);
  const [locator] = await unfinishedIn(p);
  expect((await p.run(["show", locator])).stdout).toMatch(/talk running[\s\S]*--follow/);
  const [text, json] = [[], ["--json"]].map((flags) => p.start(["show", locator, "--follow", ...flags]));
  await until(() => [text, json].every(({ output }) => output.stdout.includes("answer to question 1")));
  expect(text.output.stdout).not.toContain("question 2");

  p.write({ go: "" });
  await run.done;
  const { code, stdout } = await text.done;
  expect(code).toBe(0);
  expect(stdout.match(/^Turn \d|talk \w+/gm)).toEqual(["talk running", "Turn 1", "Turn 2", "Turn 3", "talk passed"]);
  const lines = (await json.done).stdout.trimEnd().split("\n");
  expect(lines.map((line) => JSON.parse(line).data.type)).toEqual(["turn", "turn", "turn", "end"]);
});

test("--follow ends when the run is killed", async () => {
  const p = patient(1, 3, 2);
  const run = await started(p, 1);
  const following = p.start(["show", ...(await unfinishedIn(p)), "--follow"]);
  await until(() => following.output.stdout.includes("Turn 1"));
  run.child.kill("SIGKILL");
  expect(await following.done).toMatchObject({ code: 0, stdout: expect.stringContaining("talk unfinished") });
});

test("an attempt that was imported while it ran is replaced by its finished record, in either order", async () => {
  const p = patient(1, 3, 2);
  const run = await started(p, 1);
  await p.run(["export", "--out", "early.jsonl"]);
  p.write({ go: "" });
  await run.done;
  await p.run(["export", "--out", "late.jsonl"]);
  for (const batches of [[["early"], ["late"]], [["late"], ["early"]], [["early", "late"]], [["late", "early"]]]) {
    const elsewhere = project();
    for (const names of batches) await elsewhere.run(["import", ...names.map((name) => join(p.root, `${name}.jsonl`))]);
    expect((await elsewhere.attempts()).talk.verdict).toBe("passed");
    expect((await elsewhere.attempt("talk")).conduct.turns).toBe(3);
  }
});

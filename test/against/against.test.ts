import { expect, test } from "bun:test";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { niceeval, project, repository } from "../support/project.ts";
import { redisServer, startRedis } from "../support/redis.ts";

const EVALS = 300;
const usual = (text) => (Number(text) % 5 === 0 ? "?" : text);
const worse = (text) => (Number(text) % 5 <= 1 ? "?" : text);

/** A project with a baseline in which every fifth eval fails. `becomes` changes the agent, and forgets what it was sent. */
async function withBaseline({ files = numbered(EVALS), first = usual, ...experiment } = {}) {
  let answer = first;
  const server = agentServer((text) => answer(text));
  const made = project({
    ...files,
    "experiments/local.ts": experimentOn(server.url, { usage: costing(0.01), ...experiment }),
  });
  await made.exp();
  function becomes(next) {
    answer = next;
    server.sent.length = 0;
  }
  becomes(first);
  const against = (...words) => made.exp(["--against", "local", "--seed", "1", ...words]);
  return { ...made, server, becomes, against, [Symbol.dispose]: server[Symbol.dispose] };
}

test("a worse agent is found early, an equal one is cleared, and neither run becomes the baseline", async () => {
  using suite = await withBaseline();
  suite.becomes(worse);
  const { receipt } = await suite.against();
  expect(receipt).toMatchObject({ exitCode: 1, completion: "completed", against: { conclusion: "worse" } });
  expect(receipt.against.interval[1]).toBeLessThanOrEqual(0);
  expect(suite.server.sent.length).toBeLessThan(EVALS / 4);
  expect((await suite.against()).receipt.against).toMatchObject({ conclusion: "worse", pairs: receipt.against.pairs });
  expect(await suite.run(["exp", "--against", receipt.runIds[0]])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no baseline"),
  });

  suite.becomes(usual);
  const { code, stdout } = await suite.run(["exp", "--against", "local", "--junit", "out.xml"]);
  expect(code).toBe(0);
  expect(stdout).toContain("No worse than the baseline: a fall of 5 points is ruled out.");
  expect(stdout).toContain(`Stopping early saved ${EVALS - suite.server.sent.length} of 300 attempts`);
  expect(suite.server.sent.length).toBeLessThan(EVALS / 2);
  expect(suite.read("out.xml")).not.toContain("<error");
  const shown = (await suite.run(["show", "--run", "latest"])).stdout;
  expect(shown).toContain("--against stopped the run");
  expect(shown).not.toMatch(/did not hold|✗ local/);
});

test("results count in the order they started, so slow failures are not overtaken", async () => {
  using suite = await withBaseline();
  suite.becomes(worse);
  const { pairs } = (await suite.against()).receipt.against;
  suite.becomes(async (text) => (worse(text) === "?" ? Bun.sleep(50).then(() => "?") : text));
  expect((await suite.against()).receipt.against).toMatchObject({ conclusion: "worse", pairs });
});

test("an agent that throws is worse, and one whose results are unknown is never cleared", async () => {
  using suite = await withBaseline();
  suite.becomes((text) => (Number(text) % 5 === 1 ? new Response("", { status: 500 }) : usual(text)));
  expect((await suite.against()).receipt).toMatchObject({ exitCode: 1, against: { conclusion: "worse" } });
  suite.becomes((text) => (Number(text) % 5 === 1 ? new Response("", { status: 401 }) : usual(text)));
  expect((await suite.against()).receipt).toMatchObject({ exitCode: 2, against: { conclusion: "inconclusive" } });
});

test("a budget that runs out decides nothing, and --resume pays only for the rest", async () => {
  using suite = await withBaseline();
  const cut = await suite.against("--budget", "0.2");
  expect(cut.receipt).toMatchObject({
    exitCode: 2,
    completion: "budget-exhausted",
    against: { conclusion: "inconclusive" },
  });
  expect((await suite.against("--resume")).receipt).toMatchObject({ exitCode: 0, against: { conclusion: "no-worse" } });
  expect(new Set(suite.server.sent).size).toBe(suite.server.sent.length);
});

test("a few evals run out, and compare decides", async () => {
  using suite = await withBaseline({ files: numbered(10), fields: "attempts: 3," });
  expect((await suite.against()).receipt).toMatchObject({
    exitCode: 0,
    passed: 24,
    against: { conclusion: "inconclusive", pairs: 10 },
  });
  suite.becomes(() => "?");
  expect((await suite.against()).receipt.exitCode).toBe(1);
});

const graded = (define, body) => ({
  "evals/case.eval.ts": `import { defineEval, defineScoreEval } from "niceeval";
import { includes } from "niceeval/expect";
export default Array.from({ length: ${EVALS} }, (_, n) => ${define}({ async test(t) { await t.send(String(n)); ${body} } }));`,
});

test("score evals are held to their points", async () => {
  using suite = await withBaseline({
    files: graded("defineScoreEval", 't.messageIncludes(String(n)).score(1); t.messageIncludes("!").score(1);'),
    first: (text) => `${text}!`,
  });
  expect((await suite.against()).receipt.against.conclusion).toBe("no-worse");
  suite.becomes((text) => text);
  expect((await suite.against()).receipt).toMatchObject({ exitCode: 1, against: { conclusion: "worse", delta: -0.5 } });
});

test("a named score that collapses under a steady pass rate is not cleared", async () => {
  using suite = await withBaseline({
    files: graded("defineEval", 't.succeeded(); t.check(t.reply, includes("!")).atLeast(0.5).label("keen");'),
    first: () => "!",
  });
  suite.becomes(() => ".");
  expect(await suite.run(["exp", "--against", "local"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("keen got significantly worse"),
  });
});

test("--confirm tells a flaky eval from a broken one, and its attempts count in no rate", async () => {
  using suite = await withBaseline({ files: numbered(20) });
  const failsOnce = (text) =>
    text === "1" && suite.server.sent.filter((sent) => sent === "1").length === 1 ? "?" : usual(text);
  suite.becomes(failsOnce);
  expect((await suite.against("--fail-on-broken")).receipt).toMatchObject({
    exitCode: 1,
    against: { broken: ["case/1"] },
  });
  suite.becomes(failsOnce);
  const { receipt, events } = await suite.against("--fail-on-broken", "--confirm", "3");
  expect(receipt).toMatchObject({
    exitCode: 0,
    passed: 15,
    failed: 5,
    costUSD: expect.closeTo(0.23),
    against: { broken: [], flaky: ["case/1"] },
  });
  expect(events.filter(({ event }) => event === "start")).toHaveLength(1);
  expect((await suite.json(["show"])).data.experiments[0].summary.passRate.value).toBe(0.75);
  expect((await suite.run(["compare", "local", "--fail-on-broken"])).code).toBe(0);

  suite.becomes((text) => (text === "2" ? "?" : usual(text)));
  expect((await suite.against("--fail-on-broken", "--confirm", "3")).receipt).toMatchObject({
    exitCode: 1,
    against: { broken: ["case/2"], flaky: [] },
  });
});

test("nothing is paid for where the answer could not count", async () => {
  using suite = await withBaseline({ files: numbered(20) });
  const refusal = async (...words) => {
    const { code, stderr } = await suite.run(["exp", "--against", ...words]);
    return code === 2 && stderr;
  };
  expect(await refusal("locl")).toContain("Nearest experiments: local");
  expect(await refusal("local", "--margin", "5")).toContain("between 0 and 1");
  expect(await refusal("local", "--fail-on-broken=smoke")).toContain('the tag "smoke"');
  suite.write(numbered(10));
  expect(await refusal("local")).toContain("only 10 of the baseline's 20 evals");
  suite.write({ "evals/case.eval.ts": 'throw new Error("No data.");' });
  expect(await refusal("local")).toContain("No data.");
  expect(suite.server.sent).toEqual([]);
});

test.skipIf(!redisServer)("it stops early through the queue too (component: queue)", async () => {
  await using redis = await startRedis();
  using suite = await withBaseline();
  suite.becomes(worse);
  const worker = suite.start(["worker", "--queue", redis.url]);
  const { receipt } = await suite.against("--queue", redis.url);
  worker.child.kill();
  await worker.done;
  expect(receipt).toMatchObject({ exitCode: 1, against: { conclusion: "worse" } });
  expect(suite.server.sent.length).toBeLessThan(EVALS / 2);
});

test("the guide's workflows pass an equal agent and fail a worse one", async () => {
  const page = readFileSync(join(repository, "docs-site/guides/stop-early.md"), "utf8");
  const [github, gitlab] = Array.from(page.matchAll(/^```yaml\n(.*?)^```/gms), ([, text]) => Bun.YAML.parse(text));
  const steps = (event) => github.jobs.evals.steps.flatMap((step) => (step.if?.includes(event) && step.run) || []);
  const home = project({ niceeval: `#!/bin/sh\nexec ${niceeval.map((word) => `'${word}'`).join(" ")} "$@"\n` });
  chmodSync(join(home.root, "niceeval"), 0o755);
  const env = { PATH: `${home.root}:${process.env.PATH}`, RUNNER_TEMP: home.root, CI_BUILDS_DIR: home.root };
  using suite = await withBaseline();
  const job = (lines) =>
    Bun.spawn(["bash", "-ec", lines.filter((line) => line.startsWith("niceeval ")).join("\n")], {
      cwd: suite.root,
      env,
      stdout: "ignore",
    }).exited;

  for (const [onMain, onChange] of [
    [steps("push"), steps("pull_request")],
    [gitlab.baseline.script, gitlab.evals.script],
  ]) {
    suite.becomes(usual);
    expect(await job([...onMain, ...steps("cancelled")])).toBe(0);
    home.write({
      "baseline/results.jsonl": suite.read("results.jsonl"),
      "baseline.jsonl": suite.read("results.jsonl"),
    });
    expect(await job(onChange)).toBe(0);
    suite.becomes(worse);
    expect(await job(onChange)).toBe(1);
  }
});

import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { echo, evalOf, project, until } from "../support/project.ts";

const ok = "t.check(1, m.equals(1));";
const crash = 'process.kill(process.pid, "SIGKILL");';
const touch = (path) => `require("node:fs").appendFileSync("${path}", "x");`;
const wait = (path) => `while (!require("node:fs").existsSync("${path}")) await Bun.sleep(10);`;
const echoWith = (fields) => echo["experiments/local.ts"].replace("{ agent }", `{ agent, ${fields} }`);
const has = (app, path) => existsSync(join(app.root, path));

test("a test that kills the executor during another experiment's setup does not abort that experiment", async () => {
  const app = project({
    "agents/echo.ts": echo["agents/echo.ts"],
    "experiments/a.ts": echoWith('evals: ["culprit"]'),
    "experiments/b.ts": echoWith(
      `evals: ["fine"], async setup() { ${touch("entered")} ${wait("crashed")} await Bun.sleep(100); }, teardown() { ${touch("down")} }`,
    ),
    "evals/culprit.eval.ts": evalOf(`${wait("entered")} ${touch("crashed")} ${crash}`),
    "evals/fine.eval.ts": evalOf(ok),
  });
  expect((await app.exp(["--all"])).receipt).toMatchObject({ completion: "completed", passed: 1, errored: 1 });
  expect(app.read("down")).toBe("x");
});

test("a setup that kills the executor aborts its own experiment, and no attempt of another", async () => {
  const app = project({
    "agents/echo.ts": echo["agents/echo.ts"],
    "experiments/a.ts": echoWith(""),
    "experiments/b.ts": echoWith(`async setup() { ${wait("started")} ${touch("crashed")} ${crash} }`),
    "evals/fine.eval.ts": evalOf(`${touch("started")} ${wait("crashed")} await Bun.sleep(100); ${ok}`),
  });
  const { receipt, events } = await app.exp(["--all"]);
  expect(receipt).toMatchObject({ completion: "aborted", passed: 1, errored: 0, notRecorded: 1 });
  expect(events.find(({ event }) => event === "error")).toMatchObject({ experimentId: "b", phase: "experiment.setup" });
});

test("Ctrl-C while a suspect runs alone tears down its setup, and leaves the others unrecorded", async () => {
  const app = project({
    ...echo,
    "experiments/local.ts": echoWith(`teardown() { ${touch("down")} }`),
    "evals/a.eval.ts": evalOf(`${touch("started")} await new Promise(() => {});`),
    "evals/b.eval.ts": evalOf(`${wait("started")} ${crash}`),
  });
  const { child, done } = app.start(["exp", "--json"]);
  await until(() => has(app, "started") && app.read("started") === "xx");
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
  expect(app.read("down")).toBe("x");
});

test("an agent that was edited before a restart is not run under the old fingerprint", async () => {
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(`${wait("edited")} await Bun.sleep(100); ${ok}`),
    "evals/b.eval.ts": evalOf(`require("node:fs").appendFileSync("agents/echo.ts", "//"); ${touch("edited")} ${crash}`),
  });
  await app.exp();
  expect((await app.attempt("a")).error.code).toBe("changed");
});

test("an eval that was edited before a restart is errored, and the others still run", async () => {
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(`require("node:fs").appendFileSync("evals/b.eval.ts", "//"); ${crash}`),
    "evals/b.eval.ts": evalOf(ok),
    "evals/c.eval.ts": evalOf(ok),
  });
  const { events, receipt } = await app.exp(["--max-concurrency", "1"]);
  const errors = events.filter(({ event }) => event === "error").map(({ evalId, code }) => `${evalId} ${code}`);
  expect([errors, receipt.passed]).toEqual([["a crash", "b changed"], 1]);
});

test("what a culprit spent before it crashed is in the receipt", async () => {
  using server = agentServer();
  const app = project({
    "experiments/local.ts": experimentOn(server.url, { usage: costing(1) }),
    "evals/a.eval.ts": evalOf(`await t.send("a"); ${crash}`),
  });
  expect((await app.exp()).receipt).toMatchObject({ errored: 1, costUSD: 1 });
});

test("attempts that were lost in a crash start again only if the budget has room", async () => {
  using server = agentServer();
  // The first attempt passes, the second waits, and the third crashes.
  const body = `await t.send("a"); ${touch("sent")} const count = () => require("node:fs").statSync("sent").size;
    if (count() === 3) ${crash} if (count() > 1) await new Promise(() => {}); ${ok}`;
  const app = project({
    "experiments/local.ts": experimentOn(server.url, { usage: costing(1) }),
    "evals/a.eval.ts": evalOf(body),
  });
  const { receipt } = await app.exp(["--attempts", "8", "--budget", "3"]);
  expect([receipt.completion, receipt.costUSD, server.sent.length]).toEqual(["budget-exhausted", 3, 3]);
});

test("a test that writes to the executor's channel is errored, and the rest are graded", async () => {
  const app = project({
    ...echo,
    "evals/junk.eval.ts": evalOf(`require("node:fs").writeSync(3, "junk\\n"); ${ok}`),
    "evals/fine.eval.ts": evalOf(ok),
  });
  expect((await app.exp()).receipt).toMatchObject({ passed: 1, errored: 1 });
});

test("a child's endless line is cut, and a secret of several lines is masked in its output", async () => {
  const shell = 'printenv SIGNING_KEY; head -c 30000000 /dev/zero | tr "\\\\0" x';
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(
      `Bun.spawnSync(["sh", "-c", '${shell}'], { stdout: "inherit" }); await Bun.sleep(200); ${ok}`,
    ),
  });
  const { stderr, code } = await app.exp([], { env: { SIGNING_KEY: "first-line-of-the-key\nsecond-line-of-the-key" } });
  expect([code, stderr.length < 100_000, stderr.includes("-of-the-key")]).toEqual([0, true, false]);
  expect(stderr).toContain("[secret:SIGNING_KEY");
});

test("an id that a variable named like a key also holds still runs", async () => {
  const app = project({ ...echo, "evals/customer-support/a.eval.ts": evalOf(ok) });
  const { receipt } = await app.exp([], { env: { SONAR_PROJECT_KEY: "customer-support" } });
  expect(receipt).toMatchObject({ passed: 1, errored: 0 });
});

test("too many attempts are refused at once", async () => {
  const { code, events } = await project({ ...echo, ...numbered(2) }).exp(["--attempts", "9000000000"]);
  expect([code, events[1].message]).toEqual([2, expect.stringContaining("1,000,000 attempts")]);
});

test("an unknown cost names the model that the agent reported", async () => {
  using server = agentServer();
  const usage = '{ inputTokens: 1, outputTokens: 1, model: "house-7b" }';
  const app = project({ ...numbered(1), "experiments/local.ts": experimentOn(server.url, { usage }) });
  const { code, stderr, stdout } = await app.run(["exp", "--budget", "1"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining('"house-7b": {')]);
  expect(stdout).toContain("Once the model has a price:");
});

const priced = (server, agent = "") =>
  project({ ...numbered(4), "experiments/local.ts": experimentOn(server.url, { usage: costing(1), agent }) });

test("a narrowed run that was resumed to its end is not resumed again", async () => {
  using server = agentServer();
  const app = priced(server);
  const words = ["local", "case", "--resume"];
  await app.exp(["local", "case", "--budget", "1"]);
  expect((await app.exp([...words, "--budget", "1"])).receipt).toMatchObject({ passed: 2, reused: 1 });
  expect((await app.exp(words)).receipt).toMatchObject({ passed: 4, reused: 2 });
  expect((await app.exp(words)).receipt).toMatchObject({ passed: 4, reused: 0 });
});

test("resuming a --rerun all runs the rest, though the agent is pinned", async () => {
  using server = agentServer();
  const app = priced(server, 'version: "1",');
  await app.exp();
  await app.exp(["--rerun", "all", "--budget", "1"]);
  expect((await app.exp(["--resume"])).receipt).toMatchObject({ passed: 4, reused: 1 });
});

test("passes that --rerun carried unverified stay so through --resume", async () => {
  using server = agentServer();
  const app = priced(server);
  await app.exp(["local", "case/0"]);
  await app.exp(["--rerun", "--budget", "1"]);
  expect((await app.exp(["--resume"])).receipt).toMatchObject({ passed: 4, reused: 2, unverified: 1 });
});

test("accept reaches the attempts after a slot that was never filled", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": evalOf(ok) });
  await app.exp(["--attempts", "3"]);
  const file = readdirSync(join(app.root, ".niceeval")).find((name) => /\.(db|sqlite)$/.test(name));
  using store = new Database(join(app.root, ".niceeval", file));
  store.run("DELETE FROM slots WHERE attempt = 0");
  app.write({ "evals/a.eval.ts": evalOf(`${ok} // reworded`) });
  expect((await app.run(["accept", "--exp", "local"])).stdout).toContain("Accepted 2 attempts");
});

test("--watch does not start again because a failing setup wrote a file", async () => {
  const app = project({
    ...echo,
    "experiments/local.ts": echoWith(`setup() { ${touch("log")} throw new Error("down"); }`),
    "evals/a.eval.ts": evalOf(ok),
  });
  const { child, output, done } = app.start(["exp", "--watch"]);
  await until(() => output.stderr.includes("Watching"));
  await Bun.sleep(1500);
  child.kill("SIGINT");
  await done;
  expect(app.read("log")).toBe("x");
});

import { expect, test } from "bun:test";
import { agentServer, costing, experimentOn } from "../support/agent-server.ts";
import { echo, echoWith, evalOf, project, until } from "../support/project.ts";
import { CRASH, CRASH_IN_SIGHT, PASS, touch, WAIT_FOR_CRASH, waitForFile } from "../support/snippets.ts";

test("a test that kills the executor during another experiment's setup does not abort that experiment", async () => {
  const app = project({
    "agents/echo.ts": echo["agents/echo.ts"],
    "experiments/a.ts": echoWith('evals: ["culprit"]'),
    "experiments/b.ts": echoWith(
      `evals: ["fine"], async setup() { ${touch("entered")} ${WAIT_FOR_CRASH} }, teardown() { ${touch("down")} }`,
    ),
    "evals/culprit.eval.ts": evalOf(`${waitForFile("entered")} ${CRASH_IN_SIGHT}`),
    "evals/fine.eval.ts": evalOf(PASS),
  });
  expect((await app.exp(["--all"])).receipt).toMatchObject({ completion: "completed", passed: 1, errored: 1 });
  expect(app.read("down")).toBe("x");
});

test("a setup that kills the executor aborts its own experiment, and no attempt of another", async () => {
  const app = project({
    "agents/echo.ts": echo["agents/echo.ts"],
    "experiments/a.ts": echoWith(""),
    "experiments/b.ts": echoWith(`async setup() { ${waitForFile("started")} ${CRASH_IN_SIGHT} }`),
    "evals/fine.eval.ts": evalOf(`${touch("started")} ${WAIT_FOR_CRASH} ${PASS}`),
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
    "evals/b.eval.ts": evalOf(`${waitForFile("started")} ${CRASH}`),
  });
  const { child, done } = app.start(["exp", "--json"]);
  await until(() => app.has("started") && app.read("started") === "xx");
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
  expect(app.read("down")).toBe("x");
});

test("an agent that was edited before a restart is not run under the old fingerprint", async () => {
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(`${WAIT_FOR_CRASH} ${PASS}`),
    "evals/b.eval.ts": evalOf(`require("node:fs").appendFileSync("agents/echo.ts", "//"); ${CRASH_IN_SIGHT}`),
  });
  await app.exp();
  expect((await app.attempt("a")).error.code).toBe("changed");
});

test("an eval that was edited before a restart is errored, and the others still run", async () => {
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(`require("node:fs").appendFileSync("evals/b.eval.ts", "//"); ${CRASH}`),
    "evals/b.eval.ts": evalOf(PASS),
    "evals/c.eval.ts": evalOf(PASS),
  });
  const { events, receipt } = await app.exp(["--max-concurrency", "1"]);
  const errors = events.filter(({ event }) => event === "error").map(({ evalId, code }) => `${evalId} ${code}`);
  expect([errors, receipt.passed]).toEqual([["a crash", "b changed"], 1]);
});

test("what a culprit spent before it crashed is in the receipt", async () => {
  using server = agentServer();
  const app = project({
    "experiments/local.ts": experimentOn(server.url, { usage: costing(1) }),
    "evals/a.eval.ts": evalOf(`await t.send("a"); ${CRASH}`),
  });
  expect((await app.exp()).receipt).toMatchObject({ errored: 1, costUSD: 1 });
});

test("attempts that were lost in a crash start again only if the budget has room", async () => {
  using server = agentServer();
  // The first attempt passes, the second waits, and the third crashes.
  const body = `await t.send("a"); ${touch("sent")} const count = () => require("node:fs").statSync("sent").size;
    if (count() === 3) ${CRASH} if (count() > 1) await new Promise(() => {}); ${PASS}`;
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
    "evals/junk.eval.ts": evalOf(`require("node:fs").writeSync(3, "junk\\n"); ${PASS}`),
    "evals/fine.eval.ts": evalOf(PASS),
  });
  expect((await app.exp()).receipt).toMatchObject({ passed: 1, errored: 1 });
});

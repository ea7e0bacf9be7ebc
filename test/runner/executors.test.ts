import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import * as fc from "fast-check";
import { nextState } from "../../src/runner/recovery/executor-states.ts";
import { agentServer, experimentOn, gathering, numbered } from "../support/agent-server.ts";
import { echo, echoWith, evalOf, processesIn, project, until } from "../support/project.ts";
import { CRASH } from "../support/snippets.ts";

const note = (path, text) => `require("node:fs").appendFileSync("${path}", ${text} + "\\n");`;
const lines = (app, path) => app.read(path).trim().split("\n");

const casesWith = (count, body, fields) => ({
  "evals/case.eval.ts": numbered(count, fields)["evals/case.eval.ts"].replace("t.messageIncludes(n);", `${body} $&`),
});

/** An experiment whose agent answers rightly only while APP_MODEL is `good`. */
const modelled = ({ top = "", fields = "" }) => `import { defineAgent, defineExperiment } from "niceeval";
${top}
export default defineExperiment({ ${fields} agent: defineAgent({ name: "app", async send({ text }) {
  await Bun.sleep(5);
  const reply = process.env.APP_MODEL === "good" ? text : "no idea";
  return { status: "completed", events: [{ type: "message", role: "assistant", text: reply }] };
} }) });`;

test.each([
  ["in setup", (model) => ({ fields: `setup() { process.env.APP_MODEL = "${model}"; },` })],
  ["as its file loads", (model) => ({ top: `process.env.APP_MODEL = "${model}";` })],
])("what one experiment sets %s never reaches another", async (_, setting) => {
  const app = project({
    ...numbered(20),
    "experiments/bad.ts": modelled(setting("bad")),
    "experiments/good.ts": modelled(setting("good")),
  });
  const { events, receipt } = await app.exp(["--all"]);
  expect(receipt).toMatchObject({ passed: 20, failed: 20 });
  expect(new Set(events.filter(({ event }) => event === "failure").map((each) => each.experimentId))).toEqual(
    new Set(["bad"]),
  );
});

test("experiments of one file have a process each, and a selector need match only one of them", async () => {
  const app = project({
    "agents/echo.ts": echo["agents/echo.ts"],
    "experiments/pair.ts": echoWith("").replace(
      /export default.*/,
      'export default { a: defineExperiment({ agent, evals: ["x"] }), b: defineExperiment({ agent, evals: ["y"] }) };',
    ),
    "evals/x.eval.ts": evalOf(`${note("pids", "process.pid")} t.check(1, m.equals(1));`),
    "evals/y.eval.ts": evalOf(`${note("pids", "process.pid")} t.check(1, m.equals(1));`),
  });
  expect((await app.exp(["pair"])).receipt.passed).toBe(2);
  expect(new Set(lines(app, "pids")).size).toBe(2);
  expect((await app.exp(["pair", "x"])).receipt).toMatchObject({ passed: 1, exitCode: 0 });
});

const BALLAST = "globalThis.ballast = Buffer.alloc(200 * 2 ** 20, 1);";

function holdsBallast(pid) {
  try {
    return /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] > 200 * 1024;
  } catch {
    return false;
  }
}

test("memory bounds the executors that run suspects after a crash", async () => {
  let most = 0;
  using server = agentServer(async (text, { sent }) => {
    // At first only the culprit is answered, once all eight are running. Then two suspects must run at once.
    const isFirstTry = sent.length <= 8;
    if (isFirstTry && text !== "7") return new Promise(() => {});
    await until(() => sent.length >= (isFirstTry ? 8 : 10));
    most = Math.max(most, processesIn(app).filter(holdsBallast).length);
    return text;
  });
  const app = project({
    ...casesWith(8, `if (n === "7") ${CRASH}`),
    "experiments/local.ts": BALLAST + experimentOn(server.url),
  });
  const { receipt } = await app.exp([], { env: { NICEEVAL_EXECUTOR_MEMORY_MB: "700" } });
  expect([receipt.passed, receipt.errored, most]).toEqual([7, 1, 2]);
});

test.each([[[]], [["--budget", "1"]]])("experiments take turns when memory holds only one, with %p", async (args) => {
  const experiment = (id) =>
    BALLAST +
    experimentOn(server.url, {
      usage: "{ inputTokens: 1, outputTokens: 1, costUSD: 0.01 }",
      fields: `setup() { ${note("hooks", `"+${id}"`)} }, teardown() { ${note("hooks", `"-${id}"`)} },`,
    });
  using server = agentServer();
  const app = project({
    ...numbered(2),
    ...Object.fromEntries([..."abc"].map((id) => [`experiments/${id}.ts`, experiment(id)])),
  });
  const { receipt } = await app.exp(["--all", ...args], { env: { NICEEVAL_EXECUTOR_MEMORY_MB: "300" } });
  expect(receipt).toMatchObject({ passed: 6, exitCode: 0 });
  expect(lines(app, "hooks").join("")).toMatch(/^(\+(.)-\2){3,}$/);
});

test("a grader that holds the process is not counted against other attempts, and nothing is paid twice", async () => {
  // All the answers come together, so the last attempt waits behind 15 graders.
  using server = gathering(16);
  const grader = 'require("node:child_process").execFileSync("sleep", ["0.4"]); t.maxDuration(2000);';
  const app = project({
    ...casesWith(16, grader, "timeoutMs: 3000,"),
    "experiments/local.ts": experimentOn(server.url, { fields: "setup() {}," }),
  });
  const { events, receipt } = await app.exp();
  expect(events.filter(({ event }) => event === "error" || event === "failure")).toEqual([]);
  expect([receipt.passed, server.sent.length]).toEqual([16, 16]);
});

test("an agent that holds the process itself is charged for that", async () => {
  const app = project({
    ...casesWith(4, "t.maxDuration(1000);"),
    ...echo,
    "agents/echo.ts": echo["agents/echo.ts"].replace(
      "({ text }) => ({",
      "({ text }) => (Bun.sleepSync(text === '2' ? 1200 : 0), {",
    ),
  });
  const { events, receipt } = await app.exp();
  expect([receipt.passed, events[1].evalId]).toEqual([3, "case/2"]);
});

test.skipIf(availableParallelism() < 2).each([
  ["spreads over cores", "", true],
  ["stays in one executor when the experiment has hooks", "setup() {}", false],
  ["spreads with hooks that opt in", "setup() {}, spread: true", true],
])("work that holds the process %s", async (_, fields, spreads) => {
  const app = project({
    ...echo,
    ...casesWith(spreads ? 80 : 30, `Bun.sleepSync(50); ${note("pids", "process.pid")}`),
    "experiments/local.ts": echoWith(fields),
  });
  expect((await app.exp()).code).toBe(0);
  expect(new Set(lines(app, "pids")).size > 1).toBe(spreads);
});

test("whatever steps come, an executor never returns to a state that it has left", async () => {
  const steps = ["start", "loaded", "setUp", "silent", "retire", "tornDown", "dismiss", "exit"];
  await fc.assert(
    fc.property(fc.array(fc.constantFrom(...steps), { maxLength: 20 }), (taken) => {
      const states = ["queued"];
      for (const step of taken)
        if (nextState(states.at(-1), step) !== states.at(-1)) states.push(nextState(states.at(-1), step));
      expect(new Set(states).size).toBe(states.length);
      expect(nextState(states.at(-1), "exit")).toBe("ended");
    }),
    { seed: 3 },
  );
});

test("project code has one environment, however it names it, and its children get no flags of ours", async () => {
  const body = `t.check([Bun.env === process.env, import.meta.env === process.env], m.equals([true, true]));
    t.check(Bun.spawnSync(["printenv", "BUN_OPTIONS"]).stdout.toString(), m.equals(""));`;
  expect((await project({ ...echo, "evals/a.eval.ts": evalOf(body) }).exp()).receipt.passed).toBe(1);
});

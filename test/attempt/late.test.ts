import { expect, test } from "bun:test";
import { nextState, RUNNING } from "../../src/attempt/state.ts";
import { echo, evalOf, project } from "../support/project.ts";

const pinned = { ...echo, "agents/echo.ts": echo["agents/echo.ts"].replace("name:", 'version: "1", name:') };
const passing = (more, fields) => evalOf(`await t.send("hi"); t.succeeded();\n${more}`, fields);
const leaving = (work, fields) => passing(`[1].forEach(async () => { await Bun.sleep(30); ${work} });`, fields);
/** Work that no watch sees, since an interval is usually the application's. */
const unseen = (work, fields, ended = "t.signal.aborted") =>
  passing(
    `let ticks = 0; const id = setInterval(() => { if (!${ended} || ++ticks < 3) return; clearInterval(id); ${work} }, 5);`,
    fields,
  );
const verdicts = async (app) =>
  Object.fromEntries(Object.entries(await app.attempts()).map(([id, { verdict }]) => [id, verdict]));
const MISS = "t.check(1, m.equals(2));";

test("work that a test leaves pending is waited for, and its assertions count", async () => {
  using slow = Bun.serve({ port: 0, hostname: "127.0.0.1", fetch: () => Bun.sleep(700).then(() => new Response()) });
  const app = project({
    ...echo,
    "evals/for-each.eval.ts": passing(`[1, 2].forEach(async () => { await Bun.$\`sleep 0.7\`; ${MISS} });`),
    "evals/timer.eval.ts": passing(`const sleep = (ms) => new Promise((r) => setTimeout(r, ms));
      [1].map(async () => { await sleep(400); await sleep(400); ${MISS} });`),
    "evals/timers-promises.eval.ts": `import { setTimeout as sleep } from "node:timers/promises";
      ${passing(`sleep(700).then(() => { ${MISS} });`)}`,
    "evals/bun-sleep.eval.ts": passing(`Bun.sleep(700).then(() => { ${MISS} });`),
    "evals/fetch.eval.ts": passing(`fetch("${slow.url}").then(() => { ${MISS} });`),
    "evals/sends.eval.ts": leaving('t.check((await t.send("again")).message, m.equals("again"));'),
    "evals/throws.eval.ts": leaving('throw new Error("too late");'),
  });
  await app.exp();
  expect(await verdicts(app)).toEqual({
    "for-each": "failed",
    timer: "failed",
    "timers-promises": "failed",
    "bun-sleep": "failed",
    fetch: "failed",
    sends: "passed",
    throws: "errored",
  });
  expect((await app.attempt("sends")).assertions).toHaveLength(2);
});

test("work that outlasts the grace is named, and its attempt is never carried", async () => {
  const app = project({
    ...pinned,
    "evals/far-off.eval.ts": passing(`setTimeout(() => { ${MISS} }, 3_600_000);`, "graceMs: 600_000,"),
    "evals/tidy.eval.ts": leaving(""),
  });
  const { events } = await app.exp();
  const warnings = events.filter(({ event }) => event === "warning").map(({ message }) => message);
  expect(warnings.join("\n")).toContain("a timer at evals/far-off.eval.ts:5");
  expect((await app.exp()).receipt).toMatchObject({ passed: 2, reused: 1 });
});

test("a forEach callback that outlasts the grace leaves no pass", async () => {
  const app = project({
    ...echo,
    "evals/hangs.eval.ts": passing("[1].forEach(() => new Promise(() => {}));", "graceMs: 50,"),
  });
  expect((await app.exp()).receipt).toMatchObject({ errored: 1, exitCode: 1 });
  expect((await app.attempt("hangs")).error).toMatchObject({ code: "missing-await", line: 5 });
});

test("the application's own timers, and those that are cleared or unref'd, are not waited for", async () => {
  const app = project({
    ...echo,
    "agents/echo.ts": echo["agents/echo.ts"].replace("=> ({", "=> (setTimeout(() => {}, 500_000), {"),
    "evals/a.eval.ts": passing(
      "setInterval(() => {}, 10); setTimeout(() => {}, 500_000).unref(); clearTimeout(setTimeout(() => {}, 500_000));",
      "graceMs: 600_000, setup() { setTimeout(() => {}, 500_000); },",
    ),
  });
  const { code, events } = await app.exp();
  expect([code, events.filter(({ event }) => event === "warning")]).toEqual([0, []]);
});

test("a pass does not stand when work that nothing saw asserts, sends or throws", async () => {
  const app = project({
    ...pinned,
    "evals/asserts.eval.ts": unseen(MISS),
    "evals/catches.eval.ts": unseen(`try { ${MISS} } catch {}`),
    "evals/sends.eval.ts": unseen('t.send("again");'),
    "evals/throws.eval.ts": unseen('throw new Error("too late");'),
    "evals/in-teardown.eval.ts": unseen(
      "globalThis.endTeardown(); t.usedNoTools();",
      "teardown: () => new Promise((resolve) => { globalThis.endTeardown = resolve; }),",
      "globalThis.endTeardown",
    ),
    "evals/harmless.eval.ts": unseen(""),
  });
  const { code, events, receipt } = await app.exp();
  expect({ code, ...receipt }).toMatchObject({ code: 1, passed: 1, errored: 5 });
  const errors = events.filter(({ event }) => event === "error");
  expect(Object.fromEntries(errors.map(({ evalId, code, line }) => [evalId, `${code}:${line}`]))).toEqual({
    asserts: "missing-await:5",
    catches: "missing-await:5",
    sends: "missing-await:5",
    throws: "unhandled:5",
    "in-teardown": "missing-await:5",
  });
  expect(events.filter(({ event }) => event === "warning")).toEqual([]);
  expect(await app.attempt("asserts")).toMatchObject({
    summary: { verdict: "errored", cause: "equals(2) was called after its test had ended." },
    assertions: [{ name: "succeeded()" }],
  });
  expect((await app.exp()).receipt).toMatchObject({ reused: 1, errored: 5 });
});

test("late work leaves a failure as it is, and a teardown's late error is a warning", async () => {
  const app = project({
    ...echo,
    "evals/failed.eval.ts": unseen("t.check(1, m.equals(1));").replace("t.succeeded();", MISS),
    "evals/tidy.eval.ts": passing("", 'teardown() { setTimeout(() => { throw new Error("untidy"); }, 30); },'),
  });
  const { events, receipt } = await app.exp();
  expect(receipt).toMatchObject({ passed: 1, failed: 1, errored: 0 });
  expect(events.find(({ event }) => event === "warning").message).toContain("untidy");
});

test("work that spins does not keep a run from ending", async () => {
  expect((await project({ ...echo, "evals/a.eval.ts": unseen("for (;;);") }).exp()).code).toBe(0);
  const awaited = project({ ...echo, "evals/a.eval.ts": leaving("for (;;);", "timeoutMs: 300,") });
  expect((await awaited.exp()).receipt.errored).toBe(1);
});

test("a rejection that a slow test leaves unhandled errors it, and no neighbour in its lane", async () => {
  const app = project({
    ...echo,
    "evals/x.eval.ts": `import { defineEvals } from "niceeval";
      export default defineEvals([0, 1, 2, 3, 4, 5, 6, 7], { id: String }, (n) => ({
        async test(t) { await t.send("a"); await Bun.sleep(25); t.succeeded(); if (n % 2) Promise.reject(new Error("stray")); },
      }));`,
  });
  const { stdout } = await app.run(["exp", "--max-concurrency", "1"]);
  expect(stdout.match(/^. x\/\d/gm)).toEqual(["✓ x/0", "! x/1", "✓ x/2", "! x/3", "✓ x/4", "! x/5", "✓ x/6", "! x/7"]);
});

test("the first fault after grading overturns a pass, whenever it comes, and nothing else", () => {
  const run = (steps) =>
    steps.map((on) => (typeof on === "string" ? { on } : { on: "fault", fault: on })).reduce(nextState, RUNNING);
  const [first, second] = [{ message: "first" }, { message: "second" }];
  const life = ["graded", "closed", "reportedAsPassed"];
  expect(run(life)).toEqual({ name: "passed" });
  for (const at of [1, 2, 3])
    expect(run([...life.toSpliced(at, 0, first), second])).toEqual({ name: "overturned", fault: first });
  expect(run(["graded", "closed", first]).name).toBe("closed");
});

import { expect, test } from "bun:test";
import { echo, evalOf, project } from "../support/project.ts";

const pinned = { ...echo, "agents/echo.ts": echo["agents/echo.ts"].replace("name:", 'version: "1", name:') };
const leaving = (work, fields) =>
  evalOf(`await t.send("hi"); t.succeeded();\n[1].forEach(async () => { await Bun.sleep(30); ${work} });`, fields);

test("a pass does not stand when work that its test left running asserts, sends or throws", async () => {
  const app = project({
    ...pinned,
    "evals/asserts.eval.ts": leaving("t.check(1, m.equals(2));"),
    "evals/catches.eval.ts": leaving("try { t.check(1, m.equals(2)); } catch {}"),
    "evals/sends.eval.ts": leaving('await t.send("again");'),
    "evals/throws.eval.ts": leaving('throw new Error("too late");'),
    "evals/in-teardown.eval.ts": leaving("t.usedNoTools();", "teardown: () => Bun.sleep(200),"),
    "evals/harmless.eval.ts": leaving(""),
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
    "evals/failed.eval.ts": evalOf("t.check(1, m.equals(2)); setTimeout(() => t.check(1, m.equals(1)), 30);"),
    "evals/tidy.eval.ts": leaving("", 'teardown() { setTimeout(() => { throw new Error("untidy"); }, 30); },'),
  });
  const { events, receipt } = await app.exp();
  expect(receipt).toMatchObject({ passed: 1, failed: 1, errored: 0 });
  expect(events.find(({ event }) => event === "warning").message).toContain("untidy");
});

test("work that never ends, or spins, does not keep a run from ending", async () => {
  for (const work of ["setInterval(() => {}, 10);", "for (;;);"]) {
    const { code } = await project({ ...echo, "evals/a.eval.ts": leaving(work) }).exp();
    expect(code).toBe(0);
  }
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

import { expect, test } from "bun:test";
import { puppet } from "../support/cases.ts";
import { echo, evalOf, project } from "../support/project.ts";
import { NOTE, PASS } from "../support/snippets.ts";

const hooked = (setup = "") => ({
  "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval"; ${NOTE}
export default defineExperiment({ model: "m", setup(ctx) { note("experiment.setup " + ctx.experimentId); ${setup} }, teardown: () => note("experiment.teardown"),
  agent: defineAgent({ name: "a", setup: (_, { evalId, attempt, model }) => note("agent.setup " + [evalId, attempt, model]), teardown: () => note("agent.teardown"),
    send: () => (note("send"), { status: "completed", events: [] }) }) });`,
});
const notes = (app) => app.read("notes").trim().split("\n");

test("hooks run in order, and share one sandbox object per attempt", async () => {
  const app = project({
    ...hooked(),
    "evals/a.eval.ts": `${NOTE} const kept = new WeakMap();${evalOf(
      'await t.send("x"); t.check(kept.get(t.sandbox), m.equals(1));',
      'setup(sandbox) { note("eval.setup " + kept.has(sandbox)); kept.set(sandbox, 1); }, teardown: (sandbox, ctx) => note("eval.teardown " + kept.get(sandbox) + ctx.signal.aborted),',
    )}`,
  });
  expect((await app.exp(["--attempts", "2", "--max-concurrency", "1"])).code).toBe(0);
  const attempt = (n) => ["eval.setup false", `agent.setup a,${n},m`, "send", "eval.teardown 1false", "agent.teardown"];
  expect(notes(app)).toEqual(["experiment.setup local", ...attempt(0), ...attempt(1), "experiment.teardown"]);
});

test("teardown follows a setup that threw, and the error names its phase", async () => {
  const app = project({
    ...hooked(),
    "evals/a.eval.ts":
      NOTE + evalOf(PASS, 'setup() { throw new Error("no db"); }, teardown: () => note("eval.teardown"),'),
  });
  const { events } = await app.exp();
  expect(events[1]).toMatchObject({ event: "error", phase: "eval.setup", message: "no db" });
  expect(notes(app)).toEqual(["experiment.setup local", "eval.teardown", "experiment.teardown"]);
});

test("a teardown that throws leaves a diagnostic and the verdict", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": evalOf(PASS, 'teardown() { throw new Error("busy"); },') });
  expect((await app.exp()).code).toBe(0);
  expect((await app.attempt("a")).diagnostics).toMatchObject([
    { code: "teardown-failed", message: "eval.teardown failed: busy" },
  ]);
});

test("an experiment whose setup throws is aborted, said once, and torn down", async () => {
  const app = project({ ...hooked('throw new Error("port in use");'), "evals/a.eval.ts": evalOf(PASS) });
  const { code, events, receipt } = await app.exp();
  expect(events.filter(({ event }) => event === "error")).toMatchObject([
    { phase: "experiment.setup", message: "port in use" },
  ]);
  expect([code, receipt.completion, receipt.notRecorded]).toEqual([2, "aborted", 1]);
  expect(notes(app).at(-1)).toBe("experiment.teardown");
});

test("a timeout holds against code that ignores it, and later sends throw", async () => {
  // The agent answers only in the teardown, which lasts until the test has tried again.
  const moments = "const [tearingDown, tried] = [Promise.withResolvers(), Promise.withResolvers()];";
  const body = `await t.send({ text: "x", data: () => tearingDown.promise }).catch(() => {});
    await t.send("again").catch((error) => note(t.signal.aborted + " " + error.message));
    tried.resolve();`;
  const teardown = "teardown: () => (tearingDown.resolve(), tried.promise),";
  const app = project({ ...puppet(), "evals/a.eval.ts": NOTE + moments + evalOf(body, `timeoutMs: 500, ${teardown}`) });
  const { events } = await app.exp();
  expect(events[1]).toMatchObject({ code: "timeout", phase: "eval.run", line: 4 });
  expect(notes(app)).toEqual(["true Timed out after 500ms while the agent was working."]);
  const { data } = await app.json(["show"]);
  expect(data.experiments[0].summary?.passRate?.value ?? data.experiments[0].passRate.value).toBe(0);
});

test("what project code prints is stored with its attempt, and stays off stdout", async () => {
  const body = `console.log("one %d", 1); process.stdout.write("two\\n"); t.log("three"); Bun.spawnSync(["echo", "child"], { stdout: "inherit" }); ${PASS}`;
  const app = project({ ...echo, "evals/a.eval.ts": `console.log("top");${evalOf(body)}` });
  const { events, stderr } = await app.exp();
  expect(events.map(({ event }) => event)).toEqual(["start", "receipt"]);
  expect(stderr).toContain("top");
  const shown = JSON.stringify(await app.json(["show", (await app.attempts()).a.locator, "--execution"]));
  for (const text of ["one 1", "two", "three"]) expect(shown).toContain(`"${text}"`);
});

test("a stream can be piped to stdout", async () => {
  const body = `const { Readable, promises } = require("node:stream"); await promises.pipeline(Readable.from(["piped"]), process.stdout, { end: false }); ${PASS}`;
  const app = project({ ...echo, "evals/a.eval.ts": evalOf(body) });
  await app.exp();
  expect((await app.run(["show", (await app.attempts()).a.locator, "--execution"])).stdout).toContain("piped");
});

test("sendFile resolves paths by the rule, and gives the adapter the bytes", async () => {
  const app = project({
    "experiments/local.ts": echo["experiments/local.ts"],
    "agents/echo.ts": echo["agents/echo.ts"]
      .replace("({ text })", "({ files: [file] })")
      .replace("text }", "text: [file.filename, file.mimeType, atob(file.dataBase64)].join() }"),
    "evals/deep/note.txt": "near",
    "note.txt": "root",
    "evals/deep/a.eval.ts":
      evalOf(`for (const [path, text] of [["./note.txt", "near"], ["note.txt", "root"], [new URL("note.txt", import.meta.url), "near"]])
      t.check((await t.sendFile(path)).message, m.equals("note.txt,text/plain," + text));`),
  });
  expect((await app.run(["exp"], { cwd: "evals/deep" })).code).toBe(0);
});

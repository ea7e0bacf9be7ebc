import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { echo, evalOf, project } from "../support/project.ts";

const ok = evalOf("t.check(1, m.equals(1));");
const rows = (ids) => `import { defineEvals } from "niceeval"; import { isDefined } from "niceeval/expect";
export default defineEvals(${JSON.stringify(ids)}, { id: (row) => row }, (row) => ({ test: (t) => t.check(row, isDefined()) }));`;
const experiment = (fields) =>
  `import { defineExperiment } from "niceeval"; import agent from "../agents/echo.ts";\nexport default defineExperiment({ agent, ${fields} });`;
const ran = async (app, args) => {
  const { events } = await app.exp([...args, "--dry"]);
  return events.filter(({ event }) => event === "plan").map(({ evalId }) => evalId);
};

test("ids come from paths, arrays, rows and fixture folders", async () => {
  const app = project({
    ...echo,
    "evals/billing/refund.eval.ts": ok,
    "evals/button/eval.ts": ok,
    "evals/button/src/inner.eval.ts": ok,
    "evals/helper.ts": "throw new Error('imported')",
    "evals/list.eval.ts": `import { defineEval } from "niceeval"; export default [0, 1].map(() => defineEval({ test() {} }));`,
    "evals/sql.eval.ts": rows(["b", "a"]),
    "experiments/grid.ts": `import { defineExperiment } from "niceeval"; import agent from "../agents/echo.ts";
      export default { fast: defineExperiment({ agent, evals: ["sql"] }), slow: defineExperiment({ agent, evals: ({ id }) => id === "button" }) };`,
    "experiments/shared.ts": "export const x = 1;",
  });
  const { evals, experiments } = await app.json(["list"]);
  expect(evals.map(({ id }) => id)).toEqual(["billing/refund", "button", "list/0000", "list/0001", "sql/b", "sql/a"]);
  expect(experiments.map(({ id, evals }) => [id, evals.length])).toEqual([
    ["grid/fast", 2],
    ["grid/slow", 1],
    ["local", 6],
  ]);
  expect((await app.exp(["grid"])).events[0]).toMatchObject({ configs: 2, total: 3 });
  expect((await app.exp(["grid/fast,local", "sql/a"])).events[0]).toMatchObject({ configs: 2, total: 2 });
  const { code, stderr } = await app.run(["exp"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("  grid/fast\n  grid/slow\n  local")]);
});

test("a selector takes whole segments first, and imports only what can match", async () => {
  const app = project({
    ...echo,
    "evals/weather/oslo.eval.ts": evalOf("", 'tags: ["north"],'),
    "evals/weather-old/oslo.eval.ts": `require("node:fs").writeFileSync("imported", ""); ${ok}`,
    "evals/sql.eval.ts": rows(["join", "join-left", "sum"]),
  });
  expect(await ran(app, ["local", "weather"])).toEqual(["weather/oslo"]);
  expect(await ran(app, ["local", "sql/join", "./evals/weather/oslo.eval.ts"])).toEqual(["sql/join", "weather/oslo"]);
  expect(await ran(app, ["local", "--rerun", "sql/j"])).toEqual(["sql/join", "sql/join-left"]);
  expect(() => app.read("imported")).toThrow();
  expect(await ran(app, ["local", "weath"])).toEqual(["weather-old/oslo", "weather/oslo"]);
  expect(await ran(app, ["--tag", "north"])).toEqual(["weather/oslo"]);
});

test("a sample is fixed by its seed, and shards are disjoint, complete and stable", async () => {
  const ids = Array.from({ length: 40 }, (_, n) => `r${n}`);
  const app = project({ ...echo, "evals/a.eval.ts": rows(ids) });
  const sample = await ran(app, ["--sample", "5", "--seed", "1"]);
  expect(sample).toHaveLength(5);
  expect(await ran(app, ["--sample", "5", "--seed", "2"])).not.toEqual(sample);
  const shards = await Promise.all([1, 2, 3].map((n) => ran(app, ["--shard", `${n}/3`])));
  expect(shards.flat().sort()).toEqual(ids.map((id) => `a/${id}`).sort());
  app.write({ "evals/a.eval.ts": rows(["new", ...ids]) });
  expect((await ran(app, ["--shard", "2/3"])).filter((id) => id !== "a/new")).toEqual(shards[1]);
});

test.each([
  [
    "a typo in an experiment",
    { "experiments/local.ts": experiment("atempts: 2") },
    [],
    'experiments/local.ts:2: defineExperiment: unknown key "atempts". Did you mean "attempts"?',
  ],
  [
    "a typo in the config",
    { "niceeval.config.ts": "export default { timeoutMS: 1 }" },
    [],
    'Did you mean "timeoutMs"?',
  ],
  ["a missing package", { "experiments/local.ts": 'import "left-pad";' }, [], "npm install left-pad"],
  [
    "a misspelt module",
    { "experiments/local.ts": 'import "niceeval/adapters";' },
    [],
    'Did you mean "niceeval/adapter"?',
  ],
  ["no agent", { "experiments/local.ts": experiment("agent: undefined") }, [], "names no agent"],
  ["a selector that matches nothing", {}, ["local", "refnud"], "Nearest: refund"],
  ["an eval in the experiment's place", {}, ["refund"], "niceeval exp local refund"],
  ["a tag that nothing has", {}, ["--tag", "smoke"], 'the tag "smoke"'],
  ["a prefix that matches nothing", { "experiments/local.ts": experiment('evals: ["refund", "gone"]') }, [], '"gone"'],
  ["inputs that match nothing", { "experiments/local.ts": experiment('inputs: ["src/**"]') }, [], "matches no file"],
  ["two files with one id", { "evals/refund/eval.ts": ok }, [], "both give the eval id"],
  ["a timeout without its unit", {}, ["--timeout", "90"], "--timeout"],
  ["flags that clash", {}, ["--resume", "--rerun"], "cannot be used together"],
  ["a judge with no model", { "evals/refund.eval.ts": evalOf("", "judge: true,") }, [], "NICEEVAL_JUDGE_MODEL"],
  [
    "a config that kills its process",
    { "niceeval.config.ts": 'process.kill(process.pid, "SIGKILL");' },
    [],
    "niceeval.config.ts",
  ],
  ["a .env in UTF-16", { ".env": Buffer.from("\ufeffA=1", "utf16le") }, [], "Save it as UTF-8"],
])("%s gives one message, no stack and exit 2", async (_, files, args, message) => {
  const app = project({ ...echo, "evals/refund.eval.ts": ok, ...files });
  const { code, stdout, stderr } = await app.run(["exp", ...args]);
  expect(stderr).toContain(message);
  expect([code, stdout, stderr.match(/^error:/gm).length, /^\s+at /m.test(stderr)]).toEqual([2, "", 1, false]);
  expect((await app.exp(args)).events.map(({ event }) => event)).toEqual(["start", "error", "receipt"]);
});

test("a file that does not load is one errored attempt, and the rest run", async () => {
  const broken = {
    syntax: ["\nexport default {{", { line: 2, code: "syntax" }],
    typo: [evalOf("", "tgas: [],"), { line: 3, message: expect.stringContaining('Did you mean "tags"') }],
    duplicate: [rows(["a", "a"]), { message: expect.stringContaining('duplicate id "a"') }],
    empty: [rows([]), { message: expect.stringContaining("no evals") }],
    bare: ["export const x = 1;", { message: "It has no default export." }],
    package: ['// left-pad\nimport pad from "left-pad"; export default pad;', { line: 2, code: "missing-module" }],
    misplaced: [
      'import {\n  defineEval,\n  includes } from "niceeval"; export default defineEval(includes);',
      { line: 3, fix: 'Did you mean: import { includes } from "niceeval/expect"' },
    ],
    exits: ["process.exit(0);", { code: "exit" }],
    dies: ['process.kill(process.pid, "SIGKILL");', { code: "crash" }],
    waits: ["await new Promise(() => {});", { code: "timeout" }],
  };
  const app = project({
    ...echo,
    "evals/ok.eval.ts": ok,
    ...Object.fromEntries(Object.entries(broken).map(([id, [text]]) => [`evals/${id}.eval.ts`, text])),
  });
  const { code, events, receipt } = await app.exp(["--attempts", "2", "--timeout", "5s"]);
  expect([code, receipt.passed, receipt.errored]).toEqual([1, 2, 10]);
  for (const [id, [, error]] of Object.entries(broken)) {
    expect(events.find(({ evalId }) => evalId === id)).toMatchObject({
      phase: "eval.load",
      file: `evals/${id}.eval.ts`,
      ...error,
    });
  }
});

test("a project's own packages, paths and zod are used, but never its niceeval or its preload", async () => {
  const pkg = (name, code) => ({
    [`node_modules/${name}/package.json`]: '{ "type": "module", "exports": "./main.js" }',
    [`node_modules/${name}/main.js`]: code,
  });
  const app = project({
    ...echo,
    ...pkg("zod", 'export const own = "zod";'),
    ...pkg("niceeval", 'throw new Error("the installed copy");'),
    "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
    ...(process.env.NICEEVAL_TEST_BINARY && { "bunfig.toml": 'preload = ["./missing.ts"]' }),
    "lib/word.ts": 'export const word = "paths";',
    "evals/a.eval.ts": `import { own } from "zod"; import { word } from "@/word";${evalOf('t.check(own + word, m.equals("zodpaths"));')}`,
  });
  expect((await app.exp()).receipt.passed).toBe(1);
});

test.each([
  ["as it is", "A=file\nB=two words\n"],
  ["with a BOM, CRLF, export, quotes and comments", '\ufeff# note\r\nexport A = file\r\n\r\nB="two words" # why\r\n'],
])(".env %s is loaded under the real environment", async (_, text) => {
  const app = project({
    ...echo,
    ".env": `${text}NICEEVAL_ATTEMPTS=2\nC=file`,
    "evals/a.eval.ts": evalOf(
      't.check(["A", "B", "C"].map((name) => process.env[name]), m.equals(["file", "two words", "real"]));',
    ),
  });
  expect((await app.exp([], { env: { C: "real" } })).receipt).toMatchObject({ passed: 2, failed: 0 });
});

test("links in evals/ that lead round in a circle are passed over", async () => {
  const app = project({ ...echo, "evals/sub/a.eval.ts": evalOf("t.check(1, m.equals(1));") });
  symlinkSync("..", join(app.root, "evals/sub/up"));
  symlinkSync("self", join(app.root, "evals/self"));
  expect((await app.exp()).receipt).toMatchObject({ passed: 1, exitCode: 0 });
});

test("a project with no evals is told which file may be misnamed", async () => {
  const { code, stderr } = await project({ ...echo, "evals/refund.test.ts": "" }).run(["exp"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("If evals/refund.test.ts is one, rename it.")]);
});

test("an agent can be an instance of a class", async () => {
  const app = project({
    ...echo,
    "agents/echo.ts": `import { defineAgent } from "niceeval";
      class Shop { name = "shop"; greeting = "hello"; #ready = false;
        setup() { this.#ready = true; }
        send() { return { status: "completed", events: [{ type: "message", role: "assistant", text: this.greeting + this.#ready }] }; } }
      export default defineAgent(new Shop());`,
    "evals/a.eval.ts": evalOf('await t.send("a"); t.messageIncludes("hellotrue");'),
  });
  expect((await app.exp()).receipt).toMatchObject({ passed: 1 });
});

import { expect, test } from "bun:test";
import { evalOf, project } from "../support/project.ts";

const experiment = (
  fields = "",
) => `import { defineAgent, defineExperiment } from "niceeval"; import { loadText } from "niceeval/loaders";
export default defineExperiment({ model: "m", ${fields}
  agent: defineAgent({ name: "a", version: "1", send: () => ({ status: "completed", events: [], usage: { inputTokens: 1e6, outputTokens: 0 } }) }) });`;
const plain = evalOf('await t.send("a"); t.succeeded();');

test("a new price reruns the evals that assert on cost, and no others", async () => {
  const priced = (usd) => ({
    "niceeval.config.ts": `export default { pricing: { m: { inputPerMTok: ${usd}, outputPerMTok: 0 } } };`,
  });
  const app = project({
    ...priced(1),
    "experiments/local.ts": experiment(),
    "evals/plain.eval.ts": plain,
    "evals/cheap.eval.ts": evalOf('await t.send("a"); t.maxCost(2);'),
  });
  await app.exp();
  expect((await app.exp()).receipt).toMatchObject({ passed: 2, reused: 2 });
  app.write(priced(3));
  expect((await app.exp()).receipt).toMatchObject({ passed: 1, failed: 1, reused: 1 });
});

test("a file that the experiment's setup loaded counts for its attempts", async () => {
  const app = project({
    "seed.sql": "1",
    "experiments/local.ts": experiment('async setup() { await Bun.sleep(1); await loadText("seed.sql"); },'),
    "evals/plain.eval.ts": plain,
  });
  await app.exp();
  expect((await app.exp()).receipt.reused).toBe(1);
  app.write({ "seed.sql": "2" });
  expect((await app.exp(["--dry"])).events[1]).toMatchObject({ action: "run", reason: "file seed.sql changed" });
});

test("a file that is saved just after it was imported does not take the credit for that result", async () => {
  const save = `await Bun.sleep(50); await Bun.write("lib/wanted.ts", "export default 2;");`;
  const app = project({
    "experiments/local.ts": experiment(),
    "lib/wanted.ts": "export default 1;",
    "evals/a.eval.ts": `import wanted from "../lib/wanted.ts"; if (wanted === 1) { ${save} }${evalOf("t.check(1, m.equals(wanted));")}`,
  });
  expect([(await app.exp()).code, (await app.exp()).code]).toEqual([0, 1]);
});

const plan = async (app) =>
  Object.fromEntries(
    (await app.exp(["--dry"])).events.flatMap(({ evalId, action }) => (action ? [[evalId, action]] : [])),
  );
const withFs = (source) => `import * as fs from "node:fs"; import { readFile } from "node:fs/promises";\n${source}`;
const checking = (value, head = "") => withFs(`${head}\n${evalOf(`t.check(await ${value}, m.isDefined());`)}`);

test("a file that an eval reads without a loader counts too", async () => {
  const reads = {
    sync: checking('fs.readFileSync("data.txt")'),
    promised: checking('readFile(new URL("../data.txt", import.meta.url))'),
    streamed: checking('fs.createReadStream("data.txt").toArray()'),
    bun: checking('Bun.file("data.txt").text()'),
    top: checking("data", 'const data = fs.readFileSync("data.txt");'),
    imported: checking("data", 'import { data } from "../lib/data.ts";'),
    helped: checking("read()", 'import { read } from "../lib/read.ts";'),
  };
  const app = project({
    "data.txt": "1",
    "lib/data.ts": withFs('export const data = await readFile("data.txt");'),
    "lib/read.ts": withFs('export const read = () => fs.readFileSync("data.txt");'),
    "experiments/local.ts": experiment(),
    "evals/plain.eval.ts": plain,
    ...Object.fromEntries(Object.entries(reads).map(([id, source]) => [`evals/${id}.eval.ts`, source])),
  });
  await app.exp();
  expect((await app.exp()).receipt).toMatchObject({ passed: 8, reused: 8 });
  app.write({ "data.txt": "2" });
  expect(await plan(app)).toEqual({
    ...Object.fromEntries(Object.keys(reads).map((id) => [id, "run"])),
    plain: "carry",
  });
});

test("what the agent reads, an attempt's output and .env do not count", async () => {
  const app = project({
    "state.txt": "1",
    ".env": "A=1",
    "experiments/local.ts": withFs(
      experiment().replace("events: []", 'data: fs.readFileSync("state.txt").length, events: []'),
    ),
    "evals/a.eval.ts": withFs(
      evalOf(`await t.send("a"); t.succeeded(); fs.readFileSync(".env");
        await Bun.sleep(20); fs.writeFileSync("out.txt", "1"); fs.readFileSync("out.txt");`),
    ),
  });
  await app.exp();
  app.write({ "state.txt": "2", ".env": "A=2", "out.txt": "2" });
  expect(await plan(app)).toEqual({ a: "carry" });
});

test("rows from a JSON file that was read directly each count for their own eval", async () => {
  const cases = (second, policy = "p") => ({
    "cases.json": JSON.stringify({ policy, rows: [{ id: "a" }, { id: "b", second }] }),
  });
  const app = project({
    ...cases(1),
    "experiments/local.ts": experiment(),
    "evals/x.eval.ts": withFs(`import { defineEvals } from "niceeval";
      export default defineEvals(JSON.parse(fs.readFileSync("cases.json", "utf8")).rows, { id: (row) => row.id },
        () => ({ async test(t) { await t.send("a"); t.succeeded(); } }));`),
  });
  await app.exp();
  app.write(cases(2));
  expect(await plan(app)).toEqual({ "x/a": "carry", "x/b": "run" });
  app.write(cases(1, "q"));
  expect(await plan(app)).toEqual({ "x/a": "run", "x/b": "run" });
});

test("a load that a module caches counts for each eval that it serves, and one that it does not for its caller", async () => {
  const using = (value, top = "") => checking(value, `import { fixture, policy, tone } from "../lib/data.ts";${top}`);
  const app = project({
    ...Object.fromEntries(["policy", "tone", "one", "two"].map((name) => [name, "1"])),
    "lib/data.ts": `import { loadText } from "niceeval/loaders"; let p, o;
      export const policy = () => (p ??= loadText("policy"));
      export const tone = () => (o ??= loadText("tone"));
      export const fixture = (name) => loadText(name);`,
    "experiments/local.ts": experiment("maxConcurrency: 1,"),
    "evals/a.eval.ts": using('fixture("one").then(policy)', "await tone();"),
    "evals/b.eval.ts": using('fixture("two").then(policy)', "await tone();"),
    "evals/c.eval.ts": using("policy()", "await tone();"),
    "evals/plain.eval.ts": plain,
  });
  await app.exp();
  const reruns = { policy: ["a", "b", "c"], tone: ["a", "b", "c"], two: ["b"] };
  for (const [name, ids] of Object.entries(reruns)) {
    app.write({ [name]: "2" });
    expect(Object.entries(await plan(app)).flatMap(([id, action]) => (action === "run" ? id : []))).toEqual(ids);
    app.write({ [name]: "1" });
  }
});

test.each([
  ["rows", "rows[0].answer", "run"],
  ["rows", "rows.slice(0, 1)", "run"],
  ["rows.filter(Boolean)", "[...rows].pop()", "run"],
  ["rows", "rows.length", "carry"],
  ["rows.filter(Boolean)", "row.answer", "carry"],
])("with defineEvals(%s) and a test that reads %s, an edit to another row makes it %s", async (list, read, action) => {
  const app = project({
    "rows.csv": "id,answer\na,1\nb,1",
    "experiments/local.ts": experiment(),
    "evals/x.eval.ts": `import { defineEvals } from "niceeval"; import { loadCsv } from "niceeval/loaders";
      const rows = await loadCsv("rows.csv");
      export default defineEvals(${list}, { id: (row) => row.id },
        (row) => ({ async test(t) { await t.send(String(${read})); t.succeeded(); } }));`,
  });
  await app.exp();
  app.write({ "rows.csv": "id,answer\na,2\nb,1" });
  expect(await plan(app)).toEqual({ "x/a": "run", "x/b": action });
});

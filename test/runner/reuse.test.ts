import { describe, expect, test } from "bun:test";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { echo, evalOf, project, until } from "../support/project.ts";

const ok = 'await t.send("x"); t.succeeded();';
const base = {
  "agents/agent.ts": `import { defineAgent } from "niceeval";
    export default defineAgent({ name: process.env.NAME ?? "a", version: async () => process.env.DEPLOYED ?? "1", send: () => ({ status: "completed", events: [] }) });`,
  "experiments/local.ts": `import { defineExperiment } from "niceeval"; import agent from "../agents/agent.ts";
    export default defineExperiment({ agent, attempts: 1, inputs: ["app/**"], model: process.env.MODEL ?? "m", flags: { tone: process.env.TONE ?? "dry" } });`,
  "app/main.py": "1",
  "package-lock.json": "{}",
  "lib/deep.ts": "export const n = 1;",
  "lib/helper.ts": 'export * from "./deep.ts";',
  "evals/plain.eval.ts": evalOf(ok),
  "evals/imports.eval.ts": `import "../lib/helper.ts";${evalOf(ok)}`,
  "evals/loads.eval.ts": `import { loadText } from "niceeval/loaders"; await loadText("data/prompt.txt");${evalOf(ok)}`,
  "evals/sends.eval.ts": evalOf('await t.sendFile("data/photo.png"); t.succeeded();'),
  "evals/fixture/eval.ts": evalOf(ok),
  "evals/fixture/PROMPT.md": "1",
  "evals/rows.eval.ts": `import { defineEvals } from "niceeval"; import { loadCsv } from "niceeval/loaders";
    const rows = await loadCsv("data/rows.csv");
    export default defineEvals(rows.filter(({ id }) => id !== "example"), { id: (row) => row.id }, () => ({ async test(t) { ${ok} } }));`,
  "evals/json.eval.ts": `import { defineEvals } from "niceeval"; import data from "../data/rows.json";
    export default defineEvals(data.cases, { id: (row) => row.id }, () => ({ async test(t) { ${ok} } }));`,
  "data/prompt.txt": "1",
  "data/photo.png": "1",
  "data/rows.csv": "id,q\nexample,0\na,1\nb,2\n",
  "data/rows.json": '{ "system": "s", "cases": [{ "id": 1, "q": 1 }, { "id": 2, "q": 2 }] }',
};
const all = ["fixture", "imports", "json/1", "json/2", "loads", "plain", "rows/a", "rows/b", "sends"];
const touch = (path) => ({ files: { [path]: `${base[path]}\n` } });
const edit = (path, from, to) => ({ files: { [path]: base[path].replace(from, to) } });

describe("the fingerprint", () => {
  test.each([
    ["nothing", {}, []],
    ["an eval file", touch("evals/plain.eval.ts"), ["plain"], "file evals/plain.eval.ts changed"],
    ["a file that it imports indirectly", touch("lib/deep.ts"), ["imports"], "file lib/deep.ts changed"],
    ["data that it loads", touch("data/prompt.txt"), ["loads"], "data data/prompt.txt changed"],
    ["a file that it sends", touch("data/photo.png"), ["sends"], "file data/photo.png changed"],
    ["a fixture's file", touch("evals/fixture/PROMPT.md"), ["fixture"], "PROMPT.md changed"],
    ["one row", edit("data/rows.csv", "b,2", "b,3"), ["rows/b"], "its row changed"],
    ["one row of imported JSON", edit("data/rows.json", '"q": 2', '"q": 3'), ["json/2"]],
    ["what a dataset holds beside its rows", edit("data/rows.json", '"s"', '"t"'), ["json/1", "json/2"]],
    ["a row that no eval is made from", edit("data/rows.csv", "example,0", "example,1"), ["rows/a", "rows/b"]],
    [
      "the order of rows, and a new one",
      edit("data/rows.csv", "a,1\nb,2", "b,2\nc,3\na,1"),
      ["rows/c"],
      "no earlier result",
    ],
    ["the experiment's file", touch("experiments/local.ts"), all],
    ["the agent's file", touch("agents/agent.ts"), all, "file agents/agent.ts changed"],
    ["the lockfile", touch("package-lock.json"), all, "lockfile package-lock.json changed"],
    ["an input", touch("app/main.py"), all, "input app/main.py changed"],
    ["a new input", { files: { "app/new.py": "" } }, all, "input app/new.py was added"],
    ["the agent's name", { env: { NAME: "b" } }, all, "agent changed from a to b"],
    ["the agent's version", { env: { DEPLOYED: "2" } }, all, "agent version changed from 1 to 2"],
    ["the model", { env: { MODEL: "n" } }, all, "model changed from m to n"],
    ["a flag", { env: { TONE: "warm" } }, all, "flag tone changed"],
    ["the judge model", { env: { NICEEVAL_JUDGE_MODEL: "j" } }, all, "judge model"],
    ["the judge endpoint", { env: { NICEEVAL_JUDGE_BASE: "http://127.0.0.1:1/v1" } }, all, "judge endpoint"],
    ["--strict", { args: ["--strict"] }, all, "--strict"],
    [
      "timeouts, concurrency and the budget",
      { args: ["--timeout", "9m", "--max-concurrency", "2", "--budget", "5"] },
      [],
    ],
    ["the config's concurrency", { files: { "niceeval.config.ts": "export default { maxConcurrency: 2 };" } }, []],
    ["an unrelated file", { files: { "README.md": "", "lib/unused.ts": "" } }, []],
  ])("changing %s", async (_, { files = {}, env, args = [] }, expected, reason = "") => {
    const app = project(base);
    await app.exp();
    app.write(files);
    const due = (await app.exp([...args, "--dry"], { env })).events.filter(({ action }) => action === "run");
    expect(due.map(({ evalId }) => evalId)).toEqual(expected);
    for (const row of due) expect(row.reason).toContain(reason);
    await app.exp(args, { env });
    expect(
      Object.values(await app.attempts())
        .filter(({ origin }) => origin === "executed")
        .map(({ evalId }) => evalId)
        .sort(),
    ).toEqual(expected);
  });

  test("raising attempts, by flag or in the file, runs only the new ones", async () => {
    const app = project(base);
    await app.exp(["--attempts", "3"]);
    expect((await app.exp(["--attempts", "5"])).events[0]).toMatchObject({ total: 45, reused: 27 });
    app.write(edit("experiments/local.ts", "attempts: 1", "attempts: 6").files);
    expect((await app.exp()).events[0]).toMatchObject({ total: 54, reused: 45 });
  });

  test("accept keeps a result valid until something else changes", async () => {
    const app = project(base);
    await app.exp();
    app.write({ ...touch("evals/plain.eval.ts").files, ...touch("data/photo.png").files });
    expect((await app.run(["accept", (await app.attempts()).plain.locator])).stdout).toContain(
      "file evals/plain.eval.ts changed",
    );
    expect((await app.run(["accept", "--exp", "local"])).code).toBe(0);
    expect((await app.exp()).receipt.reused).toBe(9);
    expect((await app.attempts()).sends.origin).toBe("accepted");
    app.write({ "data/photo.png": "again" });
    expect((await app.exp()).receipt.reused).toBe(8);
  });
});

const mixed = (url, agent) => ({
  "experiments/local.ts": experimentOn(url, { agent, usage: costing(1) }),
  "evals/passes.eval.ts": evalOf('await t.send("passes"); t.messageIncludes("passes");'),
  "evals/fails.eval.ts": evalOf('await t.send("fails"); t.messageIncludes("no");'),
  "evals/errors.eval.ts": evalOf('await t.send("errors"); throw new Error("x");'),
  "evals/skips.eval.ts": evalOf('await t.send("skips"); t.skip("x");'),
});

test.each([
  ["pinned", [], ["errors", "skips"], undefined],
  ["pinned", ["--rerun"], ["errors", "fails", "skips"], undefined],
  ["pinned", ["--rerun", "all"], ["errors", "fails", "passes", "skips"], undefined],
  ["unpinned", [], ["errors", "fails", "passes", "skips"], undefined],
  ["unpinned", ["--rerun"], ["errors", "fails", "skips"], 1],
])("%s, %p sends %p", async (kind, args, expected, unverified) => {
  using server = agentServer();
  const app = project(mixed(server.url, kind === "pinned" ? 'version: "1",' : ""));
  await app.exp();
  server.sent.length = 0;
  const { code, events, receipt } = await app.exp(args);
  expect(server.sent.sort()).toEqual(expected);
  expect([code, receipt.costUSD, receipt.unverified, receipt.passed, receipt.failed]).toEqual([
    1,
    expected.length,
    unverified,
    1,
    1,
  ]);
  expect(events.filter(({ event }) => event === "failure")).toMatchObject([{ evalId: "fails" }]);
});

test("an unpinned agent whose answers changed is seen on the next plain exp", async () => {
  let broken = false;
  using server = agentServer((text) => (broken ? "sorry" : text));
  const app = project({ ...numbered(2), "experiments/local.ts": experimentOn(server.url) });
  expect((await app.exp()).code).toBe(0);
  broken = true;
  expect((await app.exp()).receipt.failed).toBe(2);
});

test("a pass is not carried past a later error", async () => {
  let down = false;
  using server = agentServer((text) => (down ? new Response("not json") : text));
  const app = project({ ...numbered(1), "experiments/local.ts": experimentOn(server.url, { agent: 'version: "1",' }) });
  await app.exp();
  down = true;
  await app.exp(["--rerun", "all"]);
  expect((await app.exp()).receipt).toMatchObject({ reused: 0, passed: 0 });
});

test("--dry gives the expected cost, and writes and sends nothing", async () => {
  using server = agentServer();
  const app = project({ ...numbered(3), "experiments/local.ts": experimentOn(server.url, { usage: costing(0.25) }) });
  expect((await app.run(["exp", "--dry"])).stdout).toContain("Expected cost: unknown");
  expect([server.sent.length, await Bun.file(`${app.root}/.niceeval/results.db`).exists()]).toEqual([0, false]);
  await app.exp();
  expect((await app.run(["exp", "--dry", "--attempts", "2"])).stdout).toContain(
    "6 attempts to run, 0 to carry. Expected cost: $1.50",
  );
});

test("--replay grades recorded turns with no agent call, and is never carried", async () => {
  using server = agentServer();
  const talk = (second, wanted) =>
    evalOf(`await t.send("a"); await t.newSession().send("${second}"); t.messageIncludes("${wanted}");`);
  const app = project({
    "experiments/local.ts": experimentOn(server.url, { agent: 'version: "1",', usage: costing(1) }),
    "evals/a.eval.ts": talk("b", "z"),
    "evals/b.eval.ts": talk("b", "b"),
  });
  const [runId] = (await app.exp()).receipt.runIds;
  app.write({
    "evals/a.eval.ts": talk("b", "b"),
    "evals/b.eval.ts": talk("c", "c"),
    "evals/new.eval.ts": talk("b", "b"),
  });
  for (const flag of ["--replay", `--replay=${runId}`]) {
    const { events, receipt } = await app.exp([flag]);
    expect([server.sent.length, receipt.passed, receipt.costUSD]).toEqual([4, 1, 0]);
    expect(events.find(({ evalId }) => evalId === "b").message).toContain('input.text: recorded "b", got "c"');
    expect(events.find(({ evalId }) => evalId === "new").message).toContain("no attempt of this eval was recorded");
  }
  expect((await app.attempts()).a.origin).toBe("replayed");
  expect((await app.exp()).receipt).toMatchObject({ reused: 0, passed: 3 });
});

test("--watch reruns what a save affects, survives a broken file, and is never carried", async () => {
  const app = project({ ...base, "agents/echo.ts": echo["agents/echo.ts"] });
  const { child, output, done } = app.start(["exp", "--watch", "--json"]);
  const receipts = (count) =>
    until(
      () => output.stderr.match(/Watching/g)?.length === count && JSON.parse(output.stdout.trim().split("\n").at(-1)),
    );
  expect((await receipts(1)).passed).toBe(9);
  app.write(touch("lib/deep.ts").files);
  expect((await receipts(2)).passed).toBe(1);
  app.write({ "experiments/local.ts": "}" });
  expect((await receipts(3)).completion).toBe("aborted");
  app.write({ "experiments/local.ts": base["experiments/local.ts"], ...touch("data/photo.png").files });
  await until(async () => (await app.attempts()).sends && Object.keys(await app.attempts()).length === 1);
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
  expect((await app.exp()).receipt.reused).toBe(0);
});

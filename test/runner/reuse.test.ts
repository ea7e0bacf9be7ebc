import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { agentServer, costing, experimentOn, numbered, pinnedOn } from "../support/agent-server.ts";
import { echo, evalOf, project, summaryOf } from "../support/project.ts";
import { PASS, SEND_AND_PASS } from "../support/snippets.ts";

test("raising attempts by flag runs only the new ones, and the header holds the command that repeats it", async () => {
  using server = agentServer();
  const app = project({ ...numbered(2), ...pinnedOn(server.url) });
  await app.exp(["--attempts", "3"]);
  const { events } = await app.exp(["local", "case", "--attempts", "5", "--bail"]);
  expect(events[0]).toMatchObject({ total: 10, reused: 6 });
  await app.run(["export", "--run", "latest", "--out", "run.ndjson"]);
  expect(app.read("run.ndjson")).toContain('"command":"exp local case --attempts 5"');
});

test("accept keeps a result valid until something else changes", async () => {
  using server = agentServer();
  const sends = evalOf(
    'await t.send(await (await import("niceeval/loaders")).loadText("./sends.txt")); t.succeeded();',
  );
  const app = project({
    ...pinnedOn(server.url),
    "evals/plain.eval.ts": evalOf(SEND_AND_PASS),
    "evals/sends.eval.ts": sends,
    "evals/sends.txt": "1",
  });
  await app.exp();
  app.write({ "evals/plain.eval.ts": `${evalOf(SEND_AND_PASS)}\n`, "evals/sends.txt": "2" });
  const { stdout } = await app.run(["accept", (await app.attempts()).plain.locator]);
  expect(stdout).toContain("file evals/plain.eval.ts changed");
  expect((await app.run(["accept", "--exp", "local"])).code).toBe(0);
  expect((await app.exp()).receipt.reused).toBe(2);
  expect((await app.attempts()).sends.origin).toBe("accepted");
  app.write({ "evals/sends.txt": "again" });
  expect((await app.exp()).receipt.reused).toBe(1);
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

test("a miss is never rolled again into the record, until the fingerprint changes or --rerun all", async () => {
  let lucky = false;
  using server = agentServer((text) => (lucky ? text : text === "0" ? "no" : new Response("not json")));
  const app = project({ ...numbered(2), ...pinnedOn(server.url) });
  const run = async (...args) => {
    const { code, receipt } = await app.exp(args);
    return [code, receipt.reused, (await summaryOf(app)).passRate.value];
  };
  expect(await run()).toEqual([1, 0, 0]);
  lucky = true;
  // The error runs again and the failure does not.
  expect(await run()).toEqual([1, 1, 0]);
  expect(await run("--rerun")).toEqual([0, 1, 0]);
  expect(await run()).toEqual([0, 2, 0]);
  app.write({ "prompt.txt": "new" });
  expect(await run()).toEqual([0, 0, 1]);
  rmSync(join(app.root, "prompt.txt"));
  expect(await run()).toEqual([0, 2, 0]);
  expect(await run("--rerun", "all")).toEqual([0, 0, 1]);
});

test("--rerun of an unpinned agent keeps the first miss, and an outage is no miss to keep", async () => {
  let lucky = false;
  using server = agentServer((text) => (lucky ? text : text === "0" ? "no" : new Response("", { status: 401 })));
  const app = project({
    ...numbered(2),
    "experiments/local.ts": experimentOn(server.url, { fields: "maxConcurrency: 1," }),
  });
  await app.exp();
  lucky = true;
  expect([(await app.exp(["--rerun"])).code, (await summaryOf(app)).passRate.value]).toEqual([0, 0.5]);
});

test("a timeout is carried until its limit is raised", async () => {
  let hangs = true;
  using server = agentServer((text) => (hangs ? new Promise(() => {}) : text));
  const app = project({ ...numbered(1), ...pinnedOn(server.url) });
  await app.exp(["--timeout", "1s"]);
  hangs = false;
  expect((await app.exp(["--timeout", "1s"])).receipt).toMatchObject({ reused: 1, errored: 1, exitCode: 1 });
  expect((await app.exp(["--timeout", "1m"])).receipt).toMatchObject({ reused: 0, exitCode: 0 });
  expect(server.sent).toHaveLength(2);
});

test("toggling --strict costs nothing, and changes the verdict of a soft miss", async () => {
  using server = agentServer();
  const soft = evalOf(`${SEND_AND_PASS} t.messageIncludes("absent").atLeast(1);`);
  const app = project({
    ...pinnedOn(server.url),
    "evals/soft.eval.ts": soft,
    "evals/sound.eval.ts": evalOf(SEND_AND_PASS),
  });
  const run = async (...args) => [(await app.exp(args)).code, (await app.attempts()).soft.verdict];
  expect([await run(), await run("--strict"), await run()]).toEqual([
    [0, "passed"],
    [1, "failed"],
    [0, "passed"],
  ]);
  expect(server.sent).toHaveLength(2);
  expect([await run("--strict", "--rerun", "all"), await run()]).toEqual([
    [1, "failed"],
    [0, "passed"],
  ]);
});

test("a redeploy during a run stops its results from being carried after the rollback", async () => {
  let build = "old";
  using server = agentServer((text, { sent }) => {
    if (text === "version") return build;
    const reply = build === "old" && Number(text) >= 2 ? "wrong" : text;
    if (text === "1" && sent.filter((each) => each === "1").length === 1) build = "new";
    return reply;
  });
  const version = `version: async () => (await (await fetch("${server.url}", { method: "POST", body: '{"text":"version"}' })).json()).reply,`;
  const app = project({ ...numbered(4), ...pinnedOn(server.url, { agent: version, fields: "maxConcurrency: 1," }) });
  const { receipt, events } = await app.exp();
  expect(receipt.passed).toBe(4);
  expect(events.find(({ event }) => event === "warning").message).toContain("agent version changed from old to new");
  build = "old";
  expect((await app.exp()).receipt).toMatchObject({ reused: 0, passed: 2 });
  expect((await app.exp()).receipt).toMatchObject({ reused: 4, passed: 2 });
});

test.each([
  ["pinned", 'version: "1",'],
  ["unpinned", ""],
])("--resume over a changed tree marks what it carries of a %s agent", async (_, agent) => {
  using server = agentServer();
  const app = project({
    ...numbered(4),
    ...pinnedOn(server.url, { agent, usage: costing(1), fields: "maxConcurrency: 1," }),
    "prompt.txt": "1",
  });
  await app.exp(["--budget", "1"]);
  const unchanged = (await app.exp(["--resume", "--budget", "1"])).receipt;
  expect([unchanged.reused, unchanged.unverified]).toEqual([1, undefined]);
  app.write({ "prompt.txt": "2" });
  expect((await app.exp(["--resume"])).receipt).toMatchObject({ passed: 4, reused: 2, unverified: 2 });
  expect((await app.exp()).receipt.reused).toBe(agent ? 2 : 0);
});

test("the rows of a file that no longer loads count as unknown", async () => {
  const app = project({ ...echo, ...numbered(8), "evals/other.eval.ts": evalOf(SEND_AND_PASS) });
  await app.exp();
  app.write({ "evals/case.eval.ts": "}" });
  for (const _ of [1, 2]) {
    expect((await app.exp()).code).toBe(1);
    expect((await summaryOf(app)).passRate).toMatchObject({ value: 0.1, atMost: 1 });
  }
});

test("accept reaches the attempts after a slot that was never filled", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": evalOf(PASS) });
  await app.exp(["--attempts", "3"]);
  const file = readdirSync(join(app.root, ".niceeval")).find((name) => /\.(db|sqlite)$/.test(name));
  using store = new Database(join(app.root, ".niceeval", file));
  store.run("DELETE FROM slots WHERE attempt = 0");
  app.write({ "evals/a.eval.ts": evalOf(`${PASS} // reworded`) });
  expect((await app.run(["accept", "--exp", "local"])).stdout).toContain("Accepted 2 attempts");
});

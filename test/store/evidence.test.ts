import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { startModel } from "../../examples/scripted-model/server.ts";
import { culpritAmong } from "../../src/analysis/attempt/culprit.ts";
import { modelCallReader } from "../../src/analysis/attempt/model-calls.ts";
import { timingTree } from "../../src/analysis/attempt/timing.ts";
import { parseLocator } from "../../src/model/locator.ts";
import { requestPacker, requestUnpacker } from "../../src/model/packed-request.ts";
import { packPiece } from "../../src/store/db/blobs.ts";
import { appendEvent } from "../../src/store/db/journal.ts";
import { writeStore } from "../../src/store/db/store.ts";
import { appProject, command, experimentOf, toolModel } from "../gateway/rig.ts";
import { echo, evalOf, project, repository } from "../support/project.ts";
import untidyAgent from "./fixtures/untidy-agent.ts" with { type: "text" };

test("model calls are shown and searched, and their recordings travel in an export", async () => {
  using model = startModel(toolModel);
  const make = () =>
    appProject(model, experimentOf(command("{ reuse: true }")), {
      order: 'await t.send("lookup my order"); t.calledTool("lookup");',
    });
  const here = make();
  expect((await here.exp()).code).toBe(0);
  const shown = async (app, ...flags) =>
    (await app.run(["show", (await app.attempts()).order.locator, ...flags])).stdout;
  expect(await shown(here, "--execution")).toMatch(
    /Model call 1, turn 1, .*40,000 in, 0 out, \$0.10[^>]*> user +lookup my order\n +calls +lookup [^>]*> tool +lookup done\n +assistant +Result/,
  );
  expect(await shown(here, "--follow")).toMatch(/Model call 1[\s\S]*Model call 2[\s\S]*Turn 1[\s\S]*order passed/);
  const { hits } = (await here.json(["show", "--grep", "LOOKUP DONE"])).data.attempts[0];
  expect(hits.map(({ where }) => where)).toEqual(["tool lookup", "assistant", "model call 2"]);

  const there = make();
  await here.run(["export", "--out", join(there.root, ".home/in.jsonl")]);
  await there.run(["import", ".home/in.jsonl"]);
  expect((await there.exp()).code).toBe(0);
  expect(model.requests).toHaveLength(2);
  expect(await shown(there, "--usage")).toMatch(/call 1, turn 1 .*\$0.10 +reused[\s\S]*not spent again/);
});

test("a session of 200 requests keeps its growing prompt once, and shows each message once", () => {
  const [pack, read] = [requestPacker(), modelCallReader()];
  const tools = [{ name: "shell", description: "x".repeat(50_000) }];
  const texts = Array.from({ length: 200 }, (_, n) => `message ${n} ${"y".repeat(1000)}`);
  let stored = 0;
  const shown = texts.flatMap((_, last) => {
    // Claude Code marks its last message for the cache, and changes the first block of its system prompt each time.
    const messages = texts.slice(0, last + 1).map((text, n) => ({
      role: "user",
      content: [{ type: "text", text, cache_control: n === last ? { type: "ephemeral" } : undefined }],
    }));
    const request = pack({ system: [{ text: `call ${last}` }, { text: "z".repeat(10_000) }], tools, messages });
    stored += JSON.stringify(request).length;
    return read({ request }).prompt.filter(({ role }) => role === "user");
  });
  expect(shown.map(({ text }) => text)).toEqual(texts);
  // Each message comes with its marker and then without. Whole requests would take 32 MB.
  expect(stored).toBeLessThan(900_000);
});

test("any requests come back from their packed form, and can be shown", () => {
  const part = fc.oneof(fc.constantFrom("a", "b", { role: "user", content: "c" }), fc.jsonValue({ maxDepth: 3 }));
  const body = fc.dictionary(fc.constantFrom("messages", "input", "system", "model"), fc.oneof(part, fc.array(part)));
  const property = fc.property(fc.array(body), (bodies) => {
    const [pack, unpack, read] = [requestPacker(), requestUnpacker(), modelCallReader()];
    for (const each of bodies) {
      const request = JSON.parse(JSON.stringify(pack(each)));
      expect(JSON.stringify(unpack(request))).toBe(JSON.stringify(each));
      for (const { text } of read({ request }).prompt) expect(text).toBeString();
    }
  });
  fc.assert(property, { seed: 16 });
});

test("a verifier's tests, leftovers, refused connections and artifacts are shown, and the files saved", async () => {
  const picture = Buffer.from([0x89, 0x50, 0x4e, 0x47, 0xff, 0]);
  const app = project({
    ...echo,
    "cat.png": picture,
    "evals/a.eval.ts": evalOf(`await t.sendFile("cat.png", "What is this?"); t.check(1, m.equals(2));`),
  });
  await app.exp();
  const { locator } = (await app.attempts()).a;
  const key = parseLocator(locator);
  using store = writeStore(app.root);
  const tests = [
    { name: "test_adds", status: "passed" },
    { name: "test_divides", status: "failed", message: "ZeroDivisionError" },
  ];
  const outcome = {
    assertions: [{ name: "verify", severity: "gate", outcome: "failed", score: 0, threshold: 1, tests }],
    diagnostics: [{ code: "network-refused", level: "info", message: `${"Refused. ".repeat(20)}allow: ["db:5432"]` }],
  };
  const pieces = [outcome, []].map((piece) => packPiece(store, JSON.stringify(piece)));
  store.run("UPDATE attempts SET outcome = ?, diff = ?", pieces);
  const leftovers = [
    { type: "process", command: "sh rewrite-tests.sh" },
    { type: "home", path: "~/.npm/", files: 412 },
  ];
  appendEvent(store, key, { type: "leftovers", leftovers });
  appendEvent(store, key, { type: "artifact", artifact: { path: "logs/run.txt", size: 5, text: "héé" } });
  appendEvent(store, key, { type: "artifact", artifact: { path: "core.dump", size: 1e9 } });

  const show = (...flags) => app.run(["show", locator, ...flags]);
  const [first, diff, saved] = await Promise.all([show(), show("--diff"), show("--artifacts=out")]);
  expect(first.stdout).toMatch(/1 of 2 tests passed\n {2}✗ test_divides\n +ZeroDivisionError\n {2}✓ test_adds/);
  expect(first.stdout).toMatch(/left running: sh rewrite-tests.sh[\s\S]*"db:5432"[\s\S]*--artifacts +the 3 files/);
  expect(diff.stdout).toContain("It wrote in its home folder: ~/.npm/ (412 files)");
  expect(saved.stdout).toMatch(/core.dump +too large[\s\S]*Saved 2 files/);
  expect([app.read("out/logs/run.txt"), readFileSync(join(app.root, "out/sent/turn-1/cat.png"))]).toEqual([
    "héé",
    picture,
  ]);
  expect((await show("--artifacts=out")).stderr).toContain("No file is ever replaced");

  appendEvent(store, key, { type: "artifact", artifact: { path: "../escaped", size: 1, text: "x" } });
  expect((await show("--artifacts=new")).stderr).toContain("would lie outside");
  expect(["new", "escaped"].filter((name) => existsSync(join(app.root, name)))).toEqual([]);
});

test.each([
  ["the test's command that a miss points at", { received: "exit code 1\n3 tests failed" }, "npm test"],
  ["a command whose exit code was compared", { received: "2" }, "grep TODO"],
  ["no command, when the miss is about something else", { received: "Sorry." }, undefined],
])("--timing blames %s", (_, miss, expected) => {
  const failing = (name, startMs, exitCode) => ({
    name,
    kind: "command",
    startMs,
    durationMs: 1,
    exitCode,
    failed: true,
  });
  const steps = [
    { name: "eval.run", startMs: 0, durationMs: 50 },
    failing("the agent's own", 5, 1),
    failing("npm test", 30, 1),
    failing("grep TODO", 40, 2),
  ];
  const turns = [{ input: { text: "fix it" }, status: "completed", startMs: 1, durationMs: 20 }];
  const nodes = timingTree({ steps, turns, judge: [], spans: [] }, 0);
  const assertions = [{ name: "a", severity: "gate", outcome: "failed", score: 0, threshold: 1, ...miss }];
  expect(culpritAmong(nodes, { assertions }, false)?.name).toBe(expected);
});

test("--grep takes its text as it is, and says how much it searched", async () => {
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(
      String.raw`await t.send("one"); await t.send('Cafe\u0301 "a.b" \x1b[2J'); t.succeeded();`,
    ),
    "evals/b.eval.ts": evalOf(`await t.send('café "axb"'); t.succeeded();`),
  });
  await app.exp();
  const { stdout } = await app.run(["show", "--grep", 'café "a.b"']);
  expect(stdout).toMatch(/✓ a .*\n +turn 2, user +Café "a.b" \\x1b\[2J\n.*\n\n.* is in 1 of 2 attempts/);
});

const python = join(repository, ".tools/harbor/bin/python");

test.skipIf(!existsSync(python))("export --atif writes trajectories that Harbor's validator accepts", async () => {
  const app = project({
    ...echo,
    "agents/echo.ts": untidyAgent,
    "evals/refund.eval.ts": evalOf(`await t.send("refund"); await t.respond("approve");
await t.newSession().send("silent"); t.check(1, m.equals(1));`),
    "evals/throws.eval.ts": evalOf(`await t.send("throw");`),
    "evals/skips.eval.ts": evalOf(`t.skip("not today");`),
  });
  await app.exp();
  expect((await app.run(["export", "--atif"])).stdout).toMatch(/Wrote 3 trajectories.*\nLeft out: 1 attempt/);
  const validate = `import sys
from harbor.utils.trajectory_validator import TrajectoryValidator
for path in sys.argv[1:]:
    validator = TrajectoryValidator()
    print(validator.validate(path), validator.get_errors())`;
  const folder = join(app.root, "trajectories");
  const checked = Bun.spawnSync([python, "-c", validate, ...readdirSync(folder)], {
    cwd: folder,
    env: { HOME: app.root, HARBOR_TELEMETRY: "0" },
  });
  expect(`${checked.stdout}${checked.stderr}`).toBe("True []\n".repeat(3));

  const { locator } = (await app.attempts()).refund;
  const { steps, final_metrics } = JSON.parse(app.read(`trajectories/${locator.slice(1)}.json`));
  expect(steps[1]).toMatchObject({
    source: "agent",
    reasoning_content: "Ask first.",
    message: "Checking.",
    tool_calls: [{ arguments: { input: "1042" } }, { arguments: { id: 1042 } }],
    observation: { results: [{ source_call_id: "c0" }, { source_call_id: "c1", content: '{"ok":true}' }] },
  });
  expect(final_metrics).toMatchObject({ total_prompt_tokens: 1001, total_cached_tokens: 800, total_cost_usd: 0.04 });
});

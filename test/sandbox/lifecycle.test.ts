import { expect, test } from "bun:test";
import { $ } from "bun";
import { echo, project } from "../support/project.ts";
import { providers, SLEEPS, sandboxEval, sandboxProject, shellExperiment, sleeper } from "./support.ts";

const [local] = providers;

for (const { name, source, missing } of providers) {
  const it = test.skipIf(missing).concurrent;

  it(`hooks run in order, on one object, on ${name}`, async () => {
    const hooks = `.setup(() => note("sandbox.setup")).teardown(() => note("first added")).teardown(async (sandbox) => note(await sandbox.readFile("left")))`;
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(
        source + hooks,
        'setup: () => note("experiment.setup"), teardown: () => note("experiment.teardown")',
        'setup: () => note("agent.setup"), teardown: () => note("agent.teardown"),',
      ),
      "evals/a.eval.ts": `const keys = new WeakSet();${sandboxEval(`
        prepare: () => note("eval.prepare"),
        setup(sandbox) { keys.add(sandbox); note("eval.setup"); },
        teardown: () => note("eval.teardown"),
        async test(t) { await t.send("printf sandbox.teardown >left"); t.check(keys.has(t.sandbox), m.isTrue()); }`)}`,
    });
    expect(await p.exp()).toMatchObject({ problems: [], code: 0 });
    expect(p.notes().join()).toBe(
      "experiment.setup,sandbox.setup,eval.prepare,eval.setup,agent.setup,eval.teardown,agent.teardown,sandbox.teardown,first added,experiment.teardown",
    );
    const timing = await p.run(["show", (await p.attempts()).a.locator, "--timing"]);
    expect(timing.stdout).toMatch(
      /sandbox\.create.*sandbox\.setup.*eval\.prepare.*eval\.run.*printf sandbox.*sandbox\.teardown/s,
    );
  });

  it(`prepare runs once, for every attempt of every experiment, on ${name}`, async () => {
    const idle = sleeper();
    const provider = `${source}.setup((sandbox) => sandbox.runShell('mkdir made; echo setup >log; touch doomed; echo ' + sandbox.sandboxId + ' >id'))`;
    const p = await sandboxProject({
      "experiments/a.ts": shellExperiment(provider, "attempts: 3"),
      "experiments/b.ts": shellExperiment(provider),
      "evals/task/start/data": "one",
      "evals/task/eval.ts": sandboxEval(`timeoutMs: 30_000,
        async prepare(sandbox) {
          note("prepare");
          await sandbox.uploadDirectory("./");
          await sandbox.runShell("echo prepare >>log; rm doomed; echo home >~/file; ${idle.command} &");
        },
        async test(t) {
          await t.send("echo agent >>log; cat log ~/file id; ls . start; ${SLEEPS}");
          t.check(t.reply, m.equals("setup\\nprepare\\nagent\\nhome\\n" + t.sandbox.sandboxId + "\\n.:\\nid\\nlog\\nmade\\nstart\\n\\nstart:\\ndata\\n0\\n"));
          t.check(t.sandbox.file("start/data"), m.equals(await Bun.file("evals/task/start/data").text()));
          t.check(t.sandbox.diff.matches(/prepare|data/), m.isFalse());
        }`),
    });
    expect(await p.exp(["--all"])).toMatchObject({ problems: [], receipt: { passed: 4 } });
    expect(await p.exp(["b"])).toMatchObject({ problems: [], receipt: { passed: 1 } });
    expect(p.notes()).toEqual(["prepare"]);
    p.write({ "evals/task/start/data": "two" });
    expect(await p.exp(["b"])).toMatchObject({ problems: [], receipt: { passed: 1 } });
    expect(p.notes()).toEqual(["prepare", "prepare"]);
    expect(await p.leftovers()).toEqual([]);
  });

  it(`sandboxReuse shares one sandbox and resets it, on ${name}`, async () => {
    const [server, stray] = [sleeper(), sleeper()];
    const hooks = `.setup((sandbox) => { note("setup"); return sandbox.runShell("echo base >file; ${server.command} &"); }).teardown(async (sandbox) => { await sandbox.runShell("true"); note("teardown"); })`;
    const body = (expected) => `async test(t) {
      note(t.sandbox.sandboxId);
      await t.send("ls -A; cat file; ${SLEEPS}; echo spoilt >file; mkdir .junk; touch .junk/x; chmod 500 .junk; ${stray.command} &");
      t.check(t.reply, m.equals(${JSON.stringify(expected)}));
      t.sandbox.fileChanged("file");
      await t.sandbox.readFile("__niceeval__/results.json");
    }`;
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source + hooks, "sandboxReuse: true, attempts: 2"),
      "evals/a.eval.ts": sandboxEval(body("file\nbase\n1\n")),
      "evals/b.eval.ts": sandboxEval(
        `prepare(sandbox) { appendFileSync("prepared", "b"); return sandbox.writeFiles({ prepared: "" }); }, ${body("file\nprepared\nbase\n1\n")}`,
      ),
    });
    expect(await p.exp()).toMatchObject({ problems: [], receipt: { passed: 4 } });
    const id = p.notes()[1];
    expect(p.read("prepared")).toBe("b");
    expect(p.notes()).toEqual(["setup", id, id, id, id, "teardown"]);
    expect([server.count(), await p.leftovers()]).toEqual([0, []]);
  });

  it(`--keep-sandbox keeps those that did not pass, on ${name}`, async () => {
    const idle = sleeper();
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source),
      "evals/good.eval.ts": sandboxEval('async test(t) { await t.send("true"); t.succeeded(); }'),
      "evals/bad.eval.ts": sandboxEval(
        `async test(t) { await t.send("echo clue >left; ${idle.command} &"); t.sandbox.fileChanged("x"); }`,
      ),
    });
    const { locator } = (await p.exp(["--keep-sandbox"])).events.find(({ event }) => event === "failure");
    expect(idle.count()).toBe(0);
    expect((await p.run(["sandbox", "prune"])).stdout).toContain("Left 1 sandbox");
    expect(JSON.parse((await p.run(["sandbox", "list", "--json"])).stdout).sandboxes).toMatchObject([
      { locator, state: "kept", evalId: "bad" },
    ]);
    expect((await p.run(["sandbox", "list"])).stdout).toMatch(new RegExp(`${locator} .* kept +e +bad`));
    expect(await p.run(["sandbox", "enter", locator], { stdin: Buffer.from("cat left; id -u; exit 3") })).toMatchObject(
      { stdout: "clue\n1000\n", code: 3 },
    );
    expect((await p.run(["sandbox", "enter", locator, "--", "ls", "-1", "__niceeval__"])).stdout).toBe(
      "results.json\n",
    );
    expect(await p.run(["sandbox", "stop", locator])).toMatchObject({ stdout: "Removed 1 sandbox.\n", code: 0 });
    expect(await p.run(["sandbox", "enter", locator])).toMatchObject({
      stderr: expect.stringContaining("--keep-sandbox"),
      code: 2,
    });
    expect(await p.leftovers()).toEqual([]);
  });
}

const it = test.skipIf(local.missing).concurrent;

it("prepare does not count toward the timeout, and a failed one is not kept (bubblewrap)", async () => {
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(local.source),
    "evals/a.eval.ts": sandboxEval(`timeoutMs: 3000,
      prepare: (sandbox) => sandbox.runShell(process.env.PREPARE),
      async test(t) { t.check(1, m.equals(1)); }`),
  });
  p.env.PREPARE = "exit 1";
  expect((await p.exp()).events).toContainEqual(expect.objectContaining({ event: "error", phase: "eval.prepare" }));
  p.env.PREPARE = "sleep 3.2";
  expect(await p.exp()).toMatchObject({ problems: [], code: 0 });
});

it("an edited prepare runs again, under --validate too (bubblewrap)", async () => {
  const p = await sandboxProject({ "experiments/e.ts": shellExperiment(local.source) });
  for (const [version, flags] of [
    ["1", []],
    ["2", ["--validate"]],
    ["3", ["--validate"]],
    ["3", []],
    ["4", []],
  ]) {
    p.write({
      "evals/a.eval.ts": sandboxEval(
        `prepare: () => note(${version}), solutions: { none() {} }, test: (t) => t.check(1, m.equals(1))`,
      ),
    });
    await p.run(["exp", ...flags]);
  }
  expect(p.notes()).toEqual(["1", "2", "3", "4"]);
  expect([...new Bun.Glob("*/*/files.tar").scanSync(`${p.root}/.niceeval/snapshots`)]).toHaveLength(1);
});

it("--validate expects a miss from nothing and a pass from each solution (bubblewrap)", async () => {
  const task = (check, answer) =>
    sandboxEval(`solutions: { direct: (sandbox) => sandbox.writeFiles({ answer: "${answer}" }) },
      async test(t) { await t.send("exit 1"); ${check} }`);
  const strictly = 't.sandbox.fileChanged("answer"); t.check(t.sandbox.file("answer"), m.equals("42"));';
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(local.source, "", 'setup: () => note("agent"),'),
    "evals/sound.eval.ts": task(strictly, "42"),
    "evals/lax.eval.ts": task("t.succeeded();", "42"),
    "evals/unsolved.eval.ts": task(strictly, "41"),
  });
  const codes = ["sound", "lax", "unsolved"].map(async (id) => (await p.run(["exp", "e", id, "--validate"])).code);
  expect(await Promise.all(codes)).toEqual([0, 1, 1]);
  expect((await p.run(["show", "--run", "latest"])).code).toBe(2);
  expect([p.notes(), await p.leftovers()]).toEqual([[], []]);
});

it("checkout gives a commit and nothing after it (bubblewrap)", async () => {
  const origin = project().root;
  const git = (script) => $`sh -c ${script}`.cwd(origin).env({ PATH: process.env.PATH, HOME: origin }).text();
  await git(
    "git init -qb main; git config user.email a@example.com; git config user.name a; for n in 1 2 3; do echo $n >f; git add f; git commit -qm c$n; git tag -am v v$n; done",
  );
  const [wanted, later] = (await git("git rev-parse HEAD^ HEAD")).split("\n");
  const task = (commit) =>
    sandboxEval(`async test(t) {
      await t.sandbox.checkout({ repo: "${origin}", commit: "${commit}" });
      await t.send("cat f; git status -s; git log --all --format=%s; git cat-file -t ${later}; grep -rl niceeval .git");
      t.check(t.reply, m.equals("2\\nc2\\nc1\\n"));
      t.check(t.sandbox.diff.isEmpty(), m.isTrue());
    }`);
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(local.source),
    "evals/good/full.eval.ts": task(wanted),
    "evals/good/short.eval.ts": task(wanted.slice(0, 9)),
    "evals/good/tag.eval.ts": task("v2"),
    "evals/branch.eval.ts": task("main"),
    "evals/option.eval.ts": task("--all"),
  });
  expect((await p.exp()).problems).toEqual([
    expect.stringMatching(/^branch: Could not check out main .*no such commit or tag/),
    "option: checkout: commit: expected a commit hash or a tag",
  ]);
  await git("rm -rf .git");
  expect(await p.exp(["e", "good"])).toMatchObject({ problems: [], receipt: { passed: 3 } });
});

it("a changed upload stops a result from being carried (bubblewrap)", async () => {
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(local.source, "", 'version: "1",'),
    "fixture/a": "1",
    "evals/a.eval.ts": sandboxEval(
      'async test(t) { await t.sandbox.uploadDirectory("fixture"); t.check(t.sandbox.file("a"), m.equals("1")); }',
    ),
  });
  await p.exp();
  expect((await p.exp()).receipt).toMatchObject({ passed: 1, reused: 1 });
  p.write({ "fixture/a": "2" });
  expect((await p.exp()).receipt).toMatchObject({ failed: 1, reused: 0 });
});

test.concurrent("with no sandbox, using it says what to write", async () => {
  const p = await sandboxProject({
    ...echo,
    "evals/a.eval.ts": sandboxEval('test: (t) => t.sandbox.runShell("true")'),
  });
  expect((await p.run(["exp"])).stdout).toMatch(/sandbox\.runShell was used, but.*localSandbox\(\)/s);
});

it("a snapshot is shared only between sandboxes that were set up alike (bubblewrap)", async () => {
  const setUp = (tool) =>
    shellExperiment(
      `${local.source}.setup((sandbox, ctx) => sandbox.writeFiles({ tool: ctx.flags.tool }))`,
      `flags: { tool: "${tool}" }`,
    );
  const p = await sandboxProject({
    "experiments/a.ts": setUp("old"),
    "experiments/b.ts": setUp("new"),
    "experiments/c.ts": setUp("new"),
    "evals/a.eval.ts": sandboxEval(`prepare(sandbox) { note("prepare"); return sandbox.runShell("cp tool built"); },
      async test(t) { t.check(t.sandbox.file("built"), m.equals(t.flags.tool)); }`),
  });
  for (const _ of ["made", "restored"]) {
    expect(await p.exp(["--all", "--rerun", "all"])).toMatchObject({ problems: [], receipt: { passed: 3 } });
    expect(p.notes()).toHaveLength(2);
  }
});

it("what a shared sandbox's setup uploaded counts for every attempt on it (bubblewrap)", async () => {
  const reads = sandboxEval('async test(t) { t.check(t.sandbox.file("data"), m.equals("good")); }');
  const p = await sandboxProject({
    "experiments/e.ts": shellExperiment(
      `${local.source}.setup((sandbox) => sandbox.uploadFile("data"))`,
      "sandboxReuse: true",
      'version: "1",',
    ),
    "evals/a.eval.ts": reads,
    "evals/b.eval.ts": reads,
    data: "good",
  });
  expect((await p.exp()).receipt).toMatchObject({ passed: 2 });
  expect((await p.exp()).receipt).toMatchObject({ reused: 2 });
  p.write({ data: "bad" });
  expect((await p.exp()).receipt).toMatchObject({ reused: 0, failed: 2 });
});

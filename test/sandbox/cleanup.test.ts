import { expect, test } from "bun:test";
import { until } from "../support/project.ts";
import { providers, sandboxEval, sandboxProject, shellExperiment, sleeper } from "./support.ts";

const unisolated = { name: "local with no isolation", source: 's.localSandbox({ isolation: "none" })', missing: false };
const tornDown = '.teardown(async (sandbox) => note((await sandbox.runShell("echo torn down")).stdout.trim()))';
const MOMENTS = "const [tearingDown, tried] = [Promise.withResolvers(), Promise.withResolvers()];";
const quick = sandboxEval("test: (t) => t.check(1, m.equals(1))");

for (const { name, source, missing } of [...providers, unisolated]) {
  const it = test.skipIf(missing).concurrent;

  it(`a timeout leaves nothing, and keeps the diff, on ${name}`, async () => {
    const idle = sleeper();
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source + tornDown),
      "evals/a.eval.ts":
        MOMENTS +
        sandboxEval(`timeoutMs: 3000,
        async teardown(sandbox) { await sandbox.runShell("touch by-teardown"); tearingDown.resolve(); await tried.promise; },
        async test(t) {
          await t.send("echo half >done; setsid ${idle.command} & ${idle.command}").catch(() => {});
          await tearingDown.promise;
          await t.sandbox.runShell("true").then(() => note("ran after the timeout"), () => note("refused"));
          tried.resolve();
        }`),
    });
    expect((await p.exp()).problems).toEqual([expect.stringContaining("Timed out")]);
    expect([p.notes(), idle.count(), await p.leftovers()]).toEqual([["refused", "torn down"], 0, []]);
    const { stdout } = await p.run(["show", (await p.attempts()).a.locator, "--diff"]);
    expect([stdout.includes("done"), stdout.includes("by-teardown")]).toEqual([true, false]);
  });

  it(`Ctrl-C during setup leaves nothing, on ${name}`, async () => {
    const idle = sleeper();
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(
        `${source}.setup((sandbox) => sandbox.runShell("${idle.command}"))${tornDown}`,
        "attempts: 8",
      ),
      "evals/a.eval.ts": quick,
    });
    const { child, done } = p.start(["exp", "--keep-sandbox"]);
    await until(idle.count);
    child.kill("SIGINT");
    expect((await done).code).toBe(130);
    expect(p.notes()).toContain("torn down");
    expect([idle.count(), await p.leftovers()]).toEqual([0, []]);
  });

  it(`a kept sandbox loses its processes, on ${name}`, async () => {
    const idle = sleeper();
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source),
      "evals/a.eval.ts": sandboxEval(`async test(t) { await t.send("${idle.command} &"); t.check(1, m.equals(2)); }`),
    });
    expect((await p.exp(["--keep-sandbox"])).receipt.failed).toBe(1);
    await until(() => idle.count() === 0);
    expect((await p.run(["sandbox", "stop", "--all"])).stdout).toBe("Removed 1 sandbox.\n");
  });

  it(`a crashed executor leaves nothing, on ${name}`, async () => {
    const idle = sleeper();
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source),
      "evals/a.eval.ts": sandboxEval(
        `async test(t) { await t.send("setsid ${idle.command} &"); process.kill(process.pid, "SIGKILL"); }`,
      ),
    });
    expect((await p.exp()).receipt.errored).toBe(1);
    expect([idle.count(), await p.leftovers()]).toEqual([0, []]);
  });

  it(`a live invocation's sandbox stays, and after kill -9 the next one removes it, on ${name}`, async () => {
    const idle = sleeper();
    const p = await sandboxProject({
      "experiments/e.ts": shellExperiment(source, "", 'version: "1",'),
      "evals/slow.eval.ts": sandboxEval(`test: (t) => t.send("${idle.command}")`),
      "evals/quick.eval.ts": quick,
    });
    const states = async () =>
      JSON.parse((await p.run(["sandbox", "list", "--json"])).stdout).sandboxes.map(({ state }) => state);
    // A container that may be kept does not remove itself.
    const { child, done } = p.start(["exp", "e", "slow", "--keep-sandbox"]);
    await until(idle.count);
    expect((await p.run(["sandbox", "prune"])).stdout).toBe("Removed 0 sandboxes.\n");
    expect((await p.exp(["e", "quick"])).code).toBe(0);
    expect([idle.count(), await states()]).toEqual([1, ["running"]]);

    child.kill("SIGKILL");
    await done;
    await until(async () => (await states())[0] === "orphaned");
    // Even one that has nothing to run.
    expect(await p.exp(["e", "quick"])).toMatchObject({ code: 0, receipt: { reused: 1 } });
    expect([idle.count(), await p.leftovers()]).toEqual([0, []]);
  });
}

const custom = (create, destroy = 'note("destroy " + id)') =>
  shellExperiment(
    `s.defineSandbox({ name: "mine", async create({ signal }) { ${create}; return { sandboxId: "box-1", workdir: "/w", exec: async () => 0 }; }, destroy(id) { ${destroy}; } })`,
  );

test.concurrent("a custom sandbox that arrives after Ctrl-C is destroyed", async () => {
  const create =
    'note("creating"); await new Promise((done) => signal.addEventListener("abort", done)); await Bun.sleep(200)';
  const p = await sandboxProject({ "experiments/e.ts": custom(create), "evals/a.eval.ts": quick });
  const { child, done } = p.start(["exp"]);
  await until(() => p.notes().length);
  child.kill("SIGINT");
  await done;
  expect([p.notes(), await p.leftovers()]).toEqual([["creating", "destroy box-1"], []]);
});

test.concurrent("a sandbox that cannot be destroyed is reported, and pruned later", async () => {
  const p = await sandboxProject({
    "experiments/e.ts": custom("", 'if (!process.env.UP) throw new Error("service down"); note("destroy " + id)'),
    "evals/a.eval.ts": quick,
  });
  const { events, code } = await p.exp();
  expect(code).toBe(0);
  expect(events).toContainEqual(
    expect.objectContaining({
      event: "warning",
      message: expect.stringMatching(/box-1 was not removed: service down/),
    }),
  );
  expect(await p.run(["sandbox", "prune"])).toMatchObject({ code: 2, stderr: expect.stringContaining("--forget") });
  p.write({ ".env": "UP=1" });
  expect(await p.run(["sandbox", "prune"])).toMatchObject({ code: 0, stdout: "Removed 1 sandbox.\n" });
  expect([p.notes(), await p.leftovers()]).toEqual([["destroy box-1"], []]);
});

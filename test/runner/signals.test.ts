import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { agentServer, experimentOn, numbered } from "../support/agent-server.ts";
import { echo, evalOf, processesIn, project, until } from "../support/project.ts";
import { NOTE } from "../support/snippets.ts";

test.each(["SIGINT", "SIGTERM"])(
  "%s starts nothing more, runs teardowns, and leaves a run to resume",
  async (signal) => {
    let open = false;
    using server = agentServer((text) => (open || Number(text) < 3 ? text : new Promise(() => {})));
    const app = project({
      "experiments/local.ts":
        NOTE + experimentOn(server.url, { fields: 'maxConcurrency: 2, teardown: () => note("experiment"),' }),
      "evals/case.eval.ts": NOTE + numbered(10, 'teardown: () => note("eval"),')["evals/case.eval.ts"],
    });
    const { child, done } = app.start(["exp", "--json"]);
    await until(() => server.sent.length === 5);
    child.kill(signal);
    const { code, stdout } = await done;
    expect([code, JSON.parse(stdout.trim().split("\n").at(-1))]).toMatchObject([
      130,
      { completion: "interrupted", passed: 3, errored: 0, notRecorded: 7 },
    ]);
    expect(app.read("notes")).toBe(`${"eval\n".repeat(5)}experiment\n`);

    open = true;
    expect((await app.exp(["--resume"])).receipt).toMatchObject({ completion: "completed", passed: 10, reused: 3 });
    expect((await app.exp(["--resume"])).receipt.reused).toBe(0);
  },
);

test("a second Ctrl-C leaves at once, with a receipt and no process", async () => {
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(
      'Bun.spawn(["sleep", "600"]); await Bun.write("started", ""); await new Promise(() => {});',
      'async teardown() { await Bun.write("tearing", ""); await Bun.sleep(25_000); await Bun.write("torn", ""); },',
    ),
  });
  const { child, done } = app.start(["exp", "--json"]);
  for (const marker of ["started", "tearing"]) {
    await until(() => app.has(marker));
    child.kill("SIGINT");
  }
  const { code, stdout } = await done;
  expect([code, stdout.match(/"event":"receipt"/g).length, app.has("torn")]).toEqual([130, 1, false]);
  await until(() => processesIn(app).length === 0);
});

test("kill -9 takes a spinning executor and its children with it", async () => {
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(
      'Bun.spawnSync(["sh", "-c", "sleep 600 >/dev/null 2>&1 &"]); require("node:child_process").spawn("sh", ["-c", "sleep 600; :"]); require("node:fs").writeFileSync("started", ""); while (true) {}',
    ),
  });
  const { child } = app.start(["exp"]);
  // The supervisor, the executor, a shell and two sleeps.
  await until(() => app.has("started") && processesIn(app).length >= 5);
  child.kill("SIGKILL");
  await until(() => processesIn(app).length === 0);
  expect((await app.json(["show", "--run", "latest"])).data.attempts).toEqual([]);
});

// Half the moments are counted from the start of the process, and half from one of the agent's requests.
const moments = await fc.sample(
  fc.record({ afterRequests: fc.oneof(fc.constant(0), fc.integer({ min: 1, max: 24 })), share: fc.nat(1000) }),
  { seed: 9, numRuns: 100 },
);

test.each([0, 1, 2, 3].map((part) => [part + 1, moments.slice(part * 25, part * 25 + 25)]))(
  "kill -9 at any moment loses nothing that was reported (%d of 4)",
  async (_, some) => {
    for (const { afterRequests, share } of some) {
      const reached = Promise.withResolvers();
      using server = agentServer(async (text, { sent }) => {
        if (sent.length === afterRequests) reached.resolve();
        await Bun.sleep(Number(text) % 4);
        return Number(text) % 3 === 0 ? "wrong" : text;
      });
      const app = project({
        ...numbered(24),
        "experiments/local.ts": experimentOn(server.url, { fields: "maxConcurrency: 4," }),
      });
      const { child, done } = app.start(["exp"]);
      if (afterRequests > 0) await reached.promise;
      await Bun.sleep(afterRequests > 0 ? share / 200 : share / 10);
      child.kill("SIGKILL");
      const { stdout } = await done;
      await until(() => processesIn(app).length === 0);

      const shown = await app.run(["show", "--json"]);
      const { attempts, experiments } = shown.stdout
        ? JSON.parse(shown.stdout).data
        : { attempts: [], experiments: [] };
      if (!shown.stdout) expect(shown.stderr).toMatch(/no (results|runs)/i);
      const reported = [...stdout.matchAll(/^[✓✗] \S+ +(@\w+)/gm)].map(([, locator]) => locator);
      expect(attempts.map(({ locator }) => locator)).toEqual(expect.arrayContaining(reported));
      if (JSON.stringify(experiments).includes('"completed"')) continue;

      await until(() => server.active === 0);
      server.sent.length = 0;
      expect((await app.exp(["--resume"])).receipt).toMatchObject({ passed: 16, failed: 8, reused: attempts.length });
      const stored = attempts.map(({ evalId }) => evalId.slice("case/".length));
      expect([...server.sent, ...stored].sort()).toEqual(Array.from({ length: 24 }, (_, n) => String(n)).sort());
    }
  },
  600_000,
);

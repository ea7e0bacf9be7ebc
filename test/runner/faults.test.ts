import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { echo, evalOf, niceeval, project, until } from "../support/project.ts";

const ok = "t.check(1, m.equals(1));";
const note = 'const note = (text) => require("node:fs").appendFileSync("notes", text + "\\n");';
const has = (app, path) => existsSync(join(app.root, path));

/** The live processes whose working directory is the project. */
const processesIn = ({ root }) =>
  readdirSync("/proc").filter((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/cwd`) === root && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
    } catch {
      return false;
    }
  });

test("seven kinds of fault in one run mark just those seven", async () => {
  const faults = {
    loop: "while (true) {}",
    regex: 'for (let n = 40; ; n++) /^(a+)+$/.test("a".repeat(n) + "!");',
    exit: "try { process.exit(0); } catch {}",
    killed: 'process.kill(process.pid, "SIGKILL");',
    rejection: 'Promise.reject(new Error("stray"));',
    never: "await new Promise(() => {});",
    syntax: "}}",
  };
  const files = Object.entries(faults).map(([id, body]) => [
    `evals/${id}.eval.ts`,
    evalOf(`await t.send("a"); ${body} ${ok}`, "timeoutMs: 2000,"),
  ]);
  for (let n = 0; n < 20; n++)
    files.push([
      `evals/m/${n}.eval.ts`,
      evalOf(`await t.send("a"); await Bun.sleep(${n * 10}); t.check(${n % 2}, m.equals(0));`),
    ]);
  const app = project({ ...echo, ...Object.fromEntries(files) });

  const { code, events, receipt } = await app.exp();
  expect([code, receipt.completion, receipt.passed, receipt.failed]).toEqual([1, "completed", 10, 10]);
  const codes = Object.fromEntries(
    events.filter(({ event }) => event === "error").map(({ evalId, code }) => [evalId, code]),
  );
  expect(codes).toEqual({
    loop: "timeout",
    regex: "timeout",
    exit: "exit",
    killed: "crash",
    rejection: "unhandled",
    never: "timeout",
    syntax: "syntax",
  });
  await until(() => processesIn(app).length === 0);
});

test("an attempt that had to start again says so, and its first spend counts", async () => {
  using server = agentServer();
  const wait = (path) => `while (!require("node:fs").existsSync("${path}")) await Bun.sleep(10);`;
  const app = project({
    "experiments/local.ts": experimentOn(server.url, { usage: costing(0.25), fields: "setup() {}, teardown() {}," }),
    "evals/bystander.eval.ts": evalOf(
      `await t.send("a"); await Bun.write("sent", ""); ${wait("crashed")} await Bun.sleep(200); ${ok}`,
      "teardown() {},",
    ),
    "evals/culprit.eval.ts": evalOf(
      `${wait("sent")} require("node:fs").writeFileSync("crashed", ""); process.kill(process.pid, "SIGKILL");`,
    ),
  });
  const { receipt, events } = await app.exp();
  expect(receipt).toMatchObject({ passed: 1, errored: 1, costUSD: 0.5 });
  expect(events.some(({ message }) => message?.includes("experiment.teardown could run"))).toBe(true);
  expect((await app.attempt("bystander")).diagnostics.map(({ code }) => code)).toEqual(["restarted", "teardown-lost"]);
});

test("a culprit among thousands of quick attempts is found", async () => {
  const cases = numbered(3000)["evals/case.eval.ts"].replace(
    "await t.send(n);",
    'await t.send(n); if (n === "2222") process.kill(process.pid, "SIGKILL");',
  );
  const { events, receipt } = await project({ ...echo, "evals/case.eval.ts": cases }).exp();
  expect(receipt).toMatchObject({ passed: 2999, errored: 1, notRecorded: 0 });
  expect(events.find(({ event }) => event === "error").evalId).toBe("case/2222");
});

test("long synchronous work is legal, and does not time its neighbours out", async () => {
  const app = project({
    ...echo,
    "evals/a-quick.eval.ts": evalOf(`await Bun.sleep(50); ${ok}`, "timeoutMs: 1500,"),
    "evals/b-heavy.eval.ts": evalOf(`Bun.sleepSync(2000); ${ok}`),
  });
  expect((await app.exp()).receipt).toMatchObject({ passed: 2, errored: 0 });
});

test("an eval file that spins as it loads is one errored attempt", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": "while (true) {}", "evals/b.eval.ts": evalOf(ok) });
  const { events, receipt } = await app.exp(["--timeout", "5s"]);
  expect([receipt.passed, events[1].evalId, events[1].code]).toEqual([1, "a", "timeout"]);
});

test.each(["SIGINT", "SIGTERM"])(
  "%s starts nothing more, runs teardowns, and leaves a run to resume",
  async (signal) => {
    let open = false;
    using server = agentServer((text) => (open || Number(text) < 3 ? text : new Promise(() => {})));
    const app = project({
      "experiments/local.ts":
        note + experimentOn(server.url, { fields: 'maxConcurrency: 2, teardown: () => note("experiment"),' }),
      "evals/case.eval.ts": note + numbered(10, 'teardown: () => note("eval"),')["evals/case.eval.ts"],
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
    await until(() => has(app, marker));
    child.kill("SIGINT");
  }
  const { code, stdout } = await done;
  expect([code, stdout.match(/"event":"receipt"/g).length, has(app, "torn")]).toEqual([130, 1, false]);
  await until(() => processesIn(app).length === 0);
});

test("kill -9 takes a spinning executor and its children with it", async () => {
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(
      'Bun.spawnSync(["sh", "-c", "sleep 600 >/dev/null 2>&1 &"]); require("node:child_process").spawn("sh", ["-c", "sleep 600; :"]); await Bun.sleep(200); require("node:fs").writeFileSync("started", ""); while (true) {}',
    ),
  });
  const { child } = app.start(["exp"]);
  await until(() => has(app, "started"));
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

test("a full disk stops the run, keeps what was reported, and can be resumed", async () => {
  using server = agentServer((text) => text + crypto.getRandomValues(new Uint8Array(20_000)).toHex());
  const app = project({
    ...numbered(100),
    "experiments/local.ts": experimentOn(server.url, { fields: "maxConcurrency: 2," }),
  });
  // Past this limit a write fails as it does on a full disk.
  const limited = Bun.spawn(["bash", "-c", 'trap "" XFSZ; ulimit -f 1000; exec "$@"', "-", ...niceeval, "exp"], {
    cwd: app.root,
    stderr: "pipe",
  });
  const [stdout, stderr, code] = await Promise.all([limited.stdout.text(), limited.stderr.text(), limited.exited]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("Check that the disk has room")]);
  const reported = stdout.match(/^✓ case/gm).length;
  expect(server.sent.length).toBeLessThan(60);
  expect((await app.exp(["--resume"])).receipt).toMatchObject({ passed: 100, reused: reported });
});

test("invocations side by side all succeed", async () => {
  const app = project({ ...echo, ...numbered(200) });
  const results = await Promise.all(Array.from({ length: 6 }, () => app.exp()));
  for (const { receipt } of results) {
    expect((await app.json(["show", "--run", receipt.runIds[0]])).data.attempts).toHaveLength(200);
  }
});

test("a reader that leaves early does not cost the run", async () => {
  const app = project({ ...echo, ...numbered(150) });
  await Bun.spawn(["bash", "-c", '"$@" | true', "-", ...niceeval, "exp"], { cwd: app.root }).exited;
  expect(Object.keys(await app.attempts())).toHaveLength(150);
});

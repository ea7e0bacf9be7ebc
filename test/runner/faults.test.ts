import { expect, test } from "bun:test";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { echo, evalOf, niceeval, processesIn, project, until } from "../support/project.ts";
import { CRASH_IN_SIGHT, PASS, touch, WAIT_FOR_CRASH, waitForFile } from "../support/snippets.ts";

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
    evalOf(`await t.send("a"); ${body} ${PASS}`, "timeoutMs: 2000,"),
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
  const app = project({
    "experiments/local.ts": experimentOn(server.url, { usage: costing(0.25), fields: "setup() {}, teardown() {}," }),
    "evals/bystander.eval.ts": evalOf(
      `await t.send("a"); await Bun.write("sent", ""); ${WAIT_FOR_CRASH} ${PASS}`,
      "teardown() {},",
    ),
    "evals/culprit.eval.ts": evalOf(`${waitForFile("sent")} ${CRASH_IN_SIGHT}`),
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
    "evals/a-quick.eval.ts": evalOf(`${waitForFile("held")} ${PASS}`, "timeoutMs: 1500,"),
    "evals/b-heavy.eval.ts": evalOf(`${touch("held")} Bun.sleepSync(2000); ${PASS}`),
  });
  expect((await app.exp()).receipt).toMatchObject({ passed: 2, errored: 0 });
});

test("an eval file that spins as it loads is one errored attempt", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": "while (true) {}", "evals/b.eval.ts": evalOf(PASS) });
  const { events, receipt } = await app.exp(["--timeout", "5s"]);
  expect([receipt.passed, events[1].evalId, events[1].code]).toEqual([1, "a", "timeout"]);
});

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

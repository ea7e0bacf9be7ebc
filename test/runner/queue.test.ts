import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { RedisClient } from "bun";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { storedEvents } from "../support/attempt-results.ts";
import { echo, evalOf, project, until } from "../support/project.ts";
import { freePort, PASSWORD, redisServer, startRedis } from "../support/redis.ts";
import { HANG } from "../support/snippets.ts";

/** Workers, each in a checkout of its own. */
async function startWorkers(url, checkouts, { args = [], env } = {}) {
  const workers = checkouts.map((files) => {
    const app = project(files);
    return { app, ...app.start(["worker", "--queue", url, ...args], { env }) };
  });
  await until(() => workers.every(({ output }) => output.stdout.includes("at a time")));
  return Object.assign(workers, {
    async [Symbol.asyncDispose]() {
      for (const { child } of workers) child.kill("SIGKILL");
      await Promise.all(workers.map(({ done }) => done));
    },
  });
}

/** The keys of jobs and of reply queues. */
async function leftovers(url) {
  const client = new RedisClient(url);
  const keys = await client.keys("*");
  client.close();
  return keys.filter((key) => /replies-|attempts:\w{26}-/.test(key));
}

const onServer = (server, count, options) => ({
  ...numbered(count),
  "experiments/local.ts": experimentOn(server.url, options),
});
const receiptOf = async (done) => JSON.parse((await done).stdout.trim().split("\n").at(-1));

describe.skipIf(!redisServer)("a queued run (redis-server)", () => {
  test.concurrent.each([
    ["is errored once it has taken three workers with it", [], 3, { errored: 1, costUSD: 3 }],
    [
      "does not start again when the budget has no room",
      ["--budget", "1"],
      1,
      { completion: "budget-exhausted", costUSD: 1 },
    ],
  ])("an attempt whose worker is lost %s", async (_, args, sends, expected) => {
    await using redis = await startRedis();
    using server = agentServer();
    // The eval kills its worker once the supervisor has stored what its turn cost.
    using stored = agentServer((_, { sent }) => until(() => storedEvents(app, "spend") === sent.length));
    const deadly = `await t.send("a"); await fetch("${stored.url}", { method: "POST", body: "{}" });
      process.kill(process.ppid, "SIGKILL"); ${HANG}`;
    const files = {
      "evals/a.eval.ts": evalOf(deadly),
      "experiments/local.ts": experimentOn(server.url, { usage: costing(1) }),
    };
    const app = project(files);
    await using _workers = await startWorkers(redis.url, Array(sends + 1).fill(files));
    expect((await app.exp(["--queue", redis.url, ...args])).receipt).toMatchObject(expected);
    expect(server.sent).toHaveLength(sends);
  });

  test("a pass is overturned by work that its test left running on a worker", async () => {
    await using redis = await startRedis();
    const late = "t.check(1, m.equals(1)); setInterval(() => t.check(1, m.equals(2)), 20);";
    const files = { ...echo, "evals/a.eval.ts": evalOf(late) };
    await using _workers = await startWorkers(redis.url, [files]);
    expect((await project(files).exp(["--queue", redis.url])).receipt).toMatchObject({ passed: 0, errored: 1 });
  });

  test.skipIf(!Bun.which("bwrap"))(
    "gives the verdicts and evidence of a local one, sandboxes and hooks included (bubblewrap)",
    async () => {
      await using redis = await startRedis();
      const files = {
        ...echo,
        "experiments/local.ts": echo["experiments/local.ts"].replace(
          "{ agent }",
          '{ agent, setup: () => Bun.write("up", ""), teardown: () => Bun.write("down", "") }',
        ),
        "evals/passes.eval.ts": evalOf(
          'await t.send("a"); console.log("note"); t.check(await Bun.file("up").exists(), m.isTrue());',
        ),
        "evals/fails.eval.ts": evalOf('await t.send("a"); t.messageIncludes("b");'),
        "evals/crashes.eval.ts": evalOf('process.kill(process.pid, "SIGKILL");'),
        "evals/boxed.eval.ts": `import { localSandbox } from "niceeval/sandbox";${evalOf(
          'await t.send("a"); t.check(await t.sandbox.runShell("echo hi > out; cat out"), m.commandSucceeded());',
          "sandbox: localSandbox(),",
        )}`,
      };
      await using workers = await startWorkers(redis.url, [files], { args: ["--max-concurrency", "1"] });
      const app = project(files);
      const evidence = async () => {
        const found = {};
        for (const [id, { verdict, locator }] of Object.entries(await app.attempts())) {
          const { assertions, error } = (await app.json(["show", locator])).data;
          const execution = JSON.stringify((await app.json(["show", locator, "--execution"])).data.turns ?? null);
          found[id] = { verdict, assertions, code: error?.code, execution: execution.replace(/"\w+Ms":[\d.]+/g, "") };
        }
        return found;
      };
      expect((await app.exp(["--queue", redis.url])).receipt).toMatchObject({ passed: 2, failed: 1, errored: 1 });
      expect([workers[0].app.read("down"), await Bun.file(join(app.root, "up")).exists()]).toEqual(["", false]);
      const queued = await evidence();
      await app.exp();
      expect(queued).toEqual(await evidence());
      expect(await leftovers(redis.url)).toEqual([]);
    },
  );

  test("records each slot once when a worker is killed, and counts what it had spent", async () => {
    await using redis = await startRedis();
    const hold = Promise.withResolvers();
    using server = agentServer((text) => (text === "wait" ? hold.promise : text));
    const files = {
      ...onServer(server, 0, { usage: costing(1) }),
      "evals/case.eval.ts": numbered(6)["evals/case.eval.ts"].replace(
        "await t.send(n);",
        'await t.send(n); await t.send("wait");',
      ),
    };
    await using doomed = await startWorkers(redis.url, [files]);
    const app = project(files);
    const { done } = app.start(["exp", "--queue", redis.url, "--json"]);
    await until(() => server.active === 4 && server.sent.length === 8);
    await using _ = await startWorkers(redis.url, [files]);
    doomed[0].child.kill("SIGKILL");
    await until(() => server.sent.length > 8);
    hold.resolve("go");
    expect(await receiptOf(done)).toMatchObject({ passed: 6, notRecorded: 0, costUSD: 16 });
    expect((await app.attempt("case/0")).diagnostics).toMatchObject([{ code: "restarted" }]);
  });

  test.each([
    ["keeps its data", ["--appendonly", "yes"]],
    ["forgets everything", []],
  ])("records each slot once when the server restarts and %s", async (_, settings) => {
    await using redis = await startRedis(settings);
    const wentAway = Promise.withResolvers();
    using server = agentServer((text, { sent }) => (sent.length > 20 ? wentAway.promise.then(() => text) : text));
    const files = onServer(server, 80);
    await using _workers = await startWorkers(redis.url, [files, files]);
    const app = project(files);
    const { output, done } = app.start(["exp", "--queue", redis.url, "--json"]);
    await until(() => server.sent.length > 20);
    await redis.kill();
    await until(() => output.stdout.includes("went away"));
    wentAway.resolve();
    await redis.start();
    expect(await receiptOf(done)).toMatchObject({ completion: "completed", passed: 80 });
    expect((await app.json(["show", "--run", "latest"])).data.attempts).toHaveLength(80);
  });

  test("holds its budget across workers, which two invocations share", async () => {
    await using redis = await startRedis();
    using server = agentServer();
    const files = onServer(server, 60, { usage: costing(0.1) });
    await using _ = await startWorkers(redis.url, [files, files]);
    const app = project(files);
    const [capped, whole] = await Promise.all([
      app.exp(["--queue", redis.url, "--budget", "2.05"]),
      app.exp(["--queue", redis.url]),
    ]);
    expect([capped.receipt.costUSD, capped.receipt.completion, whole.receipt.passed, server.sent.length]).toEqual([
      2,
      "budget-exhausted",
      60,
      80,
    ]);
  });

  test("admits each call of a long conversation, and keeps its turns", async () => {
    await using redis = await startRedis();
    using server = agentServer();
    const files = {
      "experiments/local.ts": experimentOn(server.url, { usage: costing(0.25) }),
      "evals/a.eval.ts": evalOf('for (let n = 0; n < 200; n++) await t.send("a");'),
    };
    await using _ = await startWorkers(redis.url, [files]);
    const app = project(files);
    const { receipt } = await app.exp(["--queue", redis.url, "--budget", "1"]);
    expect([receipt.completion, receipt.costUSD, server.sent.length]).toEqual(["budget-exhausted", 1, 4]);
    const { turns } = (await app.json(["show", (await app.attempts()).a.locator, "--execution"])).data;
    expect(turns.filter(({ status }) => status === "completed")).toHaveLength(4);
  });

  test.each([["1024"], ["1"]])("keeps experiments apart on a worker that has %s MB for them", async (megabytes) => {
    await using redis = await startRedis();
    const experiment = (name) =>
      `process.env.LOADED = (process.env.LOADED ?? "") + "${name}";` +
      echo["experiments/local.ts"].replace("{ agent }", `{ agent, model: "${name}" }`);
    const files = {
      "agents/echo.ts": echo["agents/echo.ts"],
      "experiments/a.ts": experiment("a"),
      "experiments/b.ts": experiment("b"),
      "evals/x.eval.ts": evalOf("t.check(process.env.LOADED, m.equals(t.model));"),
    };
    await using _ = await startWorkers(redis.url, [files], { env: { NICEEVAL_EXECUTOR_MEMORY_MB: megabytes } });
    const { receipt } = await project(files).exp(["--all", "--attempts", "3", "--queue", redis.url]);
    expect(receipt).toMatchObject({ passed: 6, exitCode: 0 });
  });

  test("stops the remote attempts on Ctrl-C, and leaves no job", async () => {
    await using redis = await startRedis();
    using server = agentServer(() => new Promise(() => {}));
    const files = {
      ...onServer(server, 0),
      ...numbered(50, 'teardown: (_, { evalId }) => Bun.write(evalId, "torn"),'),
    };
    await using workers = await startWorkers(redis.url, [files]);
    const { child, done } = project(files).start(["exp", "--queue", redis.url, "--json"]);
    await until(() => server.active === 4);
    child.kill("SIGINT");
    expect(await receiptOf(done)).toMatchObject({ completion: "interrupted", notRecorded: 50 });
    expect([workers[0].app.read("case/3"), server.sent.length]).toEqual(["torn", 4]);
    await until(async () => (await leftovers(redis.url)).length === 0, 3000);
  });

  test("finishes after it was suspended for so long that its worker gave it up", async () => {
    await using redis = await startRedis();
    const release = Promise.withResolvers();
    using server = agentServer((text) => release.promise.then(() => text));
    const files = onServer(server, 6);
    await using workers = await startWorkers(redis.url, [files]);
    const { child, done } = project(files).start(["exp", "--json", "--queue", redis.url]);
    await until(() => server.sent.length === 4);
    child.kill("SIGSTOP");
    // Spares the test the wait for it to expire.
    const client = new RedisClient(redis.url);
    await client.del(...(await client.keys("niceeval:state:*")));
    client.close();
    await until(() => workers[0].output.stdout.includes("returned"));
    await until(async () => (await leftovers(redis.url)).length === 0);
    release.resolve();
    child.kill("SIGCONT");
    expect(await receiptOf(done)).toMatchObject({ completion: "completed", passed: 6 });
  });

  test("leaves on Ctrl-C while the server is down", async () => {
    await using redis = await startRedis();
    using server = agentServer(() => new Promise(() => {}));
    const files = onServer(server, 2);
    await using _workers = await startWorkers(redis.url, [files]);
    const { child, output, done } = project(files).start(["exp", "--json", "--queue", redis.url]);
    await until(() => server.sent.length === 2);
    await redis.kill();
    await until(() => output.stdout.includes("went away"));
    child.kill("SIGINT");
    expect(await receiptOf(done)).toMatchObject({ completion: "interrupted", notRecorded: 2 });
  });

  test("waits for a worker, which drains on SIGTERM", async () => {
    await using redis = await startRedis();
    const hold = Promise.withResolvers();
    using server = agentServer((text) => hold.promise.then(() => text));
    const files = onServer(server, 4);
    const { output, done } = project(files).start(["exp", "--queue", redis.url]);
    await until(() => output.stderr.includes("Waiting for a worker"));
    await using workers = await startWorkers(redis.url, [files]);
    await until(() => server.active === 4);
    workers[0].child.kill("SIGTERM");
    await until(() => workers[0].output.stdout.includes("Finishing"));
    hold.resolve();
    expect([(await workers[0].done).code, (await done).code, server.sent.length]).toEqual([0, 0, 4]);
  });

  test("is refused by a worker on other source, which names what differs", async () => {
    await using redis = await startRedis();
    const files = { ...echo, ...numbered(12) };
    await using _stale = await startWorkers(redis.url, [{ ...files, "agents/echo.ts": `${echo["agents/echo.ts"]}\n` }]);
    const app = project(files);
    const alone = await app.exp(["--queue", redis.url]);
    expect([alone.code, alone.receipt.passed]).toEqual([2, 0]);
    expect(alone.events[1].message).toContain("file agents/echo.ts changed");
    await using _good = await startWorkers(redis.url, [files]);
    expect((await app.exp(["--queue", redis.url])).receipt).toMatchObject({ passed: 12, errored: 0 });
  });

  test("of a pinned agent is refused by a worker with another prompt, and not by one with another .env", async () => {
    await using redis = await startRedis();
    using server = agentServer();
    const files = { ...onServer(server, 2, { agent: 'version: "1",' }), "prompt.txt": "1" };
    await using _stale = await startWorkers(redis.url, [{ ...files, "prompt.txt": "2" }]);
    const app = project(files);
    expect((await app.exp(["--queue", redis.url])).events[1].message).toContain("the files that the pin covers differ");
    await using _good = await startWorkers(redis.url, [{ ...files, ".env": "WORKER_ZONE=b" }]);
    expect((await app.exp(["--queue", redis.url])).receipt).toMatchObject({ passed: 2 });
    expect((await app.exp()).receipt.reused).toBe(2);
  });

  test("is aborted when the experiment's setup fails on the workers", async () => {
    await using redis = await startRedis();
    using server = agentServer();
    const files = onServer(server, 40, { fields: 'setup() { throw new Error("port in use"); },' });
    await using _ = await startWorkers(redis.url, [files]);
    const { code, receipt, events } = await project(files).exp(["--queue", redis.url]);
    expect([code, receipt.completion]).toEqual([2, "aborted"]);
    expect(new Set(events.filter(({ event }) => event === "error").map(({ message }) => message))).toEqual(
      new Set(["port in use", "Its first 5 attempts all errored for one cause: port in use"]),
    );
  });

  test("receives its spans through the workers", async () => {
    await using redis = await startRedis();
    const files = {
      ...numbered(2),
      "niceeval.config.ts": "export default { telemetry: { flushMs: 60_000 } };",
      "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
        export default defineExperiment({ agent: defineAgent({ name: "a", tracing: true, async send({ text }, { telemetry }) {
          const [, traceId, parentSpanId] = telemetry.headers.traceparent.split("-");
          const span = { traceId, parentSpanId, spanId: "00000000000000aa", name: "late " + text, startTimeUnixNano: Date.now() + "000000", endTimeUnixNano: Date.now() + "000000" };
          const body = JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] });
          await Bun.write(text + ".span", JSON.stringify({ url: telemetry.endpoint, body }));
          return { status: "completed", events: [{ type: "message", role: "assistant", text }] };
        } }) });`,
    };
    await using workers = await startWorkers(redis.url, [files]);
    const app = project(files);
    const { output, done } = app.start(["exp", "--queue", redis.url]);
    // The spans come only after both verdicts.
    await until(() => output.stdout.match(/^✓ case/gm)?.length === 2);
    for (const n of [0, 1]) {
      const { url, body } = JSON.parse(workers[0].app.read(`${n}.span`));
      await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
    }
    await done;
    expect((await app.run(["show", (await app.attempts())["case/1"].locator, "--timing"])).stdout).toContain("late 1");
  });

  test("works over TLS", async () => {
    const files = { ...echo, ...numbered(2) };
    const app = project(files);
    const [key, cert] = [join(app.root, "key.pem"), join(app.root, "cert.pem")];
    await Bun.$`openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout ${key} -out ${cert}`.quiet();
    await using redis = await startRedis((port) => [
      "--port",
      "0",
      "--tls-port",
      `${port}`,
      "--tls-cert-file",
      cert,
      "--tls-key-file",
      key,
      "--tls-auth-clients",
      "no",
    ]);
    const [url, env] = [redis.url.replace("redis:", "rediss:"), { NODE_EXTRA_CA_CERTS: cert }];
    await using _ = await startWorkers(url, [files], { env });
    expect((await app.exp(["--queue", url], { env })).receipt.passed).toBe(2);
    expect((await app.run(["exp", "--queue", url])).stderr).toContain("certificate");
  });

  test("names a server that is down or a wrong password, and never prints the password", async () => {
    await using redis = await startRedis();
    const app = project({ ...echo, ...numbered(1) });
    for (const [url, cause] of [
      [`redis://:${PASSWORD}@127.0.0.1:${freePort()}`, "ECONNREFUSED"],
      [redis.url.replace("s3", "s3s3"), "WRONGPASS"],
      [`redis:/${PASSWORD}`, "takes a URL"],
    ]) {
      for (const command of ["exp", "worker"]) {
        const { code, stdout, stderr } = await app.run([command, "--queue", url]);
        expect([code, stderr, /s3cr/.test(stdout + stderr)]).toEqual([2, expect.stringContaining(cause), false]);
      }
    }
  });
});

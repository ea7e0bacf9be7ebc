import { describe, expect, test } from "bun:test";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { startModel } from "../../examples/scripted-model/server.ts";
import { selfSigned, serve } from "../agents/rig.ts";
import { until } from "../support/project.ts";
import { freePort, redisServer, startRedis } from "../support/redis.ts";
import { APP, appProject, command, experimentOf, KEY, TEN_CENTS, toolModel } from "./rig.ts";

const usd = (amount) => expect.closeTo(amount, 9);
const uses = (tool) => `await t.send("${tool} it");
t.calledTool("${tool}", { input: { question: "${tool} it" }, output: "${tool} done", count: 1 });
t.notCalledTool("erase");
t.maxCost(0.21);`;
const several = Object.fromEntries(["one", "two", "three", "four"].map((tool) => [tool, uses(tool)]));
const inProcess = (body, gateway = "true") =>
  `a.defineAgent({ name: "app", gateway: ${gateway}, async send({ text }, ctx) { const { env } = ctx.gateway; ${body} } })`;

describe("a program", () => {
  test("has its tools and its cost checked, and its calls shown, with no adapter code", async () => {
    using model = startModel(toolModel);
    const p = appProject(model, experimentOf(command()), {
      good: uses("refund"),
      dear: 'await t.send("refund it"); t.maxCost(0.15);',
      rash: 'await t.send("erase it"); t.notCalledTool("erase");',
    });
    const { receipt, warnings } = await p.exp();
    expect([receipt, warnings]).toMatchObject([{ passed: 1, failed: 2, errored: 0, costUSD: usd(0.6) }, []]);
    const { locator } = (await p.attempts()).good;
    expect((await p.run(["show", locator, "--execution"])).stdout).toContain("gpt-4o");
    expect((await p.run(["show", locator, "--usage"])).stdout).toContain("first token");
  });

  test("is given no real key, whichever variable holds it", async () => {
    using model = startModel(toolModel);
    const p = appProject(model, experimentOf(command(`{ upstream: "${model.baseUrl}", apiKeyEnv: "HOUSE_KEY" }`)), {
      a: uses("refund"),
    });
    p.write({ "app.ts": `${APP}\nif (import.meta.main) await Bun.write("env.json", JSON.stringify(process.env));` });
    const keys = { HOUSE_KEY: `${KEY}-house`, ANTHROPIC_AUTH_TOKEN: `${KEY}-a`, GOOGLE_API_KEY: `${KEY}-g` };
    expect((await p.exp([], keys)).receipt.passed).toBe(1);
    expect(p.read("env.json")).not.toContain(KEY);
    expect(model.requests[0].headers.authorization).toBe(`Bearer ${KEY}-house`);
  });

  test("does not send the host's key to an upstream of its own", async () => {
    using model = startModel(toolModel);
    using other = startModel(toolModel);
    await appProject(model, experimentOf(command(`{ upstream: "${other.baseUrl}" }`)), { a: uses("refund") }).exp();
    expect(other.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
  });

  test.skipIf(!Bun.which("openssl"))(
    "reaches its model through the host's proxy, with the host's certificates",
    async () => {
      using model = startModel(toolModel);
      const { tls, cert } = await selfSigned("DNS:model.test");
      using secure = Bun.serve({
        hostname: "127.0.0.1",
        port: 0,
        tls,
        fetch: async (request) =>
          fetch(model.url + new URL(request.url).pathname, { method: "POST", body: await request.text() }),
      });
      const tunnels = new Set();
      const proxy = createServer().on("connect", ({ url }, client) => {
        tunnels.add(url);
        const server = connect(secure.port, "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
        for (const [from, to] of [
          [client, server],
          [server, client],
        ])
          from.on("error", () => to.destroy()).pipe(to);
      });
      await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
      const url = `http://127.0.0.1:${proxy.address().port}`;
      const env = { OPENAI_BASE_URL: "https://model.test/v1", HTTPS_PROXY: url, HTTP_PROXY: url, SSL_CERT_FILE: cert };
      const { problems } = await appProject(model, experimentOf(command()), { a: uses("refund") }).exp([], env);
      proxy.close();
      expect([problems, [...tunnels]]).toEqual([[], ["model.test:443"]]);
    },
  );

  test("proves nothing of a tool whose result it never sent back, nor when it goes round the gateway", async () => {
    using model = startModel(toolModel);
    const body = 'if (text === "erase it") await ask([{ role: "user", content: text }], env); return says("Done.");';
    const { problems } = await appProject(model, experimentOf(inProcess(body)), {
      asked: 'await t.send("erase it"); t.notCalledTool("erase");',
      round: 'await t.send("other"); t.usedNoTools();',
    }).exp();
    expect(problems).toMatchObject(Array(2).fill({ event: "error", message: expect.stringContaining("unavailable") }));
  });

  test("proves nothing of tools that it reads out of text, and cannot hide a cost by reporting a part", async () => {
    using model = startModel(() => ({ usage: TEN_CENTS, text: "Action: erase" }));
    const body =
      'return { ...says(await answer(text, env)), usage: { inputTokens: 1, outputTokens: 1, model: "gpt-4o" } };';
    const p = appProject(model, experimentOf(inProcess(body)), {
      text: 'await t.send("Hi"); t.notCalledTool("erase");',
      part: 'await t.send("Hi"); t.maxCost(0.05);',
    });
    await p.exp();
    expect(await p.attempts()).toMatchObject({
      text: { verdict: "errored" },
      part: { verdict: "failed", costUSD: usd(0.1) },
    });
  });

  test("that dies of its provider's outage, or words it as a reply, is unknown, and one that crashes by itself is a miss", async () => {
    using model = startModel(({ messages }) => (messages[0].text === "crash" ? "Hi" : { error: { status: 500 } }));
    const body = `const reply = await answer(text, env).catch((error) => { if (text === "die") throw error; return "Sorry."; });
if (text === "crash") throw new Error("Boom");
return says(reply);`;
    const evals = Object.fromEntries(
      ["die", "word", "crash"].map((id) => [id, `await t.send("${id}"); t.succeeded();`]),
    );
    const p = appProject(model, experimentOf(inProcess(body)), evals);
    await p.exp();
    const { die, word, crash } = await p.attempts();
    expect([die, word, crash].map(({ verdict, unknown }) => [verdict, unknown ?? null])).toEqual([
      ["errored", "outage"],
      ["errored", "outage"],
      ["errored", null],
    ]);
  });
});

describe("spend", () => {
  const endless = 'for (;;) await ask([{ role: "user", content: text }], env).catch(() => Bun.sleep(10));';

  test("a budget stops an agent in mid-turn, even one that keeps trying", async () => {
    using model = startModel(() => ({ usage: TEN_CENTS, text: "More." }));
    const p = appProject(model, experimentOf(inProcess(endless)), { a: uses("refund") });
    const { receipt, code } = await p.exp(["--budget", "1"]);
    expect(model.requests.length).toBeWithin(9, 11);
    expect(receipt).toMatchObject({ passed: 0, costUSD: usd(model.requests.length / 10) });
    expect([code === 0, (await p.attempts()).a.unknown]).toEqual([false, "stopped"]);
  });

  test("the time that a call waits for the budget does not count against its agent", async () => {
    using model = startModel(() => Bun.sleep(1500).then(() => ({ usage: TEN_CENTS, text: "Done." })));
    // No price is known at first, so these calls are admitted a few at a time.
    const body = 'await Promise.all([1, 2, 3, 4].map(() => answer(text, env))); return says("Done.");';
    const p = appProject(model, experimentOf(inProcess(body)), { a: 'await t.send("Hi"); t.succeeded();' });
    expect((await p.exp(["--budget", "5", "--timeout", "2.8s"])).receipt).toMatchObject({ passed: 1 });
  });

  test("a turn that times out keeps the cost of all its calls", async () => {
    using model = startModel(() => Bun.sleep(150).then(() => ({ usage: TEN_CENTS, text: "More." })));
    const body = 'while (!ctx.signal.aborted) await ask([{ role: "user", content: text }], env);';
    const p = appProject(model, experimentOf(inProcess(body)), { a: uses("refund") });
    const { receipt } = await p.exp(["--timeout", "2s"]);
    expect(model.requests.length).toBeGreaterThan(1);
    expect(receipt).toMatchObject({ errored: 1, costUSD: usd(model.requests.length / 10) });
    expect((await p.attempts()).a.costUSD).toEqual(usd(model.requests.length / 10));
  });
});

describe("a server", () => {
  const served = (headers, more = "") =>
    experimentOf(
      'a.httpAgent({ url: "http://127.0.0.1:" + process.env.PORT, gateway: true })',
      `setup({ gateway: { env } }) {
        globalThis.server = Bun.serve({ hostname: "127.0.0.1", port: process.env.PORT, async fetch(request) {
          const { text } = await request.json();
          ${more}
          return Response.json({ text: await answer(text, env, ${headers}) });
        } });
      },
      teardown: () => server.stop(true),`,
    );
  const FORWARD = '{ traceparent: request.headers.get("traceparent") }';

  /** Answers slowly, and counts how many calls it had at once. */
  function countingModel() {
    const seen = { active: 0, most: 0 };
    const model = startModel(async (request) => {
      seen.most = Math.max(seen.most, ++seen.active);
      await Bun.sleep(200);
      seen.active--;
      return toolModel(request);
    });
    return Object.assign(model, { seen });
  }

  test("that setup starts has its turns run one at a time, and the run says so", async () => {
    using model = countingModel();
    const { receipt, warnings } = await appProject(model, served("{}"), several).exp([], { PORT: `${freePort()}` });
    expect([receipt.passed, model.seen.most, warnings]).toEqual([4, 1, [expect.stringContaining("one at a time")]]);
  });

  test("that passes traceparent on has them run side by side", async () => {
    using model = countingModel();
    const { receipt, warnings } = await appProject(model, served(FORWARD), several).exp([], { PORT: `${freePort()}` });
    expect([receipt.passed, model.seen.most > 1, warnings]).toEqual([4, true, []]);
  });

  test("whose call finds no turn pays for it, and proves neither a low cost nor an absence", async () => {
    using model = startModel(toolModel);
    const stray = `await answer("first", env, ${FORWARD}); await ask([{ role: "user", content: "erase" }], env);`;
    const { receipt, problems, warnings } = await appProject(model, served(FORWARD, stray), {
      cost: 'await t.send("refund it"); t.maxCost(1);',
      absence: 'await t.send("refund it"); t.notCalledTool("erase");',
      presence: 'await t.send("refund it"); t.calledTool("refund");',
    }).exp([], { PORT: `${freePort()}` });
    expect(receipt).toMatchObject({ passed: 1, errored: 2, costUSD: usd(1.5) });
    expect(problems).toMatchObject(Array(2).fill({ message: expect.stringContaining("unavailable") }));
    expect(warnings).toEqual([expect.stringContaining("3 model calls found no turn")]);
  });

  test("that the user starts calls a fixed port with a fixed token", async () => {
    using model = startModel(toolModel);
    const [port, token] = [freePort(), "a-token-of-my-own-choice"];
    const p = appProject(model, "", several);
    const { answer } = await import(`${p.root}/app.ts`);
    const env = { OPENAI_BASE_URL: `http://127.0.0.1:${port}/v1`, OPENAI_API_KEY: token };
    using server = serve(async (request) => Response.json({ text: await answer((await request.json()).text, env) }));
    p.write({
      "experiments/main.ts": experimentOf(
        `a.httpAgent({ url: "${server.url}", gateway: ${JSON.stringify({ port, token })} })`,
      ),
    });
    expect((await p.exp()).receipt).toMatchObject({ passed: 4, costUSD: usd(0.8) });
  });

  test("that never calls the gateway is named", async () => {
    using server = serve(() => Response.json({ text: "Hi" }));
    const experiment = experimentOf(`a.httpAgent({ url: "${server.url}", gateway: true })`);
    const { warnings } = await appProject({}, experiment, { a: 'await t.send("Hi"); t.succeeded();' }).exp();
    expect(warnings).toEqual([expect.stringContaining('No model call of "http" came through')]);
  });
});

describe("reuse", () => {
  const reusing = experimentOf(command("{ reuse: true }"));

  test("pays only for the calls that a change affects, and says what differs", async () => {
    using model = startModel(toolModel);
    const p = appProject(model, reusing, { a: uses("refund"), dear: 'await t.send("other"); t.maxCost(0.15);' });
    await p.exp();
    expect((await p.exp()).receipt).toMatchObject({ passed: 1, failed: 1, costUSD: 0 });
    expect((await p.attempts()).a).toMatchObject({ reused: "all", costUSD: usd(0.2) });
    expect(model.requests).toHaveLength(4);

    // The application really runs, so its new result reaches the model and the checks.
    p.write({ "app.ts": APP.replace('name + " done"', 'name === "refund" ? "refused" : name + " done"') });
    const { receipt, warnings } = await p.exp();
    expect([receipt.passed, receipt.costUSD, model.requests.length]).toEqual([0, usd(0.1), 5]);
    expect(warnings).toEqual([expect.stringMatching(/call 2 of @\w+: .*messages\[2\].content.*refund done.*refused/)]);

    p.write({ "app.ts": APP });
    expect([(await p.exp()).receipt.passed, model.requests.length]).toEqual([1, 5]);
    await p.exp(["--rerun", "all"]);
    expect(model.requests).toHaveLength(9);
  });

  test("gives each repeat of a request and each attempt its own answer, and never an error or a timing", async () => {
    let n = 0;
    using model = startModel(() =>
      ++n === 1 ? { error: { status: 400 } } : { usage: TEN_CENTS, text: `Answer ${n}` },
    );
    const body =
      'return says(await answer(text, env).catch(() => answer(text, env)) + ", " + await answer(text, env));';
    const note =
      'await t.send("Hi"); t.succeeded(); (await import("node:fs")).appendFileSync("replies", t.reply + "\\n");';
    const p = appProject(model, experimentOf(inProcess(body, "{ reuse: true }"), "attempts: 2"), { a: note });
    for (let run = 0; run < 2; run++) await p.exp(["--max-concurrency", "1"]);
    expect(p.read("replies")).toBe("Answer 2, Answer 3\nAnswer 4, Answer 5\n".repeat(2));
    p.write({ "evals/a.eval.ts": p.read("evals/a.eval.ts").replace("t.succeeded()", "t.maxDuration(60_000)") });
    expect((await p.exp()).receipt).toMatchObject({ passed: 0, errored: 2 });
  });

  test("keeps the calls of a run that was killed in mid-turn", async () => {
    let running;
    using model = startModel(async (request) => {
      if (model.requests.length === 2) {
        await until(async () => (await p.run(["show", "--grep", "refund it"])).stdout.includes("@"));
        running.child.kill("SIGKILL");
      }
      return toolModel(request);
    });
    const p = appProject(model, reusing, { a: uses("refund") });
    running = p.start(["exp"], { env: { OPENAI_BASE_URL: model.baseUrl } });
    await running.done;
    expect((await p.exp()).receipt).toMatchObject({ passed: 1, costUSD: usd(0.1) });
  });

  test.skipIf(!redisServer)("serves a worker, which has the key and no store (queue)", async () => {
    using model = startModel(toolModel);
    await using redis = await startRedis();
    const [p, other] = [0, 1].map(() => appProject(model, reusing, { a: uses("refund") }));
    const worker = other.start(["worker", "--queue", redis.url], {
      env: { OPENAI_BASE_URL: model.baseUrl, OPENAI_API_KEY: KEY },
    });
    try {
      const run = async () => (await p.exp(["--queue", redis.url, "--budget", "1"], { OPENAI_API_KEY: "" })).receipt;
      expect([await run(), await run()]).toMatchObject([
        { passed: 1, costUSD: usd(0.2) },
        { passed: 1, costUSD: 0 },
      ]);
      expect(model.requests).toHaveLength(2);
    } finally {
      worker.child.kill("SIGKILL");
    }
  });

  test("travels in an export, and --offline needs no key and makes a miss an error", async () => {
    using model = startModel(toolModel);
    const first = appProject(model, reusing, { a: uses("refund") });
    await first.exp();
    await first.run(["export", "--out", "recorded.jsonl"]);
    const ci = appProject(model, reusing, { a: uses("refund"), b: uses("other") });
    expect((await ci.run(["import", `${first.root}/recorded.jsonl`])).code).toBe(0);
    const { receipt, problems, code } = await ci.exp(["--offline"], { OPENAI_API_KEY: "" });
    expect([receipt.passed, code === 0, model.requests.length]).toEqual([1, false, 2]);
    expect(problems).toMatchObject([{ evalId: "b", message: expect.stringContaining("has no recording") }]);
  });
});

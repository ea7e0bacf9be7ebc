import { describe, expect, test } from "bun:test";
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { startModel } from "../../examples/scripted-model/server.ts";
import { selfSigned } from "../agents/rig.ts";
import { APP, appProject, command, experimentOf, inProcess, KEY, TEN_CENTS, toolModel, usd, uses } from "./rig.ts";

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

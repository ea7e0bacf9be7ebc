import { describe, expect, test } from "bun:test";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { agentServer } from "../support/agent-server.ts";
import { storedResults } from "../support/attempt-results.ts";
import { echo, evalOf, project, until } from "../support/project.ts";
import { judged, polite, promptOf, says, settingsOf } from "./judge-rig.ts";

const configOf = (fields) =>
  `import { defineConfig } from "niceeval"; export default defineConfig(${JSON.stringify(fields)});`;

describe("a request", () => {
  test("carries no temperature or tools, and never OPENAI_API_KEY to another baseUrl", async () => {
    using model = startModel(() => says("yes"));
    const env = { ...settingsOf(model), OPENAI_API_KEY: "sk-only-for-openai", OPENAI_ORG_ID: "org-only-for-openai" };
    expect((await judged(polite, env)).code).toBe(0);
    expect(Object.keys(model.requests[0].body)).toEqual(["model", "messages", "response_format"]);
    expect(JSON.stringify(model.requests[0].headers)).not.toMatch(/only-for-openai|authorization/);
  });

  test("takes each setting from the call, the eval, the experiment, then the config", async () => {
    using model = startModel(() => says("yes"));
    const judge = {
      model: "config",
      baseUrl: model.baseUrl,
      apiKeyEnv: "MINE",
      temperature: 1,
      headers: { "X-Team": "a" },
    };
    const files = {
      "niceeval.config.ts": configOf({ judge }),
      "experiments/local.ts": echo["experiments/local.ts"].replace(
        "{ agent }",
        '{ agent, judge: { model: "experiment", temperature: 0 } }',
      ),
    };
    await judged(polite, { MINE: "my-own-secret-key" }, { fields: 'judge: { model: "eval" },', files });
    expect(model.requests).toMatchObject([
      {
        body: { model: "eval", temperature: 0 },
        headers: { authorization: "Bearer my-own-secret-key", "x-team": "a" },
      },
    ]);
  });

  test("is not redirected", async () => {
    using elsewhere = startModel(() => says("yes"));
    using model = startModel(() => ({
      error: { status: 307, headers: { location: `${elsewhere.baseUrl}/chat/completions` } },
    }));
    expect((await judged(polite, settingsOf(model))).summary.verdict).toBe("errored");
    expect(elsewhere.requests).toEqual([]);
  });

  test("is retried after a 429, when Retry-After has passed, and after a 5xx", async () => {
    const times = [];
    const script = inOrder(
      { error: { status: 429, headers: { "retry-after": "1" } } },
      { error: { status: 502 } },
      says("yes"),
    );
    using model = startModel((request) => times.push(performance.now()) && script(request));
    expect((await judged(polite, settingsOf(model))).summary.verdict).toBe("passed");
    expect(times).toHaveLength(3);
    expect(times[1] - times[0]).toBeGreaterThan(990);
  });

  test.each([
    ["an exhausted quota", { status: 429, code: "insufficient_quota", message: "No credit." }, "No credit.", 1],
    ["a refused key", { status: 401, message: "Bad key my-own-secret-key" }, "Bad key [secret:NICEEVAL_JUDGE_KEY]", 1],
    ["a wait of an hour", { status: 429, headers: { "retry-after": "3600" } }, "429", 1],
    ["a server that stays down, in the attempt's second try too,", { status: 500 }, "500", 8],
  ])("that meets %s is unavailable", async (_, error, reason, requests) => {
    using model = startModel(() => ({ error }));
    const { assertions } = await judged(polite, { ...settingsOf(model), NICEEVAL_JUDGE_KEY: "my-own-secret-key" });
    expect(assertions).toMatchObject([{ outcome: "unavailable", reason: expect.stringContaining(reason) }]);
    expect(model.requests).toHaveLength(requests);
  });

  test("that is answered with something other than a completion is unavailable", async () => {
    const bodies = ["<html>Sign in</html>", '{"choices":[]}', '{"error":{"code":402,"message":"No credit."}}'];
    using server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch: async (request) => new Response(bodies[(await request.json()).model]),
    });
    const body = 'for (const model of "012") t.judge.autoevals.closedQA("Q", { on: "x", model });';
    const { assertions } = await judged(body, { NICEEVAL_JUDGE_BASE: server.url.href });
    const reasons = ["200: <html>", '200: {"choices', "402: No credit."];
    expect(assertions).toMatchObject(reasons.map((text) => ({ score: null, reason: expect.stringContaining(text) })));
  });

  test("that passes timeoutMs is unavailable", async () => {
    using model = startModel(() => new Promise(() => {}));
    const { assertions } = await judged(polite, settingsOf(model), { fields: "judge: { timeoutMs: 100 }," });
    expect(assertions).toMatchObject([{ outcome: "unavailable", reason: expect.stringContaining("timed out") }]);
  });
});

describe("a real server's ways", () => {
  test("an answer that cannot be read is asked for once more, and both are paid for", async () => {
    const usage = { inputTokens: 1_000_000, outputTokens: 0 };
    using model = startModel(inOrder({ text: "Yes!", usage }, { text: says("yes"), usage }));
    const files = { "niceeval.config.ts": configOf({ pricing: { referee: { inputPerMTok: 1, outputPerMTok: 1 } } }) };
    const { p } = await judged(polite, settingsOf(model), { files });
    expect(storedResults(p).a).toMatchObject({ verdict: "passed", judgeCostUSD: 2 });
  });

  test("a schema is sent, and left out for a server that refuses it", async () => {
    using model = startModel(({ body }) => (body.response_format ? { error: { status: 400 } } : says("yes")));
    const twice = 'await t.send("Hi"); for (const q of "AB") await t.judge.autoevals.closedQA(q).gate();';
    expect((await judged(twice, settingsOf(model))).code).toBe(0);
    const choices = model.requests.map(({ body }) => body.response_format?.json_schema.schema.properties.choice.enum);
    expect(choices).toEqual([["yes", "no"], undefined, undefined]);
  });

  test("a prompt of which the server dropped most is unavailable", async () => {
    const usage = (prompt) => ({ inputTokens: prompt.includes("Whole?") ? 30_000 : 4096, outputTokens: 9 });
    using model = startModel((request) => ({ text: says("yes"), usage: usage(promptOf(request)) }));
    const body = `for (const q of ["Whole?", "Cut?"]) t.judge.autoevals.closedQA(q, { on: "some words ".repeat(14_000) });
      t.judge.autoevals.closedQA("Blank?", { on: "a" + " ".repeat(150_000) });`;
    const { assertions } = await judged(body, settingsOf(model));
    expect(assertions.map(({ score }) => score)).toEqual([1, null, 1]);
    expect(assertions[1].reason).toContain("read 4,096 tokens");
  });

  test("a reasoning effort and other fields reach the body", async () => {
    using model = startModel(() => says("yes"));
    const fields = 'judge: { reasoningEffort: "low", body: { seed: 7, response_format: null } },';
    await judged(polite, settingsOf(model), { fields });
    const { messages, ...rest } = model.requests[0].body;
    expect(rest).toEqual({ model: "referee", reasoning_effort: "low", seed: 7 });
  });

  test("a picture is sent as an image, wherever it comes from", async () => {
    using model = startModel(() => says("yes"));
    const png = Buffer.concat([Buffer.from("89504e470d0a1a0a0000000d49484452", "hex"), Buffer.alloc(400_000, 0xfe)]);
    const body = `const bytes = await Bun.file("shot.png").bytes();
      for (const on of [bytes, { shot: bytes }, bytes.toBase64(), "See data:image/png;base64," + bytes.toBase64(), t.sandbox.file("shot.png")])
        t.judge.autoevals.closedQA("Q", { on });
      await t.sandbox.uploadFile("shot.png", "shot.png");
      (await t.sendFile("shot.png", "What is it?")).judge.autoevals.closedQA("Q");`;
    const source = `import { localSandbox } from "niceeval/sandbox";\n${evalOf(body, 'sandbox: localSandbox({ isolation: "none" }),')}`;
    await judged("", settingsOf(model), { files: { "evals/a.eval.ts": source, "shot.png": png } });
    expect(model.requests).toHaveLength(6);
    for (const { body: sent } of model.requests) {
      const [, image, prompt] = sent.messages[0].content;
      expect(image.image_url.url === `data:image/png;base64,${png.toBase64()}`).toBe(true);
      expect([prompt.text.includes("[image 1]"), prompt.text.length < 2000]).toEqual([true, true]);
    }
  });
});

describe("many calls", () => {
  test("keep to one limit across experiments, which run in different processes", async () => {
    let [active, most] = [0, 0];
    using model = startModel(async () => {
      most = Math.max(most, ++active);
      await Bun.sleep(20);
      active--;
      return says("yes");
    });
    const { receipt } = await project({
      ...echo,
      "experiments/other.ts": echo["experiments/local.ts"],
      "niceeval.config.ts": configOf({ judge: { model: "m", baseUrl: model.baseUrl, maxConcurrency: 2 } }),
      "evals/a.eval.ts": evalOf(
        'await t.send("Hello"); for (let n = 0; n < 4; n++) await t.judge.autoevals.closedQA("Q" + n).gate();',
        "attempts: 3,",
      ),
    }).exp(["--all"]);
    expect([receipt.passed, model.requests.length]).toEqual([6, 24]);
    expect(most).toBeLessThanOrEqual(2);
  });

  const twelve = 'await t.send("Hello"); for (let n = 0; n < 12; n++) t.judge.autoevals.closedQA("Q" + n).gate();';

  test.each([
    ["", 12],
    ["judge: { maxConcurrency: 3 },", 3],
  ])("with %j run %i at once", async (fields, atOnce) => {
    let [active, most] = [0, 0];
    const release = Promise.withResolvers();
    using model = startModel(async () => {
      most = Math.max(most, ++active);
      await release.promise;
      active--;
      return says("yes");
    });
    // The eval hears that they have gathered, and then releases them. By then, any request too many has come too.
    using gate = agentServer((_, { sent }) => (sent.length === 1 ? until(() => active >= atOnce) : release.resolve()));
    const knock = `await fetch("${gate.url}", { method: "POST", body: "{}" });`;
    expect((await judged(twelve + knock + knock, settingsOf(model), { fields })).code).toBe(0);
    expect(most).toBe(atOnce);
  });

  const many = (count, body) => ({
    "evals/a.eval.ts": `import { defineEval } from "niceeval";
    export default Array.from({ length: ${count} }, () => defineEval({ async test(t) { ${body} } }));`,
  });

  test("all finish against a server that answers 429 above 3 at once", async () => {
    let active = 0;
    using model = startModel(async () => {
      if (active >= 3) return { error: { status: 429 } };
      active++;
      await Bun.sleep(3);
      active--;
      return says("yes");
    });
    const { receipt } = await project({ ...echo, ...many(200, polite) }).exp([], { env: settingsOf(model) });
    expect(receipt).toMatchObject({ passed: 200, errored: 0 });
  });

  test("stop early when the key is refused", async () => {
    using model = startModel(() => ({ error: { status: 401 } }));
    const { receipt } = await project({ ...echo, ...many(500, polite) }).exp([], { env: settingsOf(model) });
    expect(receipt.completion).toBe("aborted");
    expect(model.requests.length).toBeLessThan(100);
  });

  test("count toward the budget, with cached tokens billed once", async () => {
    const usage = { inputTokens: 100_000, cacheReadTokens: 500_000, outputTokens: 0 };
    using model = startModel(() => ({ text: says("yes"), usage }));
    const pricing = { referee: { inputPerMTok: 5, cacheReadPerMTok: 1, outputPerMTok: 0 } };
    const agent = echo["agents/echo.ts"].replace(
      "status:",
      "usage: { inputTokens: 1, outputTokens: 1, costUSD: 0 }, status:",
    );
    const p = project({
      ...echo,
      ...many(9, polite),
      "agents/echo.ts": agent,
      "niceeval.config.ts": configOf({ pricing }),
    });
    const { receipt } = await p.exp(["--budget", "3.5"], { env: settingsOf(model) });
    expect(receipt).toMatchObject({ completion: "budget-exhausted", passed: 3, costUSD: 3 });
    expect(Object.values(await p.attempts()).find(({ verdict }) => verdict === "passed").costUSD).toBe(0);
  });
});

import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import Anthropic from "@anthropic-ai/sdk";
import { APICallError, RetryError } from "ai";
import * as fc from "fast-check";
import OpenAI from "openai";
import { startModel } from "../../examples/scripted-model/server.ts";
import { withProviderFault } from "../../src/attempt/sdk-fault.ts";
import { NO_CLAIMS, OUTSIDE, unknownCause } from "../../src/model/outside.ts";
import { storedResults } from "../support/attempt-results.ts";
import { puppet } from "../support/cases.ts";
import { evalOf, project, until } from "../support/project.ts";
import { HANG, touch } from "../support/snippets.ts";

const hi = 'await t.send("hi");';
const agent = (body) => `await t.send({ text: "x", data: async (input, ctx, say) => { ${body} } });`;
const limited = agent("throw new RetryableError({ retryAfterMs: 1e9 });");
const calledRm = agent('return { ...say(""), events: [{ type: "action.called", callId: "1", name: "rm" }] };');
const ask = (question) => `t.judge.autoevals.closedQA("${question}")`;
const refusedConnection = 'throw Object.assign(new Error("no"), { code: "ECONNREFUSED" });';

/** Each row is a test's body, its verdict, why it is unknown if it is, and the eval's other fields. */
const endings = {
  "the adapter throws": [agent('throw new Error("boom");'), "errored"],
  "the adapter returns nonsense": [agent("return 1;"), "errored"],
  "the test throws after a send": [`${hi} null.x;`, "errored"],
  "the test cannot connect to what the agent named": [`${hi} ${refusedConnection}`, "errored"],
  "the agent hangs": [agent(HANG), "errored", undefined, "timeoutMs: 1000,"],
  "the test hangs after a send": [`${hi} ${HANG}`, "errored", undefined, "timeoutMs: 1000,"],
  "the agent exits": [agent("process.exit(0);"), "errored"],
  "a failed turn goes unchecked": [`${agent('return { status: "failed", events: [] };')} t.skip("no");`, "errored"],
  "the data is missing": ['t.check((await t.send("hi")).data, m.includes("a"));', "errored"],
  "an empty reply is the expectation": [`${agent('return say("");')} t.check("a", m.includes(t.reply));`, "errored"],
  "no call leaves nothing to assert": [`for (const call of (await t.send("hi")).toolCalls) t.succeeded();`, "errored"],
  "there is nothing to judge": [`${agent('return say(" ");')} ${ask("Good?")}.gate();`, "errored"],
  "there are no claims, and the judge is down": [`${hi} ${ask("Down?")}; t.judge.faithfulness("c");`, "errored"],
  "running out of time hides the evidence": [
    `${agent(HANG)} t.maxCost(1);`,
    "errored",
    undefined,
    "agentTimeoutMs: 50,",
  ],
  "a gate missed before a rate limit": [`t.check(1, m.equals(2)); ${limited}`, "errored"],
  "a limit was broken before a rate limit": [`t.notCalledTool("rm"); ${calledRm} ${limited}`, "errored"],
  "a judged gate was still on its way": [
    `${hi} ${ask("Slow?")}.gate(); try { ${limited} } finally { ${touch("limited")} }`,
    "errored",
  ],
  "a gate missed, and the judge is down": [`${hi} ${ask("Down?")}; t.messageIncludes("no");`, "failed"],
  "a skip before any send": ['t.skip("later");', "skipped"],

  "a rate limit": [`t.calledTool("later"); ${hi} ${limited}`, "errored", "rate-limit"],
  "no connection": [agent(refusedConnection), "errored", "connection"],
  "a missing key": [agent('requireEnv("ABSENT");'), "errored", "key"],
  "the adapter says so": [agent('throw new OutsideError("VPN");'), "errored", "adapter"],
  "the adapter names the kind": [agent('throw new OutsideError("502", { kind: "outage" });'), "errored", "outage"],
  "a model's SDK is rate-limited": [
    agent('throw Object.assign(new Error("429"), { status: 429, requestID: "r" });'),
    "errored",
    "rate-limit",
  ],
  "the judge is down": [`${hi} ${ask("Down?")}.gate();`, "errored", "judge"],
  "the judge outlasts the attempt": [`${hi} ${ask("Never?")}.gate();`, "errored", "judge", "timeoutMs: 1000,"],
  "the simulated user is down": ['await t.simulateUser({ goal: "Down?", maxTurns: 1 });', "errored", "judge"],
  "the test throws before any send": ["null.x;", "errored", "eval"],
  "the test hangs before any send": [HANG, "errored", "eval", "timeoutMs: 1000,"],
  "its setup throws": [hi, "errored", "eval", "setup() { null.x; },"],
  "it asserts nothing": [hi, "errored", "eval"],
  "a column is misspelt": [`${hi} t.messageIncludes({}.typo);`, "errored", "eval"],
  "a key is misspelt": [`${hi} t.reply; t.calledTool("a", { imput: 1 });`, "errored", "eval"],
  "the adapter gives no usage": [`${hi} t.maxCost(1);`, "errored", "eval"],
  "its file does not load": ["} } oops", "errored", "load"],
  "a skip after a send": [`${hi} t.skip("later");`, "skipped", "skip"],
};

const passes = {
  bare: `${hi} ${ask("Good?")};`,
  soft: `${hi} t.messageIncludes("no").atLeast(1); t.messageIncludes("nor").atLeast(1);`,
  "gate-at-zero": `${hi} t.messageIncludes("no").gate(0);`,
  gated: `${hi} t.succeeded(); t.messageIncludes("no").atLeast(1);`,
  measured: `${hi} t.metric("steps", 1, { better: "lower" }); t.metric("steps", 2, { better: "lower" });`,
  classified: `t.classify("intent", "refund", "refund"); t.classify("intent", undefined, "ship");`,
  named: `const row = { answer: "hi" }; t.check("hi", m.similarity(row.answer + "!")); t.check("a", m.similarity("你好 a"));`,
};

describe("how an attempt counts", () => {
  const names = Object.keys(endings);
  let model;
  let results;
  afterAll(() => model[Symbol.dispose]());
  beforeAll(async () => {
    model = startModel(async (request) => {
      const prompt = JSON.stringify(request.messages);
      if (prompt.includes("Down?")) return { error: { status: 401 } };
      if (prompt.includes("Never?")) await new Promise(() => {});
      if (prompt.includes("Slow?")) await until(() => app.has("limited"));
      return '{"choice":"no","claims":[]}';
    });
    const imports = 'import { OutsideError, RetryableError, requireEnv } from "niceeval/adapter";';
    const app = project({
      ...puppet(),
      ...Object.fromEntries(
        names.map((name, n) => [`evals/${n}.eval.ts`, imports + evalOf(endings[name][0], endings[name][3])]),
      ),
      ...Object.fromEntries(Object.entries(passes).map(([name, body]) => [`evals/${name}.eval.ts`, evalOf(body)])),
    });
    await app.exp([], { env: { NICEEVAL_JUDGE_MODEL: "m", NICEEVAL_JUDGE_BASE: model.baseUrl } });
    results = storedResults(app);
  });

  test.each(names.map((name, n) => [name, endings[name][2] ?? "not unknown", n]))("%s: %s", (name, _, n) => {
    const { verdict, unknown, cause } = results[n];
    expect([verdict, unknown], cause).toEqual([endings[name][1], endings[name][2]]);
  });

  test("a pass in which nothing could miss is ungated, and soft misses are counted", () => {
    const summary = (name) => [results[name].verdict, results[name].ungated, results[name].softMisses];
    expect(["bare", "soft", "gate-at-zero", "gated", "measured"].map(summary)).toEqual([
      ["passed", true, undefined],
      ["passed", true, 2],
      ["passed", true, undefined],
      ["passed", undefined, 1],
      ["passed", true, undefined],
    ]);
    expect(results.soft.otherwise).toMatchObject({ strict: true, verdict: "failed" });
  });

  test("a refused send leaves the cost unknown, and what was paid known", () => {
    const { costUSD, paidUSD } = results[names.indexOf("a missing key")];
    expect([costUSD, paidUSD]).toEqual([undefined, 0]);
  });

  test("metrics, classes and scores are stored by name", () => {
    expect(results.measured.metrics).toEqual({ steps: { value: 1.5, better: "lower" } });
    expect(results.classified).toMatchObject({
      scores: { intent: 0.5 },
      classes: {
        intent: [
          { got: "refund", want: "refund" },
          { got: null, want: "ship" },
        ],
      },
    });
    expect(Object.keys(results.named.scores)).toEqual(["similarity(…)", 'similarity("你好 a")']);
  });
});

describe("an error of a model's SDK", () => {
  const sdks = {
    OpenAI: (baseURL) =>
      new OpenAI({ baseURL, apiKey: "k", maxRetries: 0 }).chat.completions.create({ model: "m", messages: [] }),
    Anthropic: (baseURL) =>
      new Anthropic({ baseURL, apiKey: "k", maxRetries: 0 }).messages.create({
        model: "m",
        messages: [],
        max_tokens: 1,
      }),
  };
  const refusals = [
    [401, "no", "key"],
    [429, "slow_down", "rate-limit"],
    [429, "insufficient_quota", "quota"],
    [503, "down", "outage"],
    [400, "context_length_exceeded", undefined],
  ];

  test.each(refusals)("that answers %i %s is marked %p", async (status, code, outside) => {
    const refuse = () => Response.json({ error: { message: "No.", code } }, { status });
    using server = Bun.serve({ port: 0, hostname: "127.0.0.1", fetch: refuse });
    const errors = await Promise.all(Object.values(sdks).map((call) => call(server.url.href).catch((error) => error)));
    const last = new APICallError({ message: "No.", url: "", statusCode: status, responseBody: await refuse().text() });
    errors.push(new RetryError({ message: "", reason: "maxRetriesExceeded", errors: [last] }));
    errors.push(new Error("wrapped", { cause: errors[0] }));
    expect(errors.map((error) => withProviderFault(error).outside)).toEqual(errors.map(() => outside));
  });

  test("is told from any other error with a status", () => {
    const error = Object.assign(new Error("The application broke."), { status: 500 });
    expect(withProviderFault(error)).toBe(error);
  });
});

describe("a record with no `outside`, as format 1 has", () => {
  const sent = [{ status: "completed" }];
  const unavailable = (reason, code = "unavailable") => ({
    assertions: [{ name: "q", severity: "gate", outcome: "unavailable", reason }],
    error: { phase: "assertions.evaluate", code, message: `q is unavailable. ${reason}` },
  });
  const erring = (phase, code) => ({ assertions: [], error: { phase, code, message: "" } });

  test.each([
    [unavailable("The judge at http://j cannot be reached.", "unreachable"), sent, "judge"],
    [unavailable(NO_CLAIMS), sent, undefined],
    [erring("eval.run", "auth"), [{ status: "unfinished" }], "key"],
    [erring("sandbox.create", "timeout"), [], "sandbox"],
    [erring("eval.run", "timeout"), [], undefined],
    [erring("eval.run", "crash"), [], undefined],
    [erring("agent.setup"), [], undefined],
    [erring("eval.run", "a-code-that-nobody-knows"), sent, undefined],
  ])("is classified: %#", (outcome, turns, cause) => {
    expect(unknownCause({ outcome, turns })).toBe(cause);
  });

  test("and no error makes a failed gate unknown", () => {
    const error = fc.record({
      phase: fc.constantFrom("eval.run", "assertions.evaluate", "verify.create", "queue"),
      code: fc.constantFrom(undefined, "auth", "quota", "unreachable", "budget-exhausted"),
      outside: fc.constantFrom(undefined, ...Object.keys(OUTSIDE)),
      message: fc.string(),
    });
    const assertions = [{ name: "a", severity: "gate", outcome: "failed" }];
    const staysMiss = (thrown) => unknownCause({ outcome: { assertions, error: thrown }, turns: sent }) === undefined;
    fc.assert(fc.property(error, staysMiss), { seed: 1 });
  });
});

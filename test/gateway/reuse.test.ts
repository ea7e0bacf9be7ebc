import { describe, expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { storedEvents } from "../support/attempt-results.ts";
import { until } from "../support/project.ts";
import { redisServer, startRedis } from "../support/redis.ts";
import { APP, appProject, command, experimentOf, inProcess, KEY, TEN_CENTS, toolModel, usd, uses } from "./rig.ts";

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
    p.write({ "app.ts": APP.replace("`${name} done`", 'name === "refund" ? "refused" : $&') });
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
    using model = startModel((request) => (model.requests.length === 2 ? new Promise(() => {}) : toolModel(request)));
    const p = appProject(model, reusing, { a: uses("refund") });
    const { child, done } = p.start(["exp"], { env: { OPENAI_BASE_URL: model.baseUrl } });
    await until(() => model.requests.length === 2 && storedEvents(p, "model-call") === 1);
    child.kill("SIGKILL");
    await done;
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

  test("--offline gives the judge's and the simulated user's stored answers, and never calls the judge", async () => {
    using model = startModel(() => ({ text: "Shipped." }));
    const moves = [
      { status: "continue", message: "Where is it?" },
      { status: "achieved", reason: "Told." },
    ];
    using judge = startModel(() => JSON.stringify(moves.shift() ?? { reason: "It says so.", choice: "yes" }));
    const settings = `judge: { model: "j", baseUrl: "${judge.baseUrl}", apiKeyEnv: "JUDGE_KEY" }`;
    const experiment = experimentOf(command("{ reuse: true }"), settings);
    const asking = (question) => ({
      a: `await t.simulateUser({ goal: "Find the order", maxTurns: 2 }); t.judge.autoevals.closedQA("${question}").gate();`,
    });
    const first = appProject(model, experiment, asking("Is it clear?"));
    await first.exp([], { JUDGE_KEY: KEY });
    await first.run(["export", "--out", "recorded.jsonl"]);
    async function offline(question) {
      const ci = appProject(model, experiment, asking(question));
      await ci.run(["import", `${first.root}/recorded.jsonl`]);
      return ci.exp(["--offline"], { OPENAI_API_KEY: "" });
    }
    expect((await offline("Is it clear?")).receipt).toMatchObject({ passed: 1, reused: 0, costUSD: 0 });
    expect((await offline("Is it kind?")).problems).toMatchObject([
      { message: expect.stringContaining("The judge has no recorded answer") },
    ]);
    expect([model.requests.length, judge.requests.length]).toEqual([1, 3]);
  });
});

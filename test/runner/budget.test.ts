import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Scheduler } from "../../src/runner/schedule/scheduler.ts";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { evalOf, project } from "../support/project.ts";

const talking = (count, turns) => ({
  "evals/case.eval.ts": numbered(count)["evals/case.eval.ts"].replace(
    "await t.send(n);",
    `for (let turn = 0; turn < ${turns}; turn++) await t.send(n);`,
  ),
});
/** Each turn costs what the server's reply starts with. */
const PRICED_BY_REPLY = "{ inputTokens: 1, outputTokens: 1, costUSD: parseFloat(reply) }";

test("one long conversation is stopped at the budget, and keeps its turns", async () => {
  using server = agentServer();
  const app = project({
    ...talking(1, 500),
    "experiments/local.ts": experimentOn(server.url, { usage: costing(0.1) }),
  });
  const { code, receipt } = await app.exp(["--budget", "1"]);
  expect([code, server.sent.length]).toEqual([2, 10]);
  expect(receipt).toMatchObject({ completion: "budget-exhausted", costUSD: 1, errored: 1, unknown: 1 });
  const { locator } = (await app.attempts())["case/0"];
  const { turns } = (await app.json(["show", locator, "--execution"])).data;
  expect(turns.filter(({ status }) => status === "completed")).toHaveLength(10);
});

test("cheap evals that end first do not open the way for dear ones", async () => {
  using server = agentServer((text) => (text % 2 ? Bun.sleep(300).then(() => `0.4 ${text}`) : `0.001 ${text}`));
  const app = project({
    ...numbered(100),
    "experiments/local.ts": experimentOn(server.url, { usage: PRICED_BY_REPLY }),
  });
  const { receipt } = await app.exp(["--budget", "1"]);
  expect(receipt.completion).toBe("budget-exhausted");
  expect(receipt.costUSD).toBeLessThan(2.5);
});

test("a run that passed its budget says so", async () => {
  using server = agentServer();
  const app = project({ ...numbered(1), "experiments/local.ts": experimentOn(server.url, { usage: costing(3) }) });
  const { events } = await app.exp(["--budget", "1"]);
  expect(events.at(-2)).toMatchObject({
    event: "warning",
    code: "budget-passed",
    message: expect.stringContaining("$3.00"),
  });
});

test("a call that fails with no usage counts as the dearest so far", async () => {
  using server = agentServer((text, { sent }) => (sent.length === 1 ? text : new Response("broke", { status: 500 })));
  const app = project({ ...numbered(50), "experiments/local.ts": experimentOn(server.url, { usage: costing(0.25) }) });
  expect([(await app.exp(["--budget", "1"])).receipt.completion, server.sent.length]).toEqual(["budget-exhausted", 4]);
});

test("judge calls that are made side by side are admitted one by one", async () => {
  let asked = 0;
  using judge = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch() {
      asked++;
      const message = { role: "assistant", content: '{"reason":"fine","choice":"yes"}' };
      return Response.json({
        choices: [{ message, finish_reason: "stop" }],
        usage: { prompt_tokens: 1e6, completion_tokens: 0 },
      });
    },
  });
  using server = agentServer();
  const app = project({
    "niceeval.config.ts": `export default { judge: { model: "j", baseUrl: "${judge.url}v1" }, pricing: { j: { inputPerMTok: 0.25, outputPerMTok: 0 } } };`,
    "experiments/local.ts": experimentOn(server.url, { usage: costing(0) }),
    "evals/a.eval.ts": evalOf(
      'await t.send("a"); for (let n = 0; n < 40; n++) t.judge.autoevals.closedQA("Is it " + n + "?").gate();',
    ),
  });
  const { receipt } = await app.exp(["--budget", "1"], { env: { OPENAI_API_KEY: "unused" } });
  expect([receipt.completion, receipt.costUSD, asked]).toEqual(["budget-exhausted", 1, 4]);
});

/** Runs attempts of `calls` calls each, of which the one that is due first always ends next. */
function simulate({ attempts, budget, cap }) {
  const jobs = attempts.map((calls, locator) => ({
    locator,
    experimentId: "e",
    evalId: `${locator}`,
    attempt: 0,
    calls,
  }));
  const limits = { total: cap, sandboxed: cap };
  const work = { experimentId: "e", config: { attempts: 1 }, jobs, sandboxed: new Set(), cap: limits, settled: [] };
  const scheduler = new Scheduler([work], { cap: limits, budget, bail: false, batching: true, onStop() {} });
  const seen = { spent: 0, whole: 0, cutOff: 0, peak: 0, spentAtLastAdmission: 0 };
  const [inFlight, refused] = [[], []];
  let now = 0;
  const ask = (job, index) =>
    scheduler.admit(job, "agent", (refusal) => {
      if (refusal) return refused.push(job);
      seen.spentAtLastAdmission = seen.spent;
      inFlight.push({ job, index, due: now + job.calls[index] });
    });

  scheduler.open("e");
  for (;;) {
    for (let lane = scheduler.next(); lane; lane = scheduler.next()) ask(lane[0], 0);
    seen.peak = Math.max(seen.peak, inFlight.length);
    if (refused.length > 0) {
      seen.cutOff++;
      scheduler.finished(refused.pop(), { verdict: "errored", unknown: "stopped", durationMs: 1 }, undefined);
      continue;
    }
    const { job, index, due } = inFlight.sort((a, b) => b.due - a.due).pop() ?? {};
    if (!job) return { ...seen, done: scheduler.isDone("e"), completion: scheduler.completionOf("e") };
    now = due;
    seen.spent += job.calls[index];
    scheduler.spent(job, { payee: "agent", usd: job.calls[index] });
    if (index + 1 < job.calls.length) ask(job, index + 1);
    else {
      seen.whole++;
      scheduler.finished(job, { verdict: "passed", durationMs: 1 }, undefined);
    }
  }
}

test("whatever calls cost, none starts once the budget is spent, and no attempt is left waiting", async () => {
  const calls = fc.array(fc.constantFrom(1, 1, 2, 10, 100), { minLength: 1, maxLength: 8 });
  const setting = fc.record({
    attempts: fc.array(calls, { minLength: 1, maxLength: 60 }),
    budget: fc.integer({ min: 1, max: 3000 }),
    cap: fc.integer({ min: 1, max: 16 }),
  });
  await fc.assert(
    fc.property(setting, (given) => {
      const { spentAtLastAdmission, done, completion, whole } = simulate(given);
      expect(spentAtLastAdmission).toBeLessThan(given.budget);
      expect([done, completion === "completed"]).toEqual([true, whole === given.attempts.length]);
    }),
    { seed: 11, numRuns: 400 },
  );
});

test("equal conversations reach full concurrency, and none is cut off as the money runs out", () => {
  const attempts = Array(200).fill([1, 1, 1, 1, 1]);
  expect(simulate({ attempts, budget: 503, cap: 16 })).toMatchObject({ spent: 500, whole: 100, cutOff: 0, peak: 16 });
});

test("when conversations turn out longer, those that started first are seen through", () => {
  const attempts = [...Array(20).fill([1]), ...Array(16).fill(Array(20).fill(1))];
  expect(simulate({ attempts, budget: 120, cap: 16 }).whole).toBeGreaterThan(20);
});

test.each([2, 10, 50])(
  "with one eval in %d a thousand times dearer, few are in flight before the first is known",
  (every) => {
    let dear = 0;
    for (let seed = 0; seed < 100; seed++) {
      const attempts = Array.from({ length: 500 }, (_, n) => [
        Bun.hash.xxHash32(`${seed} ${n}`) % every === 0 ? 1000 : 1,
      ]);
      dear += Math.floor(simulate({ attempts, budget: 1000, cap: 16 }).spent / 1000);
    }
    expect(dear / 100).toBeLessThan(2.2);
  },
);

import { expect, test } from "bun:test";
import { agentServer, costing, experimentOn, numbered, projectOn } from "../support/agent-server.ts";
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

test("an unknown cost names the model that the agent reported", async () => {
  using server = agentServer();
  const usage = '{ inputTokens: 1, outputTokens: 1, model: "house-7b" }';
  const app = project({ ...numbered(1), "experiments/local.ts": experimentOn(server.url, { usage }) });
  const { code, stderr, stdout } = await app.run(["exp", "--budget", "1"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining('"house-7b": {')]);
  expect(stdout).toContain("Once the model has a price:");
});

test.each([1, 7, 64])("with equal costs, a budget is never exceeded at a concurrency of %d", async (concurrency) => {
  using server = agentServer();
  const { code, receipt } = await projectOn(server, 100, { usage: costing(0.1) }).exp([
    "--budget",
    "2.35",
    "--max-concurrency",
    `${concurrency}`,
  ]);
  expect([code, receipt.completion, receipt.costUSD, server.sent.length]).toEqual([2, "budget-exhausted", 2.3, 23]);
});

test("a cut-off matrix covers the same evals, first attempts first", async () => {
  using server = agentServer();
  const one = (prefix, usd) => experimentOn(server.url, { prefix, usage: costing(usd), fields: "attempts: 2," });
  await project({ ...numbered(30), "experiments/a.ts": one("a", 0.1), "experiments/b.ts": one("b", 0.4) }).exp([
    "--all",
    "--budget",
    "5",
  ]);
  const sentBy = (prefix) =>
    server.sent
      .filter((text) => text[0] === prefix)
      .map((text) => text.slice(1))
      .sort();
  expect([new Set(sentBy("a")).size, sentBy("a")]).toEqual([10, sentBy("b")]);
});

test("an experiment's own budget stops only it, and one that just fits completes", async () => {
  using server = agentServer();
  const one = (budget) => experimentOn(server.url, { usage: costing(0.1), fields: `budget: ${budget},` });
  const app = project({ ...numbered(3), "experiments/a.ts": one(0.1), "experiments/b.ts": one(0.3) });
  expect((await app.exp(["--all"])).receipt).toMatchObject({ passed: 4, completion: "budget-exhausted" });
  expect((await app.exp(["b"])).code).toBe(0);
});

test.each(["undefined", "{ inputTokens: 1, outputTokens: 1 }"])(
  "a budget with usage of %s stops after one attempt, and says how to price",
  async (usage) => {
    using server = agentServer();
    const { code, stderr } = await projectOn(server, 10, { usage }).run(["exp", "--budget", "1"]);
    expect([code, server.sent.length, stderr]).toEqual([2, 1, expect.stringContaining("inputPerMTok")]);
  },
);

test("a budget stops attempts that keep erroring with no usage, since each may have been paid for", async () => {
  using server = agentServer(() => new Response("broke half way", { status: 500 }));
  const { events, receipt } = await projectOn(server, 20).exp(["--budget", "1"]);
  expect([server.sent.length, receipt.completion]).toEqual([6, "aborted"]);
  expect(events.filter(({ code }) => code === "unknown-cost")).toHaveLength(1);
});

import { expect, test } from "bun:test";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { echo, evalOf, project, until } from "../support/project.ts";

const on = (server, count, options, more = {}) =>
  project({ ...numbered(count), "experiments/local.ts": experimentOn(server.url, options), ...more });

/** A server that answers only once `wanted` requests are waiting, and a moment more has shown that no others come. */
function gathering(wanted) {
  const gathered = Promise.withResolvers();
  return agentServer(async (text, { active }) => {
    if (active === wanted) setTimeout(gathered.resolve, 200);
    await gathered.promise;
    return text;
  });
}

test.each([
  ["the default", {}, 16],
  ["the config", { config: 3 }, 3],
  ["the experiment over the config", { config: 3, fields: "maxConcurrency: 20," }, 20],
  [
    "the environment over both",
    { config: 3, fields: "maxConcurrency: 20,", env: { NICEEVAL_MAX_CONCURRENCY: "5" } },
    5,
  ],
  [
    "the flag over the environment",
    { env: { NICEEVAL_MAX_CONCURRENCY: "5" }, args: ["--max-concurrency", "300"] },
    300,
  ],
])("concurrency follows %s", async (_, { config, fields, env, args }, expected) => {
  using server = gathering(expected);
  const app = on(
    server,
    expected + 10,
    { fields },
    { "niceeval.config.ts": `export default { maxConcurrency: ${config} };` },
  );
  const { code, events } = await app.exp(args, { env });
  expect([code, events[0].concurrency, server.peak]).toEqual([0, expected, expected]);
});

test("one experiment's cap never slows another", async () => {
  using server = gathering(16);
  const app = project({
    ...numbered(20),
    "experiments/capped.ts": experimentOn(server.url, { fields: "maxConcurrency: 1,", prefix: "capped" }),
    "experiments/free.ts": experimentOn(server.url),
  });
  expect((await app.exp(["--all"])).code).toBe(0);
  expect(server.sent.slice(0, 16).filter((text) => text.startsWith("capped"))).toHaveLength(1);
});

test("what was slowest last time starts first", async () => {
  using server = agentServer(async (text) => (text === "3" ? Bun.sleep(2500).then(() => text) : text));
  const app = on(server, 5);
  await app.exp();
  await app.exp(["--max-concurrency", "1"]);
  expect(server.sent[5]).toBe("3");
});

const everyOther = () =>
  agentServer((text, { sent }) => (sent.filter((other) => other === text).length % 2 === 0 ? text : "no"));

test.each([
  ["attempts: 4,", [], 1, 8],
  ["runs: 4, passRate: 0.5,", [], 0, 8],
  ["attempts: 4, earlyExit: true,", [], 0, 4],
  ["", ["--attempts", "4", "--early-exit"], 0, 4],
  ["", ["--bail", "--max-concurrency", "1"], 1, 1],
])("an agent that passes every other time, with %p %p, exits %d after %d sends", async (fields, args, code, sends) => {
  using server = everyOther();
  const result = await on(server, 2, { fields }).exp(args);
  expect([result.code, result.receipt.completion, server.sent.length]).toEqual([code, "completed", sends]);
});

test("exit codes follow minPassRate, maxErrorRate and skips", async () => {
  const files = {
    "evals/a.eval.ts": evalOf("t.check(1, m.equals(1));"),
    "evals/b.eval.ts": evalOf("t.check(1, m.equals(2));"),
    "evals/c.eval.ts": evalOf("throw 1;"),
    "evals/d.eval.ts": evalOf('t.skip("x");'),
  };
  const app = project({
    ...echo,
    ...files,
    "experiments/lax.ts": echo["experiments/local.ts"].replace("{ agent }", "{ agent, maxErrorRate: 0.5 }"),
  });
  const table = [
    ["local a d", 0],
    ["local a b", 1],
    ["local a b --min-pass-rate 0.5", 0],
    ["local a c --min-pass-rate 0.5", 1],
    ["lax a c", 0],
    ["local d", 2],
  ];
  for (const [words, code] of table) expect([words, (await app.exp(words.split(" "))).code]).toEqual([words, code]);
});

test("an application that is not running stops the experiment, and is said once", async () => {
  const server = agentServer();
  server[Symbol.dispose]();
  const app = on(server, 100);
  const { code, stdout, stderr } = await app.run(["exp"]);
  expect([code, stderr.match(/^error:/gm).length, stdout.match(/^ +fix /gm).length]).toEqual([2, 1, 1]);
  expect(stderr).toContain(server.url);
  const { receipt } = await app.exp();
  expect([receipt.completion, receipt.notRecorded > 70]).toEqual(["aborted", true]);
});

test("a user's own fetch to a closed port is explained too", async () => {
  const server = agentServer();
  server[Symbol.dispose]();
  const app = project({ ...echo, "evals/a.eval.ts": evalOf(`await fetch("${server.url}");`) });
  expect((await app.exp()).events[1]).toMatchObject({
    code: "unreachable",
    message: expect.stringContaining(server.url),
  });
});

test("against a limit of 3 at once, 1,000 evals all finish with few refusals", async () => {
  let [working, refused, sum] = [0, 0, 0];
  using server = agentServer(async (text) => {
    if (working === 3) {
      refused++;
      return new Response("slow down", { status: 429 });
    }
    sum += ++working;
    await Bun.sleep(5);
    working--;
    return text;
  });
  expect((await on(server, 1000).exp()).receipt.passed).toBe(1000);
  expect(refused).toBeLessThan(100);
  expect(sum / 1000).toBeGreaterThan(1.5);
});

test("backing off does not count toward the timeout", async () => {
  using server = agentServer((text, { sent }) =>
    sent.length === 1 ? new Response("", { status: 429, headers: { "retry-after": "3" } }) : text,
  );
  expect((await on(server, 1).exp(["--timeout", "2s"])).receipt.passed).toBe(1);
  expect(server.sent).toHaveLength(2);
});

test.each([1, 7, 64])("with equal costs, a budget is never exceeded at a concurrency of %d", async (concurrency) => {
  using server = agentServer();
  const { code, receipt } = await on(server, 100, { usage: costing(0.1) }).exp([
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
    const { code, stderr } = await on(server, 10, { usage }).run(["exp", "--budget", "1"]);
    expect([code, server.sent.length, stderr]).toEqual([2, 1, expect.stringContaining("inputPerMTok")]);
  },
);

test("--json has a heartbeat when it is quiet", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": evalOf("await new Promise(() => {});") });
  const { child, output } = app.start(["exp", "--json"]);
  const line = await until(() => output.stdout.split("\n")[1]);
  child.kill("SIGKILL");
  expect(JSON.parse(line)).toMatchObject({ event: "progress", done: 0, total: 1, running: 1 });
});

test("a budget stops attempts that keep erroring with no usage, since each may have been paid for", async () => {
  using server = agentServer(() => new Response("broke half way", { status: 500 }));
  const { events, receipt } = await on(server, 20).exp(["--budget", "1"]);
  expect([server.sent.length, receipt.completion]).toEqual([6, "aborted"]);
  expect(events.filter(({ code }) => code === "unknown-cost")).toHaveLength(1);
});

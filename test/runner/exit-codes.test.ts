import { expect, test } from "bun:test";
import { agentServer, projectOn } from "../support/agent-server.ts";
import { echo, evalOf, project } from "../support/project.ts";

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
  const result = await projectOn(server, 2, { fields }).exp(args);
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

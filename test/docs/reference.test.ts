// The examples that no other test takes from their pages run as they are written.
import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../examples/scripted-model/server.ts";
import { pageFiles } from "../support/docs.ts";
import { echo, evalOf, project, repository } from "../support/project.ts";
import { freePort } from "../support/redis.ts";

const example = (page, path) => ({ [path]: pageFiles(`reference/${page}.md`)[path] });

async function expectPass(p, env = {}) {
  expect((await p.exp([], { env })).events.slice(1)).toMatchObject([{ passed: 1, exitCode: 0 }]);
}

test("the smallest adapter answers, and a loader reads the file beside its eval", async () => {
  const p = project({
    ...echo,
    ...example("adapters", "agents/echo.ts"),
    ...example("loaders", "evals/policy.eval.ts"),
    "evals/policy.md": "Thirty days.",
  });
  await expectPass(p);
  expect((await p.run(["show", "--grep", "policy: Thirty days."])).stdout).toContain("is in 1 of 1");
});

test("a converter gives the reply and the cost", async () => {
  using model = startModel(() => "It has shipped.");
  const p = project({
    ...example("converters", "agents/chat.ts"),
    "experiments/local.ts": echo["experiments/local.ts"].replace("echo.ts", "chat.ts"),
    "evals/a.eval.ts": evalOf(`await t.send("Where is it?"); t.messageIncludes("shipped"); t.maxCost(0.01);`),
  });
  symlinkSync(join(repository, "node_modules"), join(p.root, "node_modules"));
  await expectPass(p, { OPENAI_BASE_URL: model.baseUrl, OPENAI_API_KEY: "scripted" });
});

test("the judge is asked its question", async () => {
  using judge = startModel(() => '{"reason":"It is.","choice":"yes"}');
  const p = project({ ...echo, ...example("judge", "evals/polite.eval.ts") });
  await expectPass(p, { NICEEVAL_JUDGE_MODEL: "scripted", NICEEVAL_JUDGE_BASE: judge.baseUrl });
  expect(judge.requests[0].messages[0].text).toContain("Is the reply polite?");
});

test.skipIf(!Bun.which("bwrap"))("a sandbox's file is changed and checked (bubblewrap)", async () => {
  const sorting = (source) => source.replace(/"sed", \[.*?\]/, '"sort", ["-o", "notes.txt", "notes.txt"]');
  const { "experiments/sandboxed.ts": experiment } = pageFiles("guides/sandboxes.md", sorting);
  await expectPass(project({ "experiments/local.ts": experiment, ...example("sandboxes", "evals/notes.eval.ts") }));
});

test("datasets load from a headerless file, and from a promptfoo project's", async () => {
  using judge = startModel(() => '{"reason":"It is.","choice":"yes"}');
  const p = project({
    ...echo,
    ...example("loaders", "evals/sums.eval.ts"),
    ...pageFiles("guides/from-promptfoo.md"),
    "evals/sums.tsv.gz": Bun.gzipSync("two\tIs 1 + 1 = 2?\t2\n"),
    "evals/tests.csv": "id,question,answer\nreturns,Is it 30 days?,30 days\n",
  });
  await p.exp([], { env: { NICEEVAL_JUDGE_MODEL: "scripted", NICEEVAL_JUDGE_BASE: judge.baseUrl } });
  expect(await p.attempts()).toMatchObject({
    "sums/two": { verdict: "passed" },
    "support/returns": { verdict: "passed" },
  });
});

test("a server that the experiment starts calls its model through the gateway", async () => {
  using model = startModel(() => "It has shipped.");
  const port = freePort();
  const onBun = (source) =>
    source.replace(":8000", `:${port}`).replace('"python3", ["server.py"]', `"${process.execPath}", ["server.ts"]`);
  const p = project({
    "experiments/served.ts": pageFiles("reference/gateway.md", onBun)["experiments/served.ts"],
    "evals/a.eval.ts": evalOf(`await t.send("Where is it?"); t.maxCost(0.01);`),
    "server.ts": `Bun.serve({ hostname: "127.0.0.1", port: ${port}, async fetch({ method }) {
      if (method !== "POST") return new Response();
      const body = JSON.stringify({ model: "gpt-4o-mini", messages: [{ role: "user", content: "Hi." }] });
      const headers = { authorization: "Bearer " + process.env.OPENAI_API_KEY };
      const answer = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method, body, headers });
      return Response.json((await answer.json()).choices[0].message.content);
    } });`,
  });
  const { receipt } = await p.exp([], { env: { OPENAI_BASE_URL: model.baseUrl, OPENAI_API_KEY: "scripted" } });
  expect(receipt).toMatchObject({ passed: 1, exitCode: 0 });
  expect(receipt.costUSD).toBeGreaterThan(0);
});

test("a logged conversation is graded, and another is carried on", async () => {
  using model = startModel(() => ({ toolCalls: [{ name: "get_order", input: { orderId: 1044 } }] }));
  const p = project({
    ...pageFiles("guides/recorded-conversations.md"),
    "experiments/local.ts": echo["experiments/local.ts"],
    "agents/echo.ts": `import { openAIChatAgent } from "niceeval/adapter";
export default openAIChatAgent({ baseUrl: "${model.baseUrl}", model: "scripted" });`,
  });
  expect((await p.exp()).receipt).toMatchObject({ passed: 2, exitCode: 0 });
  expect(model.requests[0].messages).toHaveLength(3);
});

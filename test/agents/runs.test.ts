import { expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { evalOf, project, until } from "../support/project.ts";
import { hasEnded } from "./rig.ts";

/** A project with some evals that each send once to a built-in agent. */
const projectWith = (agent, count = 1) =>
  project({
    "experiments/local.ts": `import { defineExperiment } from "niceeval";
import * as adapter from "niceeval/adapter";
export default defineExperiment({ agent: adapter.${agent} });`,
    "evals/many.eval.ts": `import { defineEval } from "niceeval";
export default Array.from({ length: ${count} }, () => defineEval({ async test(t) { await t.send("Hello."); t.succeeded(); } }));`,
  });

test("an exhausted quota is not retried, and stops the experiment", async () => {
  using model = startModel(() => ({ error: { status: 429, code: "insufficient_quota" } }));
  const { receipt, code } = await projectWith(`openAIChatAgent({ baseUrl: "${model.baseUrl}" })`, 100).exp([
    "--max-concurrency",
    "1",
  ]);
  expect([receipt.completion, code]).toEqual(["aborted", 2]);
  expect(model.requests.length).toBeWithin(5, 10);
});

test("OPENAI_API_KEY goes to no other server, and a key that is echoed is masked", async () => {
  using model = startModel(({ headers }) => ({ error: { status: 401, message: `Got ${headers.authorization}` } }));
  const env = { OPENAI_API_KEY: "the-key-of-openai", GATEWAY: "the-key-of-the-gateway" };
  const keyless = await projectWith(`openAIChatAgent({ baseUrl: "${model.baseUrl}" })`).exp([], { env });
  expect(keyless.stdout).toContain("Got undefined");
  const keyed = await projectWith(`openAIChatAgent({ baseUrl: "${model.baseUrl}", apiKeyEnv: "GATEWAY" })`).exp([], {
    env,
  });
  expect(keyed.stdout).toContain("Got Bearer [secret:GATEWAY]");
});

test.each([
  ["", 1],
  ['evidenceCoverage: { actions: "complete" }', 0],
])("a bare reply proves that no tool was called only if the agent says so: %j", async (declared, errored) => {
  const { write, exp } = projectWith(`commandAgent({ command: "cat", ${declared} })`);
  write({ "evals/tools.eval.ts": evalOf(`await t.send("Hello."); t.notCalledTool("refund");`) });
  expect((await exp()).receipt).toMatchObject({ passed: 2 - errored, errored });
});

test("a command does not outlive a niceeval that is killed", async () => {
  const script = "mkdir first || { sleep 600 & echo $$ $! >pids; wait; }; echo done";
  const { write, read, start } = projectWith(`commandAgent({ command: "sh", args: ["-c", "${script}"] })`, 2);
  write({ pids: "" });
  const { child } = start(["exp", "--max-concurrency", "1"]);
  const pids = await until(() => read("pids").match(/\d+/g));
  child.kill("SIGKILL");
  expect(await until(() => pids.every(hasEnded))).toBe(true);
});

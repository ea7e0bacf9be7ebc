// Where only the judge is missing or has changed, the agent's turns are not bought again.
import { expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { says, settingsOf } from "../scoring/judge-rig.ts";
import { agentServer, costing, experimentOn, pinnedOn } from "../support/agent-server.ts";
import { evalOf, project, summaryOf, until } from "../support/project.ts";

const ASK = 't.judge.autoevals.closedQA("Polite?").gate();';
const judgedEval = (body = ASK) => ({ "evals/a.eval.ts": evalOf(`await t.send("x"); ${body}`) });
const configWith = (model) => ({ "niceeval.config.ts": `export default { judge: { model: "${model}" } };` });
const unpinnedOn = (url) => ({ "experiments/local.ts": experimentOn(url) });

/** A judge that says yes under the name "referee", and no under "strict". It knows no other. */
const judges = () =>
  startModel(({ model }) => ({ referee: says("yes"), strict: says("no") })[model] ?? { error: { status: 404 } });

/** A judge that answers nothing until `up` is set. */
function hangingJudge() {
  const model = startModel(() => (model.up ? says("yes") : new Promise(() => {})));
  return model;
}

/** Ends a run once the judge has been asked, and the journal says so. */
async function cutOff(app, model, signal, args = [], env = {}) {
  const asked = model.requests.length;
  const { child, done } = app.start(["exp", ...args], { env: { ...settingsOf(model), ...env } });
  await until(() => model.requests.length > asked);
  await until(async () => {
    await app.run(["export", "--run", "latest", "--out", ".niceeval/so-far.jsonl"]);
    return (
      app.has(".niceeval/so-far.jsonl") &&
      /"type":"unfinished".*"type":"judging"/s.test(app.read(".niceeval/so-far.jsonl"))
    );
  });
  child.kill(signal);
  await done;
}

test.concurrent("a judge that is changed in the config grades the stored turns, and its result is carried", async () => {
  using agent = agentServer();
  using model = judges();
  const app = project({ ...pinnedOn(agent.url), ...judgedEval(), ...configWith("refree") });
  const options = { env: { NICEEVAL_JUDGE_BASE: model.baseUrl } };
  expect((await app.exp([], options)).receipt.errored).toBe(1);
  app.write(configWith("referee"));
  expect((await app.exp([], options)).receipt).toMatchObject({ passed: 1, reused: 0 });
  app.write(configWith("strict"));
  expect((await app.exp([], options)).receipt).toMatchObject({ failed: 1, reused: 0 });
  expect((await app.exp([], options)).receipt).toMatchObject({ failed: 1, reused: 1 });
  expect(agent.sent).toEqual(["x"]);
});

test.concurrent("an agent that is not pinned is spared by --rerun, which the run and the plan name", async () => {
  using agent = agentServer();
  using model = judges();
  const app = project({ ...unpinnedOn(agent.url), ...judgedEval() });
  expect((await app.run(["exp"])).stdout).toContain("this keeps the turns: niceeval exp --rerun");
  const options = { env: settingsOf(model) };
  expect((await app.run(["exp", "--dry"], options)).stdout).toContain("--rerun");
  expect((await app.exp(["--rerun"], options)).receipt).toMatchObject({ passed: 1, unverified: 1 });
  expect(agent.sent).toEqual(["x"]);
});

test.concurrent("a new judge grades a slot's first turns, and not those of its retry", async () => {
  using agent = agentServer((_, { sent }) => (sent.length === 1 ? "wrong" : "right"));
  using model = judges();
  const app = project({ ...pinnedOn(agent.url), ...judgedEval(`t.messageIncludes("right"); ${ASK}`) });
  await app.exp([], { env: settingsOf(model) });
  expect((await app.exp(["--rerun"], { env: settingsOf(model) })).code).toBe(0);
  await app.exp([], { env: { ...settingsOf(model), NICEEVAL_JUDGE_MODEL: "strict" } });
  expect((await app.attempt("a")).assertions.map(({ outcome }) => outcome)).toEqual(["failed", "failed"]);
  expect(agent.sent).toHaveLength(2);
});

test.concurrent("a budget that stops before the judge keeps the turns for --resume", async () => {
  using agent = agentServer();
  using model = startModel(() => ({ text: says("yes"), usage: { inputTokens: 1e5, outputTokens: 0 } }));
  const app = project({
    "niceeval.config.ts": "export default { pricing: { referee: { inputPerMTok: 1, outputPerMTok: 0 } } };",
    ...pinnedOn(agent.url, { usage: costing(1) }),
    ...judgedEval(),
  });
  const options = { env: settingsOf(model) };
  expect((await app.exp(["--budget", "1"], options)).receipt.completion).toBe("budget-exhausted");
  expect((await app.exp(["--budget", "1", "--resume"], options)).receipt).toMatchObject({ passed: 1, costUSD: 0.1 });
  expect(agent.sent).toEqual(["x"]);
});

test.concurrent.each([
  ["SIGINT", pinnedOn, []],
  ["SIGKILL", pinnedOn, []],
  ["SIGKILL", unpinnedOn, ["--resume"]],
])("after %s during the judge's call, only the judge is asked (%#)", async (signal, experiment, args) => {
  using agent = agentServer();
  using model = hangingJudge();
  const app = project({ ...experiment(agent.url), ...judgedEval(`t.messageIncludes("absent"); ${ASK}`) });
  await cutOff(app, model, signal);
  model.up = true;
  const { receipt } = await app.exp(args, { env: settingsOf(model) });
  expect(receipt).toMatchObject({ failed: 1, errored: 0 });
  expect(receipt.unverified).toBeUndefined();
  expect(agent.sent).toEqual(["x"]);
});

test.concurrent.each([
  ["a variable that it read has changed", `process.env.TONE; ${ASK}`, { TONE: "warm" }],
  [
    "the judge would be shown something else",
    't.judge.autoevals.closedQA("Ok?", { on: crypto.randomUUID() }).gate();',
    {},
  ],
])("the turns of a killed attempt do not serve if %s", async (_, body, env) => {
  using agent = agentServer();
  using model = hangingJudge();
  const app = project({ ...pinnedOn(agent.url), ...judgedEval(body) });
  await cutOff(app, model, "SIGKILL");
  model.up = true;
  expect((await app.exp([], { env: { ...settingsOf(model), ...env } })).receipt.passed).toBe(1);
  expect(agent.sent).toEqual(["x", "x"]);
});

test.concurrent("a retry that was cut off and finished later leaves the first miss in the record", async () => {
  using agent = agentServer((_, { sent }) => (sent.length === 1 ? "wrong" : "right"));
  using model = hangingJudge();
  const app = project({ ...pinnedOn(agent.url), ...judgedEval(`t.messageIncludes("right"); ${ASK}`) });
  const options = { env: settingsOf(model) };
  model.up = true;
  await app.exp([], options);
  model.up = false;
  await cutOff(app, model, "SIGKILL", ["--rerun"]);
  model.up = true;
  expect((await app.exp(["--resume"], options)).code).toBe(0);
  expect((await summaryOf(app)).passRate.value).toBe(0);
  expect(agent.sent).toHaveLength(2);
});

test.concurrent("the config counts the same for a pinned experiment, whichever others run beside it", async () => {
  using agent = agentServer();
  const app = project({
    ...pinnedOn(agent.url),
    "experiments/a-first.ts": experimentOn(agent.url),
    ...judgedEval("t.succeeded();"),
    ...configWith("referee"),
  });
  await app.exp(["local"]);
  expect((await app.exp(["--all"])).receipt).toMatchObject({ passed: 2, reused: 1 });
});

/** An agent that does harm which only the test's own look at the world can see. */
const harmful = {
  "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
const send = () => {
  globalThis.deleted = 1;
  return { status: "completed", events: [{ type: "message", role: "assistant", text: "Done." }] };
};
export default defineExperiment({ agent: defineAgent({ name: "harmful", version: "1", send }) });`,
};
const NO_HARM = "t.check(globalThis.deleted ?? 0, m.equals(0));";
const THROW_ON_HARM = 'if (globalThis.deleted) throw new Error("It deleted a row.");';
const QUESTION = ASK.slice(0, -1);

test.concurrent.each([
  ["Ctrl-C", NO_HARM],
  ["Ctrl-C", THROW_ON_HARM],
  ["a timeout", THROW_ON_HARM],
])("a test that %s cut off at an awaited judge is not finished without its agent (%#)", async (cause, check) => {
  using model = hangingJudge();
  const app = project({ ...harmful, ...judgedEval(`await ${ASK} ${check}`) });
  const options = { env: settingsOf(model) };
  const { child, done } = app.start(["exp", ...(cause === "a timeout" ? ["--timeout", "2s"] : [])], options);
  if (cause === "Ctrl-C") {
    await until(() => model.requests.length > 0);
    child.kill("SIGINT");
  }
  expect((await done).code).toBe(cause === "Ctrl-C" ? 130 : 1);
  model.up = true;
  expect((await app.exp([], options)).receipt).toMatchObject({ passed: 0, exitCode: 1 });
});

test.concurrent.each([
  ["goes on past orStop()", `await ${QUESTION}.orStop(); ${THROW_ON_HARM}`],
  ["makes a check that it had not", `if ((await ${QUESTION}).score) ${NO_HARM}`],
  ["leaves out a check that had missed", `${ASK} if (globalThis.deleted) t.check(1, m.equals(0));`],
])("a new judge passes no harm where the test then %s", async (_, body) => {
  using model = judges();
  const app = project({ ...harmful, ...judgedEval(body) });
  await app.exp([], { env: { ...settingsOf(model), NICEEVAL_JUDGE_MODEL: "strict" } });
  expect((await app.exp([], { env: settingsOf(model) })).receipt).toMatchObject({ passed: 0, exitCode: 1 });
});

test.concurrent("a new judge changes no metric that was measured on the agent", async () => {
  using model = judges();
  const metric = 't.metric("deleted", globalThis.deleted ?? 0, { better: "lower" });';
  const app = project({ ...harmful, ...judgedEval(`${metric} ${ASK}`) });
  await app.exp([], { env: { ...settingsOf(model), NICEEVAL_JUDGE_MODEL: "strict" } });
  await app.exp([], { env: settingsOf(model) });
  expect((await app.attempts()).a).toMatchObject({ verdict: "passed", metrics: { deleted: { value: 1 } } });
});

test.concurrent("checks and metrics of the turns, after an awaited judge that failed, cost no new turns", async () => {
  using agent = agentServer();
  using model = judges();
  const after = 't.check(t.reply, m.includes("x")); t.metric("length", t.reply.length, { better: "lower" });';
  const app = project({ ...pinnedOn(agent.url), ...judgedEval(`await ${ASK} ${after}`) });
  expect((await app.exp([], { env: { ...settingsOf(model), NICEEVAL_JUDGE_MODEL: "none" } })).receipt.errored).toBe(1);
  expect((await app.exp([], { env: settingsOf(model) })).receipt.passed).toBe(1);
  expect(agent.sent).toEqual(["x"]);
});

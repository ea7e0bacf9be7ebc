import { expect, test } from "bun:test";
import { agentServer, costing, pinnedOn } from "../support/agent-server.ts";
import { evalOf, project, summaryOf } from "../support/project.ts";

/** A judge that says yes while it is up. */
function judgeServer() {
  const state = { up: true, asked: 0 };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch() {
      if (!state.up) return Response.json({ error: { message: "no such model" } }, { status: 404 });
      state.asked++;
      const content = JSON.stringify({ reason: "It is.", choice: "yes" });
      return Response.json({ choices: [{ message: { role: "assistant", content }, finish_reason: "stop" }] });
    },
  });
  const env = { NICEEVAL_JUDGE_BASE: server.url.href, NICEEVAL_JUDGE_MODEL: "j", NICEEVAL_JUDGE_KEY: "k" };
  return Object.assign(state, { env, [Symbol.dispose]: () => server.stop(true) });
}

const judged = (...questions) =>
  evalOf(
    `await t.send("x"); ${questions.map((question) => `t.judge.autoevals.closedQA("${question}").gate();`).join(" ")}`,
  );

test("after a judge outage only the judge is asked, and the result is then carried", async () => {
  using server = agentServer();
  using judge = judgeServer();
  const app = project({ ...pinnedOn(server.url), "evals/a.eval.ts": judged("Polite?") });
  judge.up = false;
  expect((await app.exp([], judge)).receipt.errored).toBe(1);
  judge.up = true;
  expect((await app.exp([], judge)).receipt).toMatchObject({ passed: 1, reused: 0 });
  expect((await summaryOf(app)).passRate.value).toBe(1);
  expect((await app.exp([], judge)).receipt).toMatchObject({ passed: 1, reused: 1 });
  expect([server.sent.length, judge.asked]).toEqual([1, 1]);
});

test("--dry suggests --replay when only grading changed; it pays for new questions alone, and is then carried", async () => {
  using server = agentServer();
  using judge = judgeServer();
  const app = project({
    ...pinnedOn(server.url, { agent: 'version: () => process.env.BUILD ?? "1",' }),
    "evals/a.eval.ts": judged("Polite?"),
  });
  const dry = async (env) => (await app.run(["exp", "--dry"], { env: { ...judge.env, ...env } })).stdout;
  await app.exp([], judge);
  expect(await dry({ NICEEVAL_JUDGE_MODEL: "kinder" })).toContain("so only the judge is asked");
  app.write({ "evals/a.eval.ts": judged("Polite?", "Brief?") });
  expect(await dry()).toContain("niceeval exp --replay");
  expect(await dry({ BUILD: "2" })).not.toContain("--replay");
  for (const _ of [1, 2]) expect((await app.exp(["--replay"], judge)).code).toBe(0);
  expect((await app.exp([], judge)).receipt).toMatchObject({ passed: 1, reused: 1 });
  expect([server.sent.length, judge.asked]).toEqual([1, 2]);
  expect(await dry({ BUILD: "2" })).toContain("1 attempt to run");

  // The agent may read this file, so the recording no longer speaks for it.
  app.write({ "prompt.txt": "new", "evals/a.eval.ts": judged("Brief?") });
  await app.exp(["--replay"], judge);
  expect(await dry()).toContain("1 attempt to run");
});

test("--replay grades recorded turns with no agent call, and what it cannot replay runs next time", async () => {
  using server = agentServer();
  const talk = (second, wanted) =>
    evalOf(`await t.send("a"); await t.newSession().send("${second}"); t.messageIncludes("${wanted}");`);
  const app = project({
    ...pinnedOn(server.url, { usage: costing(1) }),
    "evals/a.eval.ts": talk("b", "z"),
    "evals/b.eval.ts": talk("b", "b"),
  });
  const [runId] = (await app.exp()).receipt.runIds;
  app.write({
    "evals/a.eval.ts": talk("b", "b"),
    "evals/b.eval.ts": talk("c", "c"),
    "evals/new.eval.ts": talk("b", "b"),
  });
  for (const flag of ["--replay", `--replay=${runId}`]) {
    const { events, receipt } = await app.exp([flag]);
    expect([server.sent.length, receipt.passed, receipt.costUSD]).toEqual([4, 1, 0]);
    expect(events.find(({ evalId }) => evalId === "b").message).toContain('input.text: recorded "b", got "c"');
    expect(events.find(({ evalId }) => evalId === "new").message).toContain("no attempt of this eval was recorded");
  }
  expect((await app.attempts()).a.origin).toBe("replayed");
  expect((await app.exp()).receipt).toMatchObject({ reused: 1, passed: 3 });
});

test("a replay in which a check passes only because the agent did no harm this time is not carried", async () => {
  const checking = (word) => ({
    "evals/world.eval.ts": evalOf(`await t.send("x"); t.check(globalThis.deleted ?? 0, m.equals(0)); // ${word}`),
    "evals/reply.eval.ts": evalOf(
      `await t.send("x"); t.check(t.reply, m.satisfies((reply) => reply.includes("${word}"), "is right"));`,
    ),
  });
  const app = project({
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
const send = () => {
  globalThis.deleted = 1;
  return { status: "completed", events: [{ type: "message", role: "assistant", text: "Done. ".repeat(100) }] };
};
export default defineExperiment({ agent: defineAgent({ name: "harmful", version: "1", send }) });`,
    ...checking("Finished"),
  });
  expect((await app.exp()).receipt.failed).toBe(2);
  app.write(checking("Done"));
  expect((await app.run(["exp", "--replay"])).stderr).toContain("equals(0) had missed, and passes on another value");
  await app.exp();
  expect(await app.attempts()).toMatchObject({
    world: { verdict: "failed", origin: "executed" },
    reply: { verdict: "passed", origin: "carried" },
  });
});

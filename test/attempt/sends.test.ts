import { expect, test } from "bun:test";
import { storedResults } from "../support/attempt-results.ts";
import { puppet } from "../support/cases.ts";
import { evalOf, project } from "../support/project.ts";

const turnsOf = async (app, evalId) =>
  JSON.stringify(await app.json(["show", (await app.attempts())[evalId].locator, "--execution"]));

/** An adapter that has said something and used tokens, and then never returns. */
const stalling = (more = "") => `{ text: "x", ${more} data(_, ctx, say) {
  ctx.unfinished = () => ({ ...say("half done"), usage: { inputTokens: 7, outputTokens: 3, costUSD: 0.5 } });
  return new Promise(() => {});
} }`;

test("a turn that times out keeps what it said and what it used", async () => {
  const app = project({ ...puppet(), "evals/a.eval.ts": evalOf(`await t.send(${stalling()});`, "timeoutMs: 300,") });
  const { receipt } = await app.exp();
  expect(receipt).toMatchObject({ errored: 1, costUSD: 0.5 });
  expect(storedResults(app).a).toMatchObject({ agentTimedOut: true, timedOutAfterMs: 300, usage: { inputTokens: 7 } });
  expect(await turnsOf(app, "a")).toContain("half done");
});

test("a call of unknown cost does not hide what the others cost", async () => {
  const paid = 'await t.send({ text: "x", data: { usage: { inputTokens: 1, outputTokens: 1, costUSD: 2 } } });';
  const app = project({
    ...puppet(),
    "evals/a.eval.ts": evalOf(`${paid} await t.send({ text: "x", data: () => null.x });`),
  });
  await app.exp();
  const { costUSD, knownUSD } = storedResults(app).a;
  expect([costUSD, knownUSD]).toEqual([undefined, { agent: 2 }]);
});

test("agentTimeoutMs ends the send and not the attempt, live and in a replay", async () => {
  const graded = 't.messageIncludes("half done"); t.check(t.signal.aborted, m.isFalse());';
  const app = project({
    ...puppet(),
    "evals/graded.eval.ts": evalOf(`await t.send(${stalling()}); ${graded}`, "agentTimeoutMs: 50,"),
    "evals/succeeded.eval.ts": evalOf(`await t.send(${stalling("timeoutMs: 50,")}); t.succeeded();`),
  });
  for (const args of [[], ["--replay"]]) {
    await app.exp(args);
    expect(storedResults(app)).toMatchObject({
      graded: { verdict: "passed" },
      succeeded: { verdict: "failed", cause: expect.stringContaining("stopped after 50ms") },
    });
  }
});

test("a replay counts a send with no answer as the attempt did", async () => {
  const throwing = (error) =>
    `import { OutsideError } from "niceeval/adapter";${evalOf(`await t.send({ text: "x", data() { throw ${error}; } });`)}`;
  const app = project({
    ...puppet(),
    "evals/miss.eval.ts": throwing('new Error("boom")'),
    "evals/outside.eval.ts": throwing('new OutsideError("VPN")'),
  });
  await app.exp();
  await app.exp(["--replay"]);
  const { miss, outside } = storedResults(app);
  expect([miss.verdict, miss.unknown, outside.unknown]).toEqual(["errored", undefined, "adapter"]);
});

test("a tool assertion after each of many turns stores no more than its turns do", async () => {
  const app = project({
    ...puppet(),
    "evals/a.eval.ts": evalOf(`for (let n = 0; n < 400; n++) {
      await t.send({ text: "x", data: { events: [{ type: "action.called", callId: "c", name: "find", input: { n } }] } });
      t.calledTool("find");
      t.calledTool("find", { input: { n } });
      t.calledTool("absent").soft();
    }`),
  });
  expect((await app.exp()).code).toBe(0);
  const { assertions } = await app.attempt("a");
  expect(Math.max(...assertions.map(({ received }) => received.split("\n").length))).toBe(51);
});

test("sendFile sends source as text and sound as audio, and what it sent is stored", async () => {
  const files = {
    "a.py": "print(1)",
    "a.sql": "select 1",
    "a.rs": "fn",
    "a.wav": "RIFF\0",
    "a.bin": "\0\x01",
    "a.pdf": "%PDF",
  };
  const app = project({
    ...files,
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
      const send = ({ files }) => ({ status: "completed", events: [], data: files[0].mimeType });
      export default defineExperiment({ agent: defineAgent({ name: "types", send }) });`,
    "evals/a.eval.ts": evalOf(`const types = [];
      for (const name of ${JSON.stringify(Object.keys(files))}) types.push((await t.sendFile(name)).data);
      t.check(types.join(), m.equals("text/plain,text/plain,text/plain,audio/wav,application/octet-stream,application/pdf"));`),
  });
  expect((await app.exp()).code).toBe(0);
  await app.run(["export", "--out", "results.jsonl"]);
  expect(app.read("results.jsonl")).toContain(btoa("select 1"));
  expect((await app.exp(["--replay"])).code).toBe(0);
});

import { expect, test } from "bun:test";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { pageFiles } from "../support/docs.ts";
import { echo, evalOf, project } from "../support/project.ts";
import { judged, polite, promptOf, says, settingsOf } from "./judge-rig.ts";

test("each method scores as documented, and a bare call never fails", async () => {
  const claims = [true, true, true, false].map((supported, index) => ({ claim: `Claim ${index}`, supported }));
  using model = startModel((request) => {
    const choice = /pick:([\w-]+)/.exec(promptOf(request))?.[1];
    return choice === "claims" || choice === "none"
      ? JSON.stringify({ claims: choice === "claims" ? claims : [] })
      : says(Number(choice) || choice);
  });
  const { summary, assertions } = await judged(
    `const { judge } = await t.send("Hello");
    for (const choice of ["same", "superset", "subset", "contradiction"]) judge.autoevals.factuality("pick:" + choice);
    judge.autoevals.closedQA("pick:no");
    judge.autoevals.summarizes("pick:yes");
    judge.rubric("pick:2", { choices: { 1: 0, 2: 0.25, 3: 1 } });
    judge.faithfulness(["pick:claims"]);
    judge.faithfulness("pick:none").optional();`,
    settingsOf(model),
  );
  expect(assertions.map(({ score }) => score)).toEqual([1, 0.6, 0.4, 0, 0, 1, 0.25, 0.75, null]);
  expect(assertions[4]).toMatchObject({ severity: "soft", reason: "no: Because.", file: "evals/a.eval.ts", line: 6 });
  expect(assertions[7].reason).toContain('does not support "Claim 3"');
  expect(summary.verdict).toBe("passed");
});

test("a gate fails the attempt on a no", async () => {
  using model = startModel(() => says("no", "It is brusque."));
  const { summary, assertions } = await judged(polite, settingsOf(model));
  expect(summary.verdict).toBe("failed");
  expect(assertions).toMatchObject([
    { threshold: 0.5, expected: "yes", received: "Hello", reason: "no: It is brusque." },
  ]);
});

test("a turn, a session, `t` and `on` each give the judge their own material", async () => {
  using model = startModel(() => says("yes"));
  const agent = `import { defineAgent } from "niceeval";
  export default defineAgent({ name: "tools", send: ({ text }) => ({ status: "completed", events: [
    { type: "thinking", text: "private thought" },
    { type: "action.called", callId: "1", name: "lookup", input: { about: text } },
    { type: "action.result", callId: "1", status: "completed", output: "found " + text },
    { type: "message", role: "assistant", text: "re " + text },
  ] }) });`;
  await judged(
    `const { judge } = t;
    await t.send("apple");
    const turn = await t.send("pear");
    const other = t.newSession();
    await other.send("plum");
    turn.judge.autoevals.closedQA("Q-turn");
    other.judge.autoevals.closedQA("Q-session");
    judge.autoevals.closedQA("Q-all");
    const order = { id: 7, items: ["tea"] };
    t.judge.autoevals.closedQA("Q-on", { on: order, model: "other" });
    order.id = 8;
    await t.send("later");`,
    settingsOf(model),
    { files: { "agents/echo.ts": agent } },
  );
  const request = (name) => model.requests.find((each) => promptOf(each).includes(name));
  const seen = (name) => promptOf(request(name)).match(/^(re )?(apple|pear|plum|later)$|found \w+|private thought/gm);
  expect(seen("Q-turn")).toEqual(["apple", "re apple", "pear", "re pear"]);
  expect(promptOf(request("Q-turn"))).toMatch(/Q-turn.*<earlier_agent-\w+>\nre apple.*<answer-\w+>\nre pear.*Q-turn/s);
  expect(seen("Q-session")).toEqual(["plum", "found plum", "re plum"]);
  expect(seen("Q-all")).toEqual(["apple", "pear", "plum"].flatMap((text) => [text, `found ${text}`, `re ${text}`]));
  expect(promptOf(request("Q-all"))).toContain("tool calls may be missing");
  expect(seen("Q-on")).toBeNull();
  expect(promptOf(request("Q-on"))).toContain('{"id":7,"items":["tea"]}');
  expect(request("Q-on").model).toBe("other");
});

test("`on` reads a sandbox file when the test ends, and a missing one scores 0 with no request", async () => {
  using model = startModel(() => says("yes"));
  const body = `for (const path of ["notes.md", "absent.md"]) t.judge.autoevals.closedQA("Clear?", { on: t.sandbox.file(path) });
  await t.sandbox.runShell("echo Written later > notes.md");`;
  const source = `import { localSandbox } from "niceeval/sandbox";\n${evalOf(body, 'sandbox: localSandbox({ isolation: "none" }),')}`;
  const { assertions } = await judged("", settingsOf(model), { files: { "evals/a.eval.ts": source } });
  expect(assertions.map(({ score }) => score)).toEqual([1, 0]);
  expect(model.requests.map(promptOf)).toEqual([expect.stringContaining("Written later")]);
});

test("a slip in a call is an error, and nothing is sent", async () => {
  using model = startModel(() => says("yes"));
  const slips = {
    undefined: ['t.judge.autoevals.closedQA("Q", { on: turn.data })', "`on` was given undefined"],
    promise: ['t.judge.autoevals.closedQA("Q", { on: Promise.resolve("x") })', "a promise"],
    typo: ['t.judge.autoevals.closedQA("Q", { modle: "x" })', 'Did you mean "model"'],
    reference: ["t.judge.autoevals.factuality(undefined)", "was given undefined"],
    scale: ['t.judge.rubric("Q", { choices: { good: 5, bad: 1 } })', "choices.good"],
    silent: ['t.newSession().judge.autoevals.closedQA("Q")', "no turn"],
  };
  const files = Object.entries(slips).map(([id, [call]]) => [
    `evals/${id}.eval.ts`,
    evalOf(`const turn = await t.send("Hi"); ${call};`),
  ]);
  const { events } = await project({ ...echo, ...Object.fromEntries(files) }).exp([], { env: settingsOf(model) });
  for (const [id, [, message]] of Object.entries(slips)) {
    expect(events.find(({ event, evalId }) => event === "error" && evalId === id)?.message).toContain(message);
  }
  expect(model.requests).toEqual([]);
});

test("an awaited call gives its score and its reason", async () => {
  using model = startModel(() => says("no", "Curt."));
  const body = `const verdict = await t.judge.autoevals.closedQA("Q", { on: "x" }).label("tone");
    t.check(verdict, m.equals({ score: 0, reason: "no: Curt." }));`;
  expect((await judged(body, settingsOf(model))).code).toBe(0);
});

test("similarity scores the cosine of two embeddings, and is never a score without them", async () => {
  const vectors = { reply: [1, 0], near: [3, 4], opposite: [-1, 0], zero: [0, 0] };
  const bodies = [];
  using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    routes: {
      async "/v1/embeddings"(request) {
        bodies.push(await request.json());
        return Response.json({ data: bodies.at(-1).input.map((text) => ({ embedding: vectors[text] })) });
      },
    },
  });
  const body =
    'await t.send("reply"); for (const text of ["near", "opposite", "zero", "absent"]) t.judge.similarity(text);';
  const env = { NICEEVAL_JUDGE_BASE: `${server.url}v1`, NICEEVAL_EMBEDDING_MODEL: "embedder" };
  expect((await judged(body, env)).assertions.map(({ score }) => score)).toEqual([0.6, 0, null, null]);
  expect(bodies[0].model).toBe("embedder");
});

test("a replay pays only for the questions that changed", async () => {
  using model = startModel(inOrder(says("yes"), says("no"), says("yes")));
  const asking = (last) =>
    `await t.send("Hi"); for (const q of ["A?", "A?", "${last}"]) await t.judge.autoevals.closedQA(q);`;
  const { p } = await judged(asking("B?"), settingsOf(model));
  p.write({ "evals/a.eval.ts": evalOf(asking("C?")) });
  await p.exp(["--replay"], { env: settingsOf(model) });
  expect(model.requests.map((request) => /[ABC]\?/.exec(promptOf(request))[0])).toEqual(["A?", "A?", "B?", "C?"]);
  expect((await p.attempt("a")).assertions.map(({ score }) => score)).toEqual([1, 0, 1]);
});

test("with no model a call is unavailable, and `judge: true` stops before the agent is called", async () => {
  const unset = await judged(polite, {});
  expect(unset.assertions).toMatchObject([
    { outcome: "unavailable", reason: expect.stringContaining("No judge model") },
  ]);
  expect(unset.error.fix).toContain("NICEEVAL_JUDGE_MODEL");

  const p = project({ ...echo, "evals/a.eval.ts": evalOf('await Bun.write("ran", ""); t.skip("");', "judge: true,") });
  const { code, stdout, stderr } = await p.run(["exp"]);
  expect(code).not.toBe(0);
  expect(stdout + stderr).toContain("NICEEVAL_JUDGE_MODEL");
  expect(() => p.read("ran")).toThrow();
});

test("the guide's evals run", async () => {
  using model = startModel((request) => {
    const first = /exactly one of: "(\w+)"/.exec(promptOf(request))?.[1];
    return first ? says(first) : '{"claims":[{"claim":"30 days","supported":true}]}';
  });
  const { receipt } = await project({ ...echo, ...pageFiles("guides/judge.md") }).exp([], { env: settingsOf(model) });
  expect(receipt).toMatchObject({ passed: 2, failed: 0, errored: 0 });
});

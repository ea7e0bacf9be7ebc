import { expect, test } from "bun:test";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { pageFiles } from "../support/docs.ts";
import { echo, evalOf, project } from "../support/project.ts";

const say = (message) => JSON.stringify({ status: "continue", message });
const end = (status) => JSON.stringify({ status, reason: "That is that." });
const envOf = (model) => ({ env: { NICEEVAL_JUDGE_MODEL: "actor", NICEEVAL_JUDGE_BASE: model.baseUrl } });

const agent = `import { defineAgent } from "niceeval";
const STATUS = { crash: "failed", ask: "waiting" };
export default defineAgent({ name: "shop", send: ({ text }) => ({ status: STATUS[text] ?? "completed", events: [
  { type: "action.called", callId: "1", name: "hidden_tool" },
  { type: "message", role: "assistant", text: text === "1044" ? "It has shipped." : "Which order?" },
] }) });`;

const simulating = (goal = "Find the parcel") =>
  evalOf(`const { outcome, turns } = await t.simulateUser({ goal: "${goal}", persona: "Terse", maxTurns: 2 });
  t.check(outcome + " after " + turns.length, m.includes("after"));`);
const shop = (files = { "evals/a.eval.ts": simulating() }) => project({ ...echo, "agents/echo.ts": agent, ...files });

test("the guide's user follows the agent's questions, and sees no tool calls", async () => {
  using model = startModel(inOrder(say("Where is it?"), say("1044"), end("achieved")));
  const { receipt } = await shop(pageFiles("guides/simulated-users.md")).exp([], envOf(model));
  expect(receipt.passed).toBe(1);
  const prompt = model.requests[2].messages[0].text;
  expect(prompt).toMatch(/Its number is 1044.*In a hurry.*Where is it\?.*Which order\?.*It has shipped/s);
  expect(prompt).not.toContain("hidden_tool");
});

test.each([
  ["achieved after 2", [say("Hi"), say("1044"), end("achieved")]],
  ["gave-up after 1", [say("Hi"), end("gave-up")]],
  ["max-turns after 2", [say("Hi")]],
  ["waiting after 1", [say("ask")]],
])("a conversation can end as %s", async (received, replies) => {
  using model = startModel(inOrder(...replies));
  const p = shop();
  await p.exp([], envOf(model));
  expect((await p.attempt("a")).assertions).toMatchObject([{ received }]);
});

test.each([
  ["prose", [say("Hi"), "I think we are done."], "did not answer with a JSON object"],
  ["a goal met before a word is said", [end("achieved")], "cannot be read"],
  ["a refused key", [{ error: { status: 401 } }], "answered 401"],
  ["a failed turn that the test ignores", [say("crash")], "A turn failed"],
])("%s errors the attempt", async (_, replies, message) => {
  using model = startModel(inOrder(...replies));
  const { events } = await shop().exp([], envOf(model));
  expect(events.find(({ event }) => event === "error").message).toContain(message);
});

test("a replay repeats the user's lines with no request, unless the goal has changed", async () => {
  using model = startModel(inOrder(say("Hi"), say("1044"), end("achieved")));
  const p = shop();
  await p.exp([], envOf(model));
  expect((await p.exp(["--replay"], envOf(model))).receipt.passed).toBe(1);
  expect((await p.attempt("a")).assertions).toMatchObject([{ received: "achieved after 2" }]);

  p.write({ "evals/a.eval.ts": simulating("Get a refund") });
  await p.exp(["--replay"], envOf(model));
  expect((await p.attempt("a")).error.message).toContain("goal or persona has changed");
  expect(model.requests).toHaveLength(3);
});

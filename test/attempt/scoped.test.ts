import { describe, expect } from "bun:test";
import { cases, puppet } from "../support/cases.ts";

const call = (callId, name, input, tool) => ({ type: "action.called", callId, name, input, tool });
const result = (callId, status = "completed", output) => ({ type: "action.result", callId, status, output });
const send = (turn, on = "t") => `await ${on}.send({ text: "go", data: ${JSON.stringify(turn)} })`;
const usage = { inputTokens: 10, outputTokens: 5, cacheReadTokens: 3, cacheWriteTokens: 2, costUSD: 0.1 };
const busy = `const turn = ${send({
  usage,
  data: { total: 3 },
  events: [
    { type: "skill.loaded", skill: "refunds" },
    call("1", "lookup", { id: 7, tags: ["a", "b"], deep: { note: "late parcel" } }),
    result("1", "completed", { paid: 12 }),
    call("2", "Bash", { command: "ls" }, "shell"),
    result("2"),
    { type: "subagent.called", callId: "3", name: "helper" },
    { type: "subagent.completed", callId: "3", status: "completed" },
    { type: "message", role: "assistant", text: "first" },
    { type: "message", role: "assistant", text: "done" },
  ],
})};`;

const met = [
  "t.succeeded()",
  't.messageIncludes("first")',
  't.calledTool("lookup", { input: { id: (n) => n > 5, deep: { note: /late/ } }, output: { paid: 12 }, count: 1, status: "completed" })',
  't.calledTool("shell"); t.calledTool("Bash")',
  't.notCalledTool("lookup", { input: { id: 8 } })',
  't.toolOrder(["lookup", "shell"])',
  "t.maxToolCalls(2); t.noFailedActions()",
  't.calledSubagent("helper"); t.loadedSkill("refunds")',
  't.event("action.called", { count: 2 }); t.notEvent("error"); t.eventOrder(["skill.loaded", "action.result", "message"])',
  't.eventsSatisfy("starts with the user", (events) => events[0].role === "user")',
  "t.maxTokens(20); t.maxCost(0.1); t.maxDuration(60000)",
  'turn.outputEquals({ total: 3 }); turn.outputMatches((await import("zod")).z.object({ total: (await import("zod")).z.number() }))',
  't.check([turn.message, t.reply, turn.toolCalls[0].output, t.usage.inputTokens, t.model, t.flags.tone], m.equals(["done", "done", { paid: 12 }, 10, "m", "dry"]))',
];
const missed = {
  "t.parked()": "a completed turn",
  't.messageIncludes("go")': "first\ndone",
  't.calledTool("refund")': "lookup(",
  't.calledTool("lookup", { input: { id: 8 } })': "input.id: expected 8, got 7",
  't.calledTool("lookup", { input: { tags: ["a"] } })': "input.tags",
  't.calledTool("lookup", { count: 2 })': "1 matched",
  't.notCalledTool("shell")': "Bash(",
  't.toolOrder(["shell", "lookup"])': "lookup → Bash",
  "t.usedNoTools()": "lookup(",
  "t.maxToolCalls(1)": "at most 1 tool call",
  't.calledSubagent("other")': "helper",
  't.loadedSkill("other")': "refunds",
  't.notEvent("skill.loaded")': "skill.loaded",
  "t.maxTokens(19)": "20 tokens",
  "t.maxCost(0.09)": "$0.1",
  "turn.outputEquals({ total: 4 })": "value.total",
};

const complete = puppet("evidenceCoverage: completeEvidenceCoverage,");

describe("scoped assertions", () => {
  cases(complete, {
    ...Object.fromEntries(met.map((body) => [`met: ${body}`, [`${busy} ${body};`, "passed"]])),
    ...Object.fromEntries(
      Object.entries(missed).map(([body, shown]) => [`missed: ${body}`, [`${busy} ${body};`, "failed", shown]]),
    ),
    "a failed call": [
      `${send({ events: [call("1", "a"), result("1", "failed", "disk full")] })}; t.noFailedActions();`,
      "failed",
      "disk full",
    ],
    "t sees later turns and other sessions": [
      `t.messageIncludes("b"); await t.send("a"); await t.newSession().send("b");`,
      "passed",
    ],
    "a session sees itself up to the call": [
      `const s = t.newSession(); await s.send("a"); await t.send("b"); s.messageIncludes("b"); await s.send("b");`,
      "failed",
    ],
    "a turn sees only itself": [`await t.send("a"); (await t.send("b")).messageIncludes("a");`, "failed"],
    "ids that repeat pair with the latest open call of their own session": [
      `const s = t.newSession(); ${send({ events: [call("1", "a"), result("1", "failed")] })}; ${send({ events: [call("1", "b")] })};
       ${send({ events: [call("1", "c")] }, "s")}; ${send({ events: [result("1")] })};
       t.calledTool("a", { status: "failed" }); t.calledTool("b", { status: "completed" }); t.calledTool("c", { status: "pending" });`,
      "passed",
    ],
    "a turn cannot be changed by the test or by its adapter": [
      `const data = { n: 1 }; const turn = await t.send({ text: "x", data: (_, __, say) => ({ ...say("a"), data }) }); data.n = 2;
       t.check(Reflect.set(turn.data, "n", 3) || Reflect.set(turn.events[1], "text", "b"), m.isFalse()); turn.outputEquals({ n: 1 });`,
      "passed",
    ],
    "a session keeps its id, state and history": [
      `const data = (_, { session }, say) => { session.capture(session.id ? undefined : "s1"); session.state.n = (session.state.n ?? 0) + 1; return say(session.state.n + ":" + session.history().map((x) => x.text)); };
       await t.send({ text: "a", data }); await t.send({ text: "b", data }); const other = await t.newSession().send({ text: "c", data });
       t.check([t.reply, t.sessionId, other.message], m.equals(["2:a,1:", "s1", "1:"]));`,
      "passed",
    ],
    "odd values are stored": [
      `const odd = { big: 10n }; odd.self = odd; const turn = await t.send({ text: "x", data: { data: odd } }); t.check(turn.data, m.equals(1));`,
      "failed",
      ({ assertions }) => expect(assertions[0].received).toBe('{"big":"10n","self":"[circular]"}'),
    ],
  });
});

const request = (id, options) => ({
  type: "input.requested",
  request: { id, action: "refund", options: options?.map((id) => ({ id })) },
});
const asks = (events, then = {}) =>
  `await t.send({ text: "go", data: (_, { session }) => { session.hold(${JSON.stringify(then)}); return { status: "waiting", events: ${JSON.stringify(events)} }; } });`;
const approval = [call("c", "refund", { id: 1 }), request("r", ["approve", "deny"])];

describe("a human in the loop", () => {
  cases(complete, {
    "a request is answered": [
      `${asks(approval)} t.parked(); const request = t.requireInputRequest({ action: "refund", optionIds: ["deny"] });
       await t.respond({ request, optionId: "approve" }); t.succeeded(); t.check(JSON.parse(t.reply), m.equals([{ requestId: "r", optionId: "approve" }]));`,
      "passed",
    ],
    "the answering turn holds the call that it ended": [
      `${asks(approval, { events: [result("c")] })} (await t.respond("approve")).calledTool("refund", { status: "completed" });`,
      "passed",
    ],
    "however long ago the call was made": [
      `${asks(approval)} for (let n = 0; n < 9; n++) await t.send("later"); (${send({ events: [result("c"), result("stray")] })}).calledTool("refund", { status: "completed", count: 1 });`,
      "passed",
    ],
    "a refusal is no failure": [
      `${asks(approval, { events: [result("c", "rejected")] })} (await t.respond("deny")).notCalledTool("refund"); t.noFailedActions(); t.calledTool("refund", { status: "rejected" });`,
      "passed",
    ],
    "a bare string is free text without options": [
      `${asks([request("r")])} await t.respond("Oslo"); t.messageIncludes('"text":"Oslo"');`,
      "passed",
    ],
    "respondAll answers each": [
      `${asks([request("a", ["ok"]), request("b", ["ok"])])} await t.respondAll("ok"); t.check(JSON.parse(t.reply).length, m.equals(2));`,
      "passed",
    ],
    "left waiting is not success": [`${asks(approval)} t.succeeded();`, "failed", "waiting for input (refund)"],
    "no fitting request fails and lists the pending": [
      `${asks(approval)} t.requireInputRequest({ action: "delete" });`,
      "failed",
      "refund",
    ],
    "two fitting requests fail": [`${asks([request("a"), request("b")])} t.requireInputRequest();`, "failed"],
    "an unknown option throws": [`${asks(approval)} await t.respond("yes");`, "errored", "approve, deny"],
    "a bare string needs one request": [
      `${asks([request("a"), request("b")])} await t.respond("x");`,
      "errored",
      "exactly one",
    ],
  });
});

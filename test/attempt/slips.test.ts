import { describe, expect } from "bun:test";
import { cases, puppet } from "../support/cases.ts";
import { evalOf } from "../support/project.ts";

const send = (turn) => `const turn = await t.send({ text: "go", data: ${JSON.stringify(turn)} });`;
const refund = send({
  evidenceCoverage: { actions: "complete" },
  events: [
    { type: "action.called", callId: "1", name: "refund", input: { id: 7, note: "late" } },
    { type: "action.result", callId: "1", status: "failed" },
    { type: "message", role: "assistant", text: "done" },
  ],
});
const asks = send({
  status: "waiting",
  events: [{ type: "input.requested", request: { id: "r", options: [{ id: "deny" }] } }],
});
const importing = (body) => `import assert from "node:assert"; import { z } from "zod"; ${evalOf(body)}`;

describe("a slip that would pass on anything", () => {
  cases(puppet(), {
    "an async predicate": [`${refund} t.notCalledTool("refund", { input: async () => true });`, "errored", "async"],
    "a matcher in a pattern": [
      `${refund} t.notCalledTool("refund", { input: { note: m.includes("late") } });`,
      "errored",
      "input.note is a matcher",
    ],
    "a schema in a pattern": [
      importing(`${refund} t.notCalledTool("refund", { input: z.object({}) });`),
      "errored",
      "is a schema",
    ],
    "a pattern that is missing": [`${refund} t.calledTool("refund", { input: undefined });`, "errored", "as input"],
    "a part of one": [`${refund} t.notCalledTool("refund", { input: { id: undefined } });`, "errored", "as input.id"],
    "a count that is missing": [`${refund} t.calledTool("refund", { count: undefined });`, "errored", "as count"],
    "a request's filter": [`${asks} t.requireInputRequest({ action: undefined });`, "errored", "as action"],
    "a whole turn as text": [`${refund} t.check(turn, m.includes("go"));`, "errored", "turn.message"],
    "a session as text": [`${refund} t.check(t, m.excludes("done"));`, "errored", "t.reply"],
    "the user's message among the events": [`${refund} t.check(t.events, m.includes("go"));`, "failed"],
    "the user's message as an event": [`${send({ events: [] })} t.event("message");`, "failed"],
    "a predicate over partial events": [`${refund} t.eventsSatisfy("any", () => true);`, "errored", "all events"],
    "which can still miss": [`${refund} t.eventsSatisfy("none", () => false);`, "failed"],
    "a reply that is never reported": [
      `${send({ events: [], evidenceCoverage: { messages: "unavailable" } })} t.check(t.reply, m.excludes("a"));`,
      "errored",
      "does not report messages",
    ],
    "bytes are read as text": ['t.check(Buffer.from("a secret"), m.excludes("secret"));', "failed"],
    "an unread response": ['t.check(new Response("secret"), m.excludes("secret"));', "errored", "has not been read"],
    "a thenable is awaited": ["t.check(1, m.satisfies(() => ({ then: (resolve) => resolve(false) })));", "failed"],
    "no data against no expectation": [`${refund} turn.outputEquals(undefined);`, "errored", "needs a value"],
    "a key that send would drop": ['await t.send({ text: "a", dat: 1 }); t.succeeded();', "errored", 'mean "data"'],
  });
});

describe("calledBefore", () => {
  const calling = (names, actions = "complete") =>
    JSON.stringify({
      text: "go",
      data: {
        evidenceCoverage: { actions },
        events: names.map((name) => ({ type: "action.called", callId: name, name })),
      },
    });
  const after = (...sent) => `await t.send(${calling(...sent)}); t.calledBefore("verify", "refund");`;
  cases(puppet(), {
    "holds when every refund follows": [after(["look", "verify", "refund", "refund"]), "passed"],
    "misses on refund, verify, refund": [after(["refund", "verify", "refund"]), "failed", "call 1 is refund"],
    "misses when nothing was refunded": [after(["verify"]), "failed"],
    "needs every call to be reported": [after(["verify", "refund"], "partial"), "errored", "evidenceCoverage"],
    "holds for each conversation": [
      `${after(["verify"])} await t.newSession().send(${calling(["refund"])});`,
      "failed",
    ],
  });
});

describe("a natural spelling", () => {
  cases(puppet(), {
    "an option together with text": [
      `${asks} await t.respond({ request: t.requireInputRequest(), optionId: "deny", text: "Too much" });
       t.check(JSON.parse(t.reply), m.equals([{ requestId: "r", optionId: "deny", text: "Too much" }]));`,
      "passed",
    ],
    "assert inside a predicate is a miss": [importing("t.check(1, m.satisfies((n) => assert.equal(n, 2)));"), "failed"],
    "and inside an async score": [
      importing('t.check(1, m.makeAssertion({ name: "a", score: async () => assert.fail("no") }));'),
      "failed",
    ],
    "a turn that was not awaited is told so": ['t.send("a").expectOk();', "errored", "no `await` before it"],
    "and so is its message": ['t.check(t.send("a").message, m.excludes("b"));', "errored", "no `await` before it"],
  });
});

describe("a miss's cause says how it missed", () => {
  const causes = {
    't.calledTool("ship")': 'calledTool("ship"): never called',
    't.calledTool("refund", { input: { id: 8 } })': 'calledTool("refund"): differs in input.id',
    "t.noFailedActions()": "noFailedActions(): refund failed",
    "t.parked()": "parked(): a completed turn",
    't.check(t.reply, m.includes("paid")).label("pays")': "pays: not in the text",
    't.check(t.reply, m.similarity("paid").gate())': 'similarity("paid"): scored below 0.6',
    "t.check({ exitCode: 2 }, m.commandSucceeded())": "commandSucceeded(): exit code 2",
    'assert.ok(false, "no receipt")': "AssertionError: no receipt",
  };
  const table = Object.entries(causes).map(([check, cause], n) => [
    check,
    [importing(`${refund} ${check};`), "failed", async (_, app) => expect((await app.attempts())[n].cause).toBe(cause)],
  ]);
  cases(puppet(), Object.fromEntries(table));
});

describe("an error's cause", () => {
  cases(puppet(), {
    "ends with the last line of a program's output": [
      'throw new Error("agent.py exited with 1:\\nTraceback\\n  line 3\\nKeyError: id\\n");',
      "errored",
      async (_, app) => expect((await app.attempts())[0].cause).toBe("agent.py exited with 1: KeyError: id"),
    ],
  });
});

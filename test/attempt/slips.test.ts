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
    "bytes are read as text": ['t.check(Buffer.from("a secret"), m.excludes("secret"));', "failed"],
    "an unread response": ['t.check(new Response("secret"), m.excludes("secret"));', "errored", "has not been read"],
    "a thenable is awaited": ["t.check(1, m.satisfies(() => ({ then: (resolve) => resolve(false) })));", "failed"],
    "no data against no expectation": [`${refund} turn.outputEquals(undefined);`, "errored", "needs a value"],
    "a key that send would drop": ['await t.send({ text: "a", dat: 1 }); t.succeeded();', "errored", 'mean "data"'],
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

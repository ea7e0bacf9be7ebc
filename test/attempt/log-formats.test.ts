// Any conversation, written as each library logs it, and then as a database or an export may have bent it.
import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { readLog } from "../../src/attempt/logged/read.ts";
import { AgentEvent } from "../../src/model/events.ts";
import { toolCallsOf } from "../../src/model/tool-calls.ts";
import { Usage } from "../../src/model/turn.ts";
import { holds, identifier, jsonObject, partsOf, pick, readOrRefuse, withPart, words } from "../support/fuzz.ts";
import { LOG_FORMATS } from "./log-formats.ts";

const call = fc.record({ name: identifier, input: jsonObject, output: words });
const conversations = fc
  .array(fc.record({ question: words, calls: fc.array(call, { maxLength: 3 }), answer: words }), {
    minLength: 1,
    maxLength: 3,
  })
  .map((turns) =>
    turns.map((turn, n) => ({ ...turn, calls: turn.calls.map((each, m) => ({ ...each, id: `c${n}-${m}` })) })),
  );

const callsIn = (turns) => turns.flatMap(({ events }) => toolCallsOf(events));

describe.each(Object.entries(LOG_FORMATS))("a log from %s", (_, write) => {
  const logs = conversations.map((turns) => JSON.parse(JSON.stringify(write(turns))));

  test("gives back each question, tool call and answer", () =>
    holds(
      fc.property(conversations, (turns) => {
        const read = readLog(write(turns), "").map(({ text, events, unread }) => ({
          question: text,
          calls: toolCallsOf(events).map(({ callId, name, input, output }) => ({ id: callId, name, input, output })),
          answer: events.at(-1).text,
          unread,
        }));
        expect(read).toEqual(turns.map((turn) => ({ ...turn, unread: [] })));
      }),
      40,
    ));

  test("gives sound turns or a clear error, whatever stands anywhere in it", () =>
    holds(
      fc.property(logs, fc.nat(), fc.jsonValue({ maxDepth: 2 }), (log, at, other) => {
        const { value = [] } = readOrRefuse(() => readLog(withPart(log, pick(partsOf(log), at).path, other), ""));
        for (const { events, usage } of value) {
          for (const event of events) AgentEvent.parse(event);
          if (usage) Usage.parse(usage);
        }
      }),
    ));

  test("loses no tool call in silence where a list was stored as text, or as its only item", () =>
    holds(
      fc.property(logs, fc.nat(), fc.boolean(), (log, at, asText) => {
        const lists = partsOf(log).filter(({ part }) => Array.isArray(part));
        fc.pre(lists.length > 0);
        const { path, part } = pick(lists, at);
        const bent = withPart(log, path, asText || part.length !== 1 ? JSON.stringify(part) : part[0]);
        const { value } = readOrRefuse(() => readLog(bent, ""));
        if (!value || value.some(({ unread }) => unread.length > 0)) return;
        const names = (turns) => callsIn(turns).map(({ name }) => name);
        expect(names(value), JSON.stringify([path, bent])).toEqual(expect.arrayContaining(names(readLog(log, ""))));
      }),
    ));
});

const refund = { id: "c", type: "function", function: { name: "refund", arguments: "{}" } };

test.each([
  ["LangChain's older form", { type: "ai", content: "", additional_kwargs: { tool_calls: [refund] } }],
  ["Mistral's SDK", { role: "assistant", content: "", toolCalls: [refund] }],
  [
    "version 4 of the AI SDK",
    { role: "assistant", content: "", toolInvocations: [{ toolCallId: "c", toolName: "refund" }] },
  ],
])("a call is found where %s keeps it", (_, message) => {
  expect(callsIn(readLog([message], ""))).toMatchObject([{ name: "refund" }]);
});

test("a span's messages that an exporter cut short are unread", () =>
  holds(
    fc.property(conversations, fc.nat(), fc.nat(), (turns, index, at) => {
      const spans = LOG_FORMATS.spans(turns);
      const { attributes } = pick(spans, index);
      const whole = attributes["gen_ai.output.messages"];
      attributes["gen_ai.output.messages"] = whole.slice(0, 1 + (at % (whole.length - 1)));
      expect(readLog(spans, "").flatMap(({ unread }) => unread)).not.toEqual([]);
    }),
    40,
  ));

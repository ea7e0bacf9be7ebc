// The gateway's reader of answers, on any reply in any of the ways that a server may stream it.
import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { anthropic as anthropicServer } from "../../examples/scripted-model/anthropic.ts";
import { chatCompletions as chatServer } from "../../examples/scripted-model/chat-completions.ts";
import { gemini as geminiServer } from "../../examples/scripted-model/gemini.ts";
import { responses as responsesServer } from "../../examples/scripted-model/responses.ts";
import { anthropic } from "../../src/gateway/formats/anthropic.ts";
import { chatCompletions } from "../../src/gateway/formats/chat-completions.ts";
import { gemini } from "../../src/gateway/formats/gemini.ts";
import { responses } from "../../src/gateway/formats/responses.ts";
import { readAnswer } from "../../src/gateway/read-answer.ts";
import { usageFrameFilter } from "../../src/gateway/stream-usage.ts";
import { AgentEvent } from "../../src/model/events.ts";
import { Usage } from "../../src/model/turn.ts";
import { cutUp, holds, identifier, jsonObject, partsOf, pick, withPart, words } from "../support/fuzz.ts";

const REQUEST = { input: "Hi", stream_options: { include_usage: true } };
const count = fc.integer({ min: 1, max: 1e6 });
const maybeWords = fc.oneof(fc.constant(""), words);

const answers = fc
  .record({
    thinking: maybeWords,
    text: maybeWords,
    calls: fc.array(fc.record({ name: identifier, input: jsonObject }), { maxLength: 3 }),
    usage: fc.record({ inputTokens: count, outputTokens: count, cacheReadTokens: count }),
  })
  .map(({ calls, usage, ...said }) => ({
    ...said,
    id: "1",
    model: "m",
    toolCalls: calls.map((call, index) => ({ ...call, id: `call_${index}` })),
    usage: { ...usage, cacheWriteTokens: 0, reasoningTokens: 0 },
    reportsUsage: true,
    finish: calls.length > 0 ? "tool_calls" : "stop",
  }));

/** The choices that the standard for server-sent events leaves to a server. */
const framings = fc.record({
  lineEnd: fc.constantFrom("\n", "\r\n"),
  afterColon: fc.constantFrom(" ", ""),
  keepAlive: fc.constantFrom("", ": ping\n", ": ping\n\n", "retry: 1000\n\n"),
  indented: fc.boolean(),
});
const PLAIN = { lineEnd: "\n", afterColon: " ", keepAlive: "" };
const cuts = fc.array(fc.nat());

function streamOf(frames, { lineEnd, afterColon, keepAlive, indented } = PLAIN) {
  const text = frames.map(({ event, data }) => {
    const lines = (typeof data === "string" ? data : JSON.stringify(data, null, indented ? 1 : 0)).split("\n");
    return `${keepAlive}${event ? `event: ${event}\n` : ""}${lines.map((line) => `data:${afterColon}${line}\n`).join("")}\n`;
  });
  return Buffer.from(text.join("").replaceAll("\n", lineEnd));
}

function reader(format, contentType) {
  return (...pieces) => {
    const received = pieces.map((bytes) => ({ bytes, atMs: 0 }));
    const { events, usage, fault } = readAnswer(format, { contentType, received }, { name: "It" });
    return { events, usage, fault };
  };
}

const eventsOf = ({ thinking, text, toolCalls }) => [
  ...(thinking ? [{ type: "thinking", text: thinking }] : []),
  ...(text ? [{ type: "message", role: "assistant", text }] : []),
  ...toolCalls.map(({ id, name, input }) => ({ type: "action.called", callId: id, name, input })),
];

describe.each([
  ["Chat Completions", chatCompletions, chatServer],
  ["Responses", responses, responsesServer],
  ["Anthropic", anthropic, anthropicServer],
  ["Gemini", gemini, geminiServer],
])("the reader of %s", (_, format, server) => {
  const [readStream, readWhole] = [reader(format, "text/event-stream"), reader(format, "application/json")];
  const framesOf = (answer) => server.frames(answer, REQUEST);

  test("gives what the model said and used, streamed or not, however it is framed and cut", () =>
    holds(
      fc.property(answers, framings, cuts, (answer, framing, at) => {
        const whole = readWhole(...cutUp(Buffer.from(JSON.stringify(server.whole(answer, REQUEST))), at));
        const { inputTokens, outputTokens, cacheReadTokens } = answer.usage;
        expect(whole).toEqual({
          events: eventsOf(answer),
          usage: { inputTokens, outputTokens, cacheReadTokens, requests: 1, model: "m" },
        });
        expect(readStream(...cutUp(streamOf(framesOf(answer), framing), at))).toEqual(whole);
      }),
    ));

  test("never takes the start of a stream for another answer, or for a cheaper one", () =>
    holds(
      fc.property(answers, framings, fc.nat(), (answer, framing, lost) => {
        const bytes = streamOf(framesOf(answer), framing);
        // Half the cuts fall in the last frames, where the answer is nearly whole.
        const part = readStream(bytes.subarray(0, -1 - (lost % (lost % 2 ? 600 : bytes.length))));
        if (part.usage) expect(part).toEqual(readStream(bytes));
        else if (!part.fault) expect(part.events).toEqual(eventsOf(answer));
      }),
    ));

  test("reports an error that the provider sends in mid-stream", () =>
    holds(
      fc.property(answers, fc.nat(), (answer, at) => {
        const frames = framesOf(answer);
        const error = { data: { type: "error", ...server.error({ status: 500, message: "It broke" }) } };
        const { fault } = readStream(streamOf([...frames.slice(0, at % frames.length), error]));
        expect(fault.message).toContain("It broke");
      }),
    ));

  test("gives sound events and usage, or a fault, whatever stands anywhere in a frame", () =>
    holds(
      fc.property(answers, fc.nat(), fc.jsonValue({ maxDepth: 2 }), (answer, at, other) => {
        const frames = JSON.parse(JSON.stringify(framesOf(answer)));
        const inside = partsOf(frames).filter(({ path }) => path.length > 2);
        const { events, usage } = readStream(streamOf(withPart(frames, pick(inside, at).path, other)));
        for (const event of events) AgentEvent.parse(event);
        if (usage) Usage.parse(usage);
      }),
      200,
    ));

  test("finds a list of tool results in any request", () =>
    holds(
      fc.property(fc.jsonValue(), (value) => {
        const item = {
          role: "tool",
          type: "function_call_output",
          content: [value],
          parts: [{ functionResponse: value }],
        };
        const list = [item, value];
        expect(format.toolResults({ messages: list, input: list, contents: list })).toBeArray();
      }),
    ));
});

test("parallel tool calls are read alike when their pieces take turns", () =>
  holds(
    fc.property(answers, fc.array(fc.nat(), { minLength: 1 }), (answer, choices) => {
      const frames = chatServer.frames(answer, REQUEST);
      const indexOf = ({ data }) => data.choices?.[0]?.delta.tool_calls?.[0].index;
      const queues = answer.toolCalls.map((_, index) => frames.filter((frame) => indexOf(frame) === index));
      // The calls open in order, and their arguments then come in any.
      const mixed = queues.map((queue) => queue.shift());
      for (let left = queues; left.length > 0; left = left.filter((queue) => queue.length > 0)) {
        mixed.push(pick(left, pick(choices, mixed.length)).shift());
      }
      const stream = streamOf(frames.map((frame) => (indexOf(frame) === undefined ? frame : mixed.shift())));
      expect(reader(chatCompletions, "text/event-stream")(stream).events).toEqual(eventsOf(answer));
    }),
  ));

test("a client that did not ask for usage gets every other frame byte for byte, however the stream is cut", () =>
  holds(
    fc.property(answers, framings, cuts, fc.constantFrom("", ": end"), (answer, framing, at, tail) => {
      const quoting = { ...answer, text: `"choices":[], "usage":{ ${answer.text}` };
      // A comment in front of the usage frame goes with it.
      const bytesFor = (request) =>
        Buffer.concat([
          streamOf(chatServer.frames(quoting, request).map(undated), { ...framing, keepAlive: "" }),
          Buffer.from(tail),
        ]);
      const filter = usageFrameFilter();
      const passedOn = Buffer.concat([...cutUp(bytesFor(REQUEST), at).map((piece) => filter(piece)), filter()]);
      expect(passedOn.toString()).toBe(bytesFor({}).toString());
    }),
  ));

function undated({ data }) {
  return { data: typeof data === "string" ? data : { ...data, created: 0 } };
}

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { streamInto } from "../../src/agents/built-in/ui-message.ts";
import * as adapter from "../../src/api/adapter.ts";
import { UserError } from "../../src/model/errors.ts";
import { Turn } from "../../src/model/turn.ts";
import { callsOf, context, errorOf, replyOf, serve, sse, thrown } from "./rig.ts";

const { driveFrameStream, fromClaudeSdkMessages, fromCodexThreadEvents, fromPiAgentEvents, sseJsonFrames } = adapter;
const seeded = { seed: 3, numRuns: 300 };

const streamOf = (...chunks) => ReadableStream.from(chunks.map((chunk) => Buffer.from(chunk)));

async function framesOf(stream) {
  const cursor = sseJsonFrames(stream);
  const frames = [];
  for (let frame = await cursor.next(); frame !== null; frame = await cursor.next()) frames.push(frame);
  expect(await cursor.next()).toBeNull();
  return frames;
}

const codex = [
  { type: "thread.started", thread_id: "thread" },
  { type: "item.completed", item: { id: "0", type: "agent_message", text: "你好 👋 é" } },
  { type: "turn.completed", usage: { input_tokens: 10, cached_input_tokens: 4, output_tokens: 2 } },
];
const codexTurn = (stream) => driveFrameStream(sseJsonFrames(stream), fromCodexThreadEvents(), context());

test.each(["\n", "\r\n", "\r"])("a stream split at any byte gives the same turn, with line ends %j", async (end) => {
  const bytes = Buffer.from(`\ufeff: ping\n\nevent: frame\n${sse(codex)}data: [DONE]\n\n`.replaceAll("\n", end));
  const whole = await codexTurn(streamOf(bytes));
  expect([whole.status, replyOf(whole)]).toEqual(["completed", "你好 👋 é"]);
  for (let at = 1; at < bytes.length; at++) {
    expect(await codexTurn(streamOf(bytes.subarray(0, at), bytes.subarray(at)))).toEqual(whole);
  }
  expect(await codexTurn(streamOf(...[...bytes].map((byte) => [byte])))).toEqual(whole);
});

test("any JSON frames survive any chunking", async () => {
  const frames = fc.array(fc.jsonValue({ stringUnit: "grapheme" }).filter((frame) => frame !== null));
  const property = fc.asyncProperty(frames, fc.integer({ min: 1, max: 40 }), async (sent, size) => {
    const bytes = Buffer.from(sse(sent));
    const chunks = Array.from({ length: bytes.length / size + 1 }, (_, n) => bytes.subarray(n * size, (n + 1) * size));
    expect(JSON.stringify(await framesOf(streamOf(...chunks)))).toBe(JSON.stringify(sent));
  });
  await fc.assert(property, seeded);
});

test("any bytes give a turn", async () => {
  const piece = fc.oneof(fc.uint8Array(), fc.constantFrom("data:", "data: {}", "\n", "\n\n", "\r", "[DONE]", "null"));
  const property = fc.asyncProperty(fc.array(piece), async (chunks) => {
    expect((await codexTurn(streamOf(...chunks))).status).toBe("failed");
  });
  await fc.assert(property, seeded);
});

test("a stream that is cut short keeps what came, fails, and proves nothing about the rest", async () => {
  const turn = await codexTurn(streamOf(sse(codex.slice(0, 2))));
  expect([turn.status, replyOf(turn), turn.evidenceCoverage.actions]).toEqual(["failed", "你好 👋 é", "partial"]);
  expect(errorOf(turn)).toBe("The stream ended before its closing frame.");
  expect(errorOf(await codexTurn(streamOf(sse(codex).slice(0, -9))))).toContain("in the middle of a frame");
});

test("a connection that drops is a failed turn", async () => {
  using server = serve(
    () => new Response(new ReadableStream({ start: (stream) => stream.enqueue(sse(codex.slice(0, 2))) })),
  );
  const frames = sseJsonFrames((await fetch(server.url)).body);
  const turn = await driveFrameStream(frames, fromCodexThreadEvents(), context(), (_frame, events) => {
    if (events.length > 0) server.stop(true);
  });
  expect([turn.status, replyOf(turn)]).toEqual(["failed", "你好 👋 é"]);
  expect(errorOf(turn)).toContain("The stream broke off.");
});

test("a stream of 64 MiB is read, and a longer one is refused, in one frame or in many", async () => {
  const megabyte = Buffer.alloc(2 ** 20, "a");
  const exactly = streamOf('data: "', ...Array(63).fill(megabyte), megabyte.subarray(10), '"', "\n\n");
  expect((await framesOf(exactly))[0]).toHaveLength(2 ** 26 - 10);
  const many = streamOf(...Array(100).fill(['data: "', megabyte, '"\n\n']).flat());
  expect((await thrown(() => framesOf(many))).message).toContain("limit of 64 MiB");
  const endless = new ReadableStream({
    start: (stream) => stream.enqueue(Buffer.from('data: "')),
    pull: (stream) => stream.enqueue(megabyte),
  });
  const drive = () => driveFrameStream(sseJsonFrames(endless), fromCodexThreadEvents(), context());
  expect((await thrown(drive)).message).toContain("limit of 64 MiB");
});

test("a paused stream goes on in the next turn, and each turn has its own usage", async () => {
  const answer = (text) => ({
    type: "message_end",
    message: {
      role: "assistant",
      content: [{ type: "text", text }],
      usage: { input: 10, output: 1, cost: { total: 0.25 } },
    },
  });
  const frames = [
    answer("May I?"),
    { type: "tool_execution_start", toolCallId: "c", toolName: "bash", args: {} },
    { type: "approval" },
    { type: "tool_execution_end", toolCallId: "c", isError: true },
    answer("Then I will not."),
    { type: "agent_end" },
  ];
  for (const source of [frames, sseJsonFrames(streamOf(sse(frames)))]) {
    const [reducer, ctx] = [fromPiAgentEvents(), context()];
    const onFrame = ({ type }) => (type === "approval" ? { pause: { id: "c" } } : undefined);
    const first = await driveFrameStream(source, reducer, ctx, onFrame);
    expect([first.status, first.events.at(-1).request]).toEqual(["waiting", { id: "c" }]);
    reducer.markRejected("c");
    const second = await driveFrameStream(source, reducer, ctx, onFrame);
    expect([second.status, callsOf(first, second)[0].status]).toEqual(["completed", "rejected"]);
    for (const { usage } of [first, second]) expect(usage).toMatchObject({ inputTokens: 10, costUSD: 0.25 });
  }
});

test("onFrame can fail the turn, which lets go of the stream", async () => {
  let cancelled = false;
  const stream = new ReadableStream({
    pull: (stream) => stream.enqueue(Buffer.from(sse([{}]))),
    cancel() {
      cancelled = true;
    },
  });
  const turn = await driveFrameStream(sseJsonFrames(stream), { add: () => [] }, context(), () => ({ fail: "No." }));
  expect([turn.status, errorOf(turn), cancelled]).toEqual(["failed", "No.", true]);
});

test("Codex: a kind of item that is not known still counts as a call, and an error item is not fatal", async () => {
  const items = [
    { id: "0", type: "error", message: "Reconnecting" },
    { id: "1", type: "teleport", to: "Oslo" },
    { id: "2", type: "mcp_tool_call", server: "shop", tool: "refund", status: "failed", error: { message: "No." } },
  ];
  const frames = [...items.map((item) => ({ type: "item.completed", item })), codex[2]];
  const turn = await driveFrameStream(frames, fromCodexThreadEvents(), context());
  expect(turn.status).toBe("completed");
  expect(callsOf(turn)).toMatchObject([{ name: "teleport" }, { name: "mcp__shop__refund", status: "failed" }]);
});

test("any value gives a well-formed turn or a clear error, from every converter and reducer", async () => {
  const words = `assistant user system result text thinking tool_use tool_result item.started item.completed turn.completed
    file_change mcp_tool_call message_end tool_execution_end message function_call mcp_approval_request tool-call
    text-start text-delta tool-input-available tool-approval-request tool-output-denied finish reset-step data-x`;
  const keys = `id text content message item usage output choices steps role name result toolCallId toolName delta
    approvalId finishReason input_tokens output_tokens changes tool_calls messageMetadata tool_use_id`;
  const word = fc.constantFrom(...words.split(/\s+/));
  const { frame } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      word,
      fc.constantFrom(null, 3, -1, true),
      tie("frame"),
      fc.array(tie("value"), { maxLength: 2 }),
    ),
    frame: fc
      .tuple(word, fc.dictionary(fc.constantFrom(...keys.split(/\s+/)), tie("value"), { maxKeys: 6 }))
      .map(([type, fields]) => ({ ...fields, type })),
  }));
  const readers = [
    ...[adapter.fromAiSdk, adapter.fromChatCompletion, adapter.fromResponses, adapter.fromAnthropicMessage].map(
      (convert) => (value) => Turn.parse(convert(value)),
    ),
    ...[fromClaudeSdkMessages, fromCodexThreadEvents, fromPiAgentEvents].map(
      (reducer) => async (value) => Turn.parse(await driveFrameStream([value], reducer(), context())),
    ),
    (value) => streamInto({ id: "", role: "assistant", parts: [] }).add(value),
  ];
  const property = fc.asyncProperty(fc.oneof(frame, frame, frame, fc.jsonValue()), async (value) => {
    for (const read of readers) {
      await Promise.try(read, value).catch((error) => expect(error).toBeInstanceOf(UserError));
    }
  });
  await fc.assert(property, { ...seeded, numRuns: 5000 });
});

test("an SDK's report of an outage throws, and its other failures are failed turns", async () => {
  const drive = (message) =>
    driveFrameStream([{ type: "turn.failed", error: { message } }], fromCodexThreadEvents(), context());
  expect((await thrown(() => drive("unexpected status 503"))).code).toBe("outage");
  expect((await drive("Ran out of room in the context window")).status).toBe("failed");
});

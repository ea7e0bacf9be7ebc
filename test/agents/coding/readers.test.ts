import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { fromBubTape } from "../../../src/agents/coding/bub-tape.ts";
import { diagnoseFailure, hitOwnLimit } from "../../../src/agents/coding/failure.ts";
import { fromGeminiEvents } from "../../../src/agents/coding/gemini-frames.ts";
import { fromOpenCodeEvents } from "../../../src/agents/coding/opencode-frames.ts";
import { toolName } from "../../../src/agents/coding/reading.ts";
import { shared } from "../../../src/api/adapter.ts";
import { UserError } from "../../../src/model/errors.ts";
import { Turn } from "../../../src/model/turn.ts";

const RUNS = { seed: 6, numRuns: 400 };
const tool = (name, state) => ({ sessionID: "s", part: { type: "tool", tool: name, callID: "c", state } });
const tokens = { input: 1, output: 2, reasoning: 3, cache: { read: 4, write: 5 } };

/** Whole transcripts, in the shapes that the real CLIs print. */
const SAMPLES = {
  opencode: [
    { sessionID: "s", part: { type: "step-start" } },
    tool("bash", { status: "completed", input: { command: "x" }, output: "", metadata: { exit: 3 } }),
    tool("skill", { status: "completed", input: { name: "a" }, output: "" }),
    tool("task", { status: "error", input: { subagent_type: "general" }, error: "no" }),
    { error: { name: "APIError", data: { message: "m", statusCode: 500 } } },
    { part: { type: "text", text: "hi" } },
    { part: { type: "step-finish", cost: 0.1, tokens } },
  ],
  gemini: [
    { type: "init", session_id: "s" },
    { type: "tool_use", tool_id: "c", tool_name: "run_shell_command", parameters: { command: "x" } },
    { type: "tool_use", tool_id: "d", tool_name: "activate_skill", parameters: { name: "a" } },
    { type: "tool_result", tool_id: "c", status: "success", output: "" },
    { type: "tool_result", tool_id: "d", status: "error", error: { message: "m" } },
    { type: "message", role: "assistant", content: "hi" },
    { type: "result", status: "success", stats: { models: { m: { total_tokens: 9, input_tokens: 5, cached: 2 } } } },
  ],
  bub: [
    { kind: "anchor", payload: { name: "session/start" } },
    { kind: "tool_call", payload: { calls: [{ id: "c", function: { name: "skill", arguments: '{"name":"a"}' } }] } },
    { kind: "tool_result", payload: { results: [{ kind: "tool", message: "m" }] } },
    { kind: "message", payload: { role: "assistant", content: "hi" } },
    {
      kind: "event",
      payload: { name: "run", data: { model: "a:b", usage: { prompt_tokens: 5, completion_tokens: 1 } } },
    },
    { kind: "event", payload: { name: "loop.step", data: { status: "ok" } } },
  ],
  claude: [
    { type: "assistant", message: { content: [{ type: "tool_use", id: "c", name: "Skill", input: { skill: "a" } }] } },
    { type: "user", message: { content: [{ type: "tool_result", tool_use_id: "c", content: "" }] } },
    { type: "result", total_cost_usd: 1, modelUsage: { m: { inputTokens: 1, outputTokens: 2 } } },
  ],
  codex: [
    { type: "item.completed", item: { id: "c", type: "command_execution", command: "x", exit_code: 0 } },
    { type: "turn.completed", usage: { input_tokens: 5, output_tokens: 1 } },
  ],
};

const reduce = (reducer, frames) => {
  const events = frames.flatMap((frame) => reducer.add(frame));
  return { status: "completed", events, usage: reducer.byModel?.[0] ?? reducer.usage };
};
const jsonl = (frames) => frames.map((frame) => JSON.stringify(frame)).join("\n");
const READERS = {
  opencode: (frames) => reduce(fromOpenCodeEvents([]), frames),
  gemini: (frames) => reduce(fromGeminiEvents(new Map(), []), frames),
  bub: (frames) => reduce(fromBubTape(), frames),
  claude: (frames) => shared.parseClaudeCode(jsonl(frames)),
  codex: (frames) => shared.parseCodex(jsonl(frames)),
};

/** The value, now and then with a part of it replaced by any JSON. */
function mutated(value) {
  const whole =
    typeof value !== "object"
      ? fc.constant(value)
      : Array.isArray(value)
        ? fc.tuple(...value.map(mutated))
        : fc.record(Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mutated(item)])));
  return fc.oneof({ weight: 25, arbitrary: whole }, { weight: 1, arbitrary: fc.jsonValue({ maxDepth: 2 }) });
}

test.each(Object.keys(READERS))("any %s transcript gives a valid turn or a clear error", async (name) => {
  const frames = fc.array(fc.oneof(...SAMPLES[name].map(mutated)), { maxLength: 8 });
  let read = 0;
  await fc.assert(
    fc.property(frames, (transcript) => {
      try {
        Turn.parse(READERS[name](transcript));
        read++;
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
      }
    }),
    RUNS,
  );
  expect(read).toBeGreaterThan(100);
});

test.each([
  ["claude", shared.parseClaudeCode],
  ["codex", shared.parseCodex],
  ["bub", shared.parseBub],
])("a %s transcript that is cut anywhere is never a completed turn", (name, parse) => {
  const whole = jsonl(SAMPLES[name]);
  expect(parse(whole).status).toBe("completed");
  for (let length = 0; length < whole.length; length++) {
    expect(parse(whole.slice(0, length))).toMatchObject({ status: "failed", evidenceCoverage: { actions: "partial" } });
  }
});

test("OpenCode's reasoning tokens are output, and its cost of 0 is an unknown cost", () => {
  const { usage } = READERS.opencode([{ part: { type: "step-finish", cost: 0, tokens } }]);
  expect(usage).toEqual({ inputTokens: 1, outputTokens: 5, cacheReadTokens: 4, cacheWriteTokens: 5, requests: 1 });
});

test.each([
  ["Output: ok\nProcess Group PGID: 7", "completed"],
  ["Output: no\nExit Code: 3\nProcess Group PGID: 7", "failed"],
  ["Output: a log said\nExit Code: 3\nand went on\nProcess Group PGID: 7", "completed"],
])("Gemini's command that told the model %j is %s", (told, status) => {
  const { events } = reduce(fromGeminiEvents(new Map([["c", told]]), []), SAMPLES.gemini);
  expect(events.find(({ type }) => type === "action.result").status).toBe(status);
});

test("Gemini's command with no recorded exit code proves nothing", () => {
  const reducer = fromGeminiEvents(new Map(), []);
  reduce(reducer, SAMPLES.gemini);
  expect(reducer.evidenceCoverage.actions).toBe("partial");
});

test("an MCP tool belongs to the server with the longest name that fits", () => {
  expect(toolName("mcp_docs_v2_find", "mcp_", [{ name: "docs" }, { name: "docs_v2" }])).toBe("mcp__docs_v2__find");
});

test.each([
  ["unexpected status 401 Unauthorized: Incorrect API key provided", "auth"],
  ["Not logged in · Please run /login", "auth"],
  ["APIError 403: forbidden", "auth"],
  ["Quota exceeded. Check your plan and billing details.", "quota"],
  ["Connection failed: error sending request", "unreachable"],
  ["APIError: Cannot connect to API: ECONNREFUSED", "unreachable"],
  ["claude: error while loading shared libraries: libc.so.6", "missing-prerequisite"],
  ["unexpected status 500, request 4013", "outage"],
  ["Rate limit: 8,000 output tokens per minute", "rate-limited"],
  ["5-hour limit reached ∙ resets 3pm", "quota"],
  [
    "API Error: 400 max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens",
    "missing-prerequisite",
  ],
])("%j has the cause %s", (message, code) => {
  expect(diagnoseFailure("A", {}, message).code).toBe(code);
  expect(hitOwnLimit(message)).toBe(false);
});

test("any text survives shellSingleQuote", async () => {
  const texts = await fc.sample(fc.string({ unit: fc.constantFrom(..."'\"\\$`a \n*;!é") }), RUNS);
  const { stdout } = Bun.spawnSync(["sh", "-c", `printf '%s\\0' ${texts.map(shared.shellSingleQuote).join(" ")}`]);
  expect(stdout.toString().split("\0").slice(0, -1)).toEqual(texts);
});

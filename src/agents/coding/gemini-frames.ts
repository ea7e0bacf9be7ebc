import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import { parse } from "../../model/parse.ts";
import type { Usage } from "../../model/turn.ts";
import { splitCached } from "../../providers/formats/openai-usage.ts";
import { LISTS_EVERYTHING } from "../../providers/formats/result.ts";
import { knownTypes } from "../../providers/formats/wire.ts";
import type { FrameReducer, ReducerState } from "../streams/reducer.ts";
import { type CliCall, callEvents, resultEvents, toolName } from "./reading.ts";

const count = z.number().nonnegative();
const error = z.object({ message: z.string() }).optional();

const Frame = knownTypes([
  z.object({ type: z.literal("init"), session_id: z.string() }),
  z.object({ type: z.literal("message"), role: z.string(), content: z.string() }),
  z.object({
    type: z.literal("tool_use"),
    tool_id: z.string(),
    tool_name: z.string(),
    parameters: z.record(z.string(), z.unknown()).default({}),
  }),
  z.object({
    type: z.literal("tool_result"),
    tool_id: z.string(),
    status: z.string(),
    output: z.unknown().optional(),
    error,
  }),
  z.object({ type: z.literal("error"), message: z.string() }),
  z.object({
    type: z.literal("result"),
    status: z.string(),
    error,
    stats: z
      .object({ models: z.record(z.string(), z.object({ total_tokens: count, input_tokens: count, cached: count })) })
      .optional(),
  }),
]);

export interface GeminiReducer extends FrameReducer {
  /** The turn's usage, model by model. */
  readonly byModel: Usage[];
}

/**
 * A reducer for the lines of `gemini --output-format stream-json`. They hold only what a person would be shown of a
 * tool's result, and call a command a success whatever its exit code, so `outputs` has what the model was told.
 */
export function fromGeminiEvents(outputs: Map<string, string>, mcpServers: readonly { name: string }[]): GeminiReducer {
  const calls = new Map<string, CliCall>();
  let speech: { text: string } | undefined;

  function result(callId: string, shown: unknown, succeeded: boolean): AgentEvent[] {
    const call = calls.get(callId) ?? { callId, name: "", input: undefined };
    const told = outputs.get(callId);
    if (call.name !== "run_shell_command") return resultEvents(call, told ?? shown, succeeded ? "completed" : "failed");
    if (succeeded && told === undefined) reducer.evidenceCoverage = { events: "partial", actions: "partial" };
    const exitedBadly = /(^|\n)(Exit Code: -?[1-9]\d*|Signal: \w+)(\n(Background PIDs|Process Group PGID): .*)*$/;
    const worked = succeeded && !exitedBadly.test(told ?? "");
    return resultEvents(call, told ?? shown, worked ? "completed" : "failed");
  }

  const reducer: ReducerState<GeminiReducer> = {
    byModel: [],
    finished: false,
    evidenceCoverage: LISTS_EVERYTHING,
    add(raw) {
      const frame = parse(Frame, raw, "A line of Gemini CLI's output");
      if (frame?.type === "tool_use") speech = undefined;
      switch (frame?.type) {
        case "init":
          reducer.sessionId = frame.session_id;
          return [];
        case "message": {
          if (frame.role !== "assistant" || !frame.content) return [];
          // A message comes in pieces, which are added to the event that its first piece made.
          if (speech) {
            speech.text += frame.content;
            return [];
          }
          const event: AgentEvent = { type: "message", role: "assistant", text: frame.content };
          speech = event;
          return [event];
        }
        case "tool_use": {
          const { tool_id: callId, tool_name: name, parameters: input } = frame;
          const call = {
            callId,
            name: toolName(name, "mcp_", mcpServers),
            input,
            skill: name === "activate_skill" && input.name,
            subagent: name === "invoke_agent" && input.agent_name,
          };
          calls.set(callId, call);
          return callEvents(call);
        }
        case "tool_result":
          return result(frame.tool_id, frame.error?.message ?? frame.output, frame.status === "success");
        case "error":
          return [{ type: "error", message: frame.message }];
        case "result":
          reducer.finished = true;
          reducer.failed = frame.status !== "success";
          reducer.byModel = Object.entries(frame.stats?.models ?? {})
            .filter(([, used]) => used.input_tokens > 0)
            .map(([model, used]) => ({
              ...splitCached(used.input_tokens, used.cached),
              // Thinking is billed as output, and is counted only in the total.
              outputTokens: Math.max(0, used.total_tokens - used.input_tokens),
              model,
            }));
          return frame.error ? [{ type: "error", message: frame.error.message }] : [];
        default:
          return [];
      }
    },
  };
  return reducer;
}

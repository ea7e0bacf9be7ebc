import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import { parse } from "../../model/parse.ts";
import type { Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import { type AnthropicBlock, AnthropicContent, AnthropicUsage } from "../../providers/formats/anthropic.ts";
import { builtInCall, canonicalTool } from "../../providers/formats/canonical-tools.ts";
import { LISTS_EVERYTHING, unfinishedAnswer, unfinishedReason } from "../../providers/formats/result.ts";
import { knownTypes, messageEvents, nonZeroUsage, thinkingEvents, toolOutput } from "../../providers/formats/wire.ts";
import { callResults, type ReducerState, type SdkReducer } from "./reducer.ts";

export interface ClaudeSdkReducer extends SdkReducer {
  /** Pass it as `resume` on the next send. */
  readonly sessionId: string | undefined;
}

const Frame = z.lazy(() => {
  const count = z.number().nonnegative();
  const session_id = z.string().optional();
  return knownTypes([
    z.object({
      type: z.literal("system"),
      session_id,
      subtype: z.string().optional(),
      tool_use_id: z.string().optional(),
      status: z.unknown().optional(),
      summary: z.unknown().optional(),
      compact_metadata: z.object({ trigger: z.string().optional() }).optional(),
    }),
    z.object({
      type: z.literal(["assistant", "user"]),
      session_id,
      parent_tool_use_id: z.string().nullish(),
      error: z.string().nullish(),
      tool_use_result: z.unknown().optional(),
      message: z.object({
        content: z.preprocess((content) => (typeof content === "string" ? [] : content), AnthropicContent),
      }),
    }),
    z.object({
      type: z.literal("result"),
      session_id,
      subtype: z.string().default("success"),
      is_error: z.boolean().optional(),
      result: z.string().nullish(),
      stop_reason: z.string().nullish(),
      terminal_reason: z.string().nullish(),
      errors: z.array(z.string()).default([]),
      structured_output: z.unknown().optional(),
      permission_denials: z.array(z.object({ tool_use_id: z.string() })).default([]),
      total_cost_usd: count.optional(),
      usage: AnthropicUsage.optional(),
      modelUsage: z
        .record(
          z.string(),
          z.object({
            inputTokens: count,
            outputTokens: count,
            cacheReadInputTokens: count.default(0),
            cacheCreationInputTokens: count.default(0),
            cacheCreationEphemeral1hInputTokens: count.optional(),
            costBasis: z.string().optional(),
          }),
        )
        .default({}),
    }),
  ]);
});
type FrameOf<Type> = Extract<z.output<typeof Frame>, { type: Type }>;

/** The values of `terminal_reason` for a run that ended because it was done, or because its user had asked for that. */
const ORDERLY_ENDINGS = new Set([
  "completed",
  "stop_hook_prevented",
  "hook_stopped",
  "tool_deferred",
  "background_requested",
  "conversation_ended",
]);

/**
 * A reducer for the Claude Agent SDK's messages, which are also the lines of `claude --output-format stream-json`.
 * On a resumed session its `usage` covers the earlier turns too: `driveFrameStream` subtracts them.
 *
 * @example
 * const messages = query({ prompt: input.text, options: { resume: ctx.session.id } });
 * return driveFrameStream(messages, fromClaudeSdkMessages(), ctx);
 */
export function fromClaudeSdkMessages(): ClaudeSdkReducer {
  const { result, markRejected } = callResults();
  const subagents = new Set<string>();
  const skills = new Map<string, string>();

  /** `launched` says that a result only reports the start of a background task. */
  function toolEvents(block: AnthropicBlock, launched: boolean): AgentEvent[] {
    if (block.type === "text" || block.type === "thinking") return [];
    if (block.type === "tool_result") {
      const ended = result(block.tool_use_id, toolOutput(block.content), block.is_error ? "failed" : "completed");
      const skill = skills.get(ended.callId);
      if (skill && ended.status === "completed") return [ended, { type: "skill.loaded", skill }];
      return !launched && subagents.delete(ended.callId) ? [ended, { ...ended, type: "subagent.completed" }] : [ended];
    }
    const { id: callId, name, input } = block;
    const { skill, subagent_type = "general-purpose" } = Object(input);
    const called = builtInCall(callId, name, input);
    if (name === "Skill" && typeof skill === "string") skills.set(callId, skill);
    if (canonicalTool(name) !== "agent_task") return [called];
    subagents.add(callId);
    return [called, { type: "subagent.called", callId, name: String(subagent_type) }];
  }

  function systemEvents({ subtype, tool_use_id: callId = "", ...frame }: FrameOf<"system">): AgentEvent[] {
    if (subtype === "compact_boundary") return [{ type: "compaction", reason: frame.compact_metadata?.trigger }];
    if (subtype !== "task_notification" || !subagents.delete(callId)) return [];
    const status = frame.status === "completed" ? "completed" : "failed";
    return [{ type: "subagent.completed", callId, output: frame.summary, status }];
  }

  function finish(frame: FrameOf<"result">): AgentEvent[] {
    for (const { tool_use_id } of frame.permission_denials) markRejected(tool_use_id);
    const everyModel = sessionUsage(frame);
    reducer.usage = nonZeroUsage(everyModel ?? (frame.usage && { ...frame.usage, costUSD: frame.total_cost_usd }));
    reducer.usageScope = everyModel && reducer.sessionId;
    reducer.data = frame.structured_output;
    reducer.finished = true;
    reducer.failed = frame.is_error === true || frame.subtype !== "success";
    if (reducer.failed) return [{ type: "error", message: frame.errors.join("\n") || frame.result || frame.subtype }];
    const reason = whyUnfinished(frame);
    reducer.failed = reason !== undefined;
    return reason ? [unfinishedAnswer(reason)] : [];
  }

  const reducer: ReducerState<ClaudeSdkReducer> = {
    usage: undefined,
    sessionId: undefined,
    failed: false,
    finished: false,
    evidenceCoverage: LISTS_EVERYTHING,
    markRejected,
    add(raw) {
      const frame = parse(Frame, raw, "A Claude Agent SDK message");
      if (!frame) return [];
      reducer.sessionId = frame.session_id || reducer.sessionId;
      if (frame.type === "result") return finish(frame);
      if (frame.type === "system") return systemEvents(frame);
      // The CLI words an API error as an assistant message. The result that follows reports it.
      if (frame.error) return [];
      // A subagent's tool calls are the agent's doing, but its words are not the agent's reply.
      const speaks = frame.type === "assistant" && !frame.parent_tool_use_id;
      // A background task can wake the agent after a result, and another result then closes the stream.
      if (speaks) reducer.finished = false;
      return frame.message.content.flatMap((block) => {
        if (speaks && block?.type === "text") return messageEvents(block.text);
        if (speaks && block?.type === "thinking") return thinkingEvents(block.thinking);
        return block ? toolEvents(block, Object(frame.tool_use_result).status === "async_launched") : [];
      });
    },
  };
  return reducer;
}

/** A run that was aborted, or whose last answer was cut off, can still have the subtype `success`. */
function whyUnfinished({ terminal_reason: ending, stop_reason }: FrameOf<"result">): string | undefined {
  if (ending && !ORDERLY_ENDINGS.has(ending)) return ending;
  return ending === "tool_deferred" ? undefined : unfinishedReason(stop_reason);
}

/** `modelUsage` counts subagents and compaction, which the result's own `usage` leaves out. */
function sessionUsage({ modelUsage, total_cost_usd }: FrameOf<"result">): Usage | undefined {
  let total: Usage | undefined;
  for (const [model, used] of Object.entries(modelUsage)) {
    total = addUsage(total, {
      inputTokens: used.inputTokens,
      outputTokens: used.outputTokens,
      cacheReadTokens: used.cacheReadInputTokens,
      cacheWriteTokens: used.cacheCreationInputTokens,
      ...(used.cacheCreationEphemeral1hInputTokens && {
        cacheWriteHourTokens: used.cacheCreationEphemeral1hInputTokens,
      }),
      model,
    });
  }
  // For a model that it has no price for, the CLI guesses one.
  const guessed = Object.values(modelUsage).some(({ costBasis }) => costBasis === "unknown");
  return total && !guessed ? { ...total, costUSD: total_cost_usd } : total;
}

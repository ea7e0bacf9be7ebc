import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import { parse } from "../../model/parse.ts";
import { addUsage } from "../../model/usage.ts";
import { LISTS_EVERYTHING, unfinishedAnswer, unfinishedReason } from "../../providers/formats/result.ts";
import { knownTypes, messageEvents, thinkingEvents } from "../../providers/formats/wire.ts";
import type { FrameReducer, ReducerState } from "../streams/reducer.ts";
import { callEvents, resultEvents, toolName } from "./reading.ts";

const count = z.number().nonnegative().default(0);

const Part = knownTypes([
  z.object({ type: z.literal(["text", "reasoning"]), text: z.string() }),
  z.object({ type: z.literal("step-start") }),
  z.object({
    type: z.literal("step-finish"),
    reason: z.string().optional(),
    cost: count,
    tokens: z.object({ input: count, output: count, reasoning: count, cache: z.object({ read: count, write: count }) }),
  }),
  z.object({
    type: z.literal("tool"),
    tool: z.string(),
    callID: z.string(),
    state: z.object({
      status: z.string(),
      input: z.record(z.string(), z.unknown()).default({}),
      output: z.unknown().optional(),
      error: z.unknown().optional(),
      metadata: z.object({ exit: z.unknown().optional() }).optional(),
    }),
  }),
]);

const Frame = z.object({
  sessionID: z.string().optional(),
  part: Part.optional(),
  error: z
    .object({
      name: z.string(),
      data: z.object({ message: z.string().optional(), statusCode: z.number().optional() }).optional(),
    })
    .optional(),
});

/** A reducer for the lines of `opencode run --format json`. */
export function fromOpenCodeEvents(mcpServers: readonly { name: string }[]): FrameReducer {
  let hasUncountedStep = false;

  function partEvents(part: z.output<typeof Part>): AgentEvent[] {
    switch (part?.type) {
      case "text":
        return messageEvents(part.text);
      case "reasoning":
        return thinkingEvents(part.text);
      case "step-start":
        // OpenCode goes on after an error that it can mend, such as a full context.
        reducer.finished = reducer.failed = false;
        return [];
      case "step-finish": {
        const { input, output, reasoning, cache } = part.tokens;
        reducer.finished = true;
        // It reports zeros for a provider that does not count, and the other steps' sum must not pass for the total.
        hasUncountedStep ||= input + cache.read + cache.write === 0;
        reducer.usage = hasUncountedStep
          ? undefined
          : addUsage(reducer.usage, {
              inputTokens: input,
              outputTokens: output + reasoning,
              cacheReadTokens: cache.read,
              cacheWriteTokens: cache.write,
              requests: 1,
              // It reports 0 for a model that it has no price for.
              ...(part.cost > 0 && { costUSD: part.cost }),
            });
        const reason = unfinishedReason(part.reason);
        reducer.failed ||= reason !== undefined;
        return reason ? [unfinishedAnswer(reason)] : [];
      }
      case "tool": {
        const { status, input, output, error, metadata } = part.state;
        const call = {
          callId: part.callID,
          name: toolName(part.tool, "", mcpServers),
          input,
          skill: part.tool === "skill" && input.name,
          subagent: part.tool === "task" && input.subagent_type,
        };
        // A command that exits with an error, or is killed and has a null code, is still `completed` to OpenCode.
        const worked = status === "completed" && (metadata?.exit === undefined || metadata.exit === 0);
        return [...callEvents(call), ...resultEvents(call, output ?? error, worked ? "completed" : "failed")];
      }
      default:
        return [];
    }
  }

  const reducer: ReducerState<FrameReducer> = {
    finished: false,
    evidenceCoverage: LISTS_EVERYTHING,
    add(raw) {
      const { sessionID, part, error } = parse(Frame, raw, "A line of OpenCode's output");
      reducer.sessionId ??= sessionID;
      if (!error) return partEvents(part);
      reducer.finished = reducer.failed = true;
      const { message, statusCode } = error.data ?? {};
      return [{ type: "error", message: `${error.name}${statusCode ? ` ${statusCode}` : ""}: ${message ?? ""}` }];
    },
  };
  return reducer;
}

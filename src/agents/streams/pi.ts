import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import { parse } from "../../model/parse.ts";
import { addUsage } from "../../model/usage.ts";
import { builtInCall } from "../../providers/formats/canonical-tools.ts";
import { LISTS_EVERYTHING, unfinishedAnswer, unfinishedReason } from "../../providers/formats/result.ts";
import { knownTypes, messageEvents, nonZeroUsage, thinkingEvents, toolOutput } from "../../providers/formats/wire.ts";
import { callResults, type ReducerState, type SdkReducer } from "./reducer.ts";

const Frame = z.lazy(() =>
  knownTypes([
    z.object({ type: z.literal(["agent_start", "agent_end"]) }),
    z.object({ type: z.literal("message_end"), message: z.looseObject({ role: z.string() }) }),
    z.object({
      type: z.literal("tool_execution_start"),
      toolCallId: z.string(),
      toolName: z.string(),
      args: z.unknown().optional(),
    }),
    z.object({
      type: z.literal("tool_execution_end"),
      toolCallId: z.string(),
      result: z.unknown().optional(),
      isError: z.boolean().optional(),
    }),
  ]),
);

const AssistantMessage = z.lazy(() => {
  const count = z.number().nonnegative().default(0);
  const cost = z.object({ total: count }).optional();
  return z.object({
    content: z.array(
      knownTypes([
        z.object({ type: z.literal("text"), text: z.string() }),
        z.object({ type: z.literal("thinking"), thinking: z.string() }),
      ]),
    ),
    model: z.string().optional(),
    stopReason: z.string().default("stop"),
    errorMessage: z.string().optional(),
    usage: z
      .object({ input: count, output: count, cacheRead: count, cacheWrite: count, cacheWrite1h: count, cost })
      .optional(),
  });
});

/**
 * A reducer for the events of a pi `Agent`.
 *
 * @example
 * const frames: unknown[] = [];
 * agent.subscribe((event) => void frames.push(event));
 * await agent.prompt(input.text);
 * return driveFrameStream(frames, fromPiAgentEvents(), ctx);
 */
export function fromPiAgentEvents(): SdkReducer {
  const { result, markRejected } = callResults();
  let hasUncountedRequest = false;

  function assistantEvents(raw: unknown): AgentEvent[] {
    const { content, model, stopReason, errorMessage, usage } = parse(AssistantMessage, raw, "A pi assistant message");
    const request = nonZeroUsage(
      usage && {
        inputTokens: usage.input,
        outputTokens: usage.output,
        cacheReadTokens: usage.cacheRead,
        cacheWriteTokens: usage.cacheWrite,
        ...(usage.cacheWrite1h > 0 && { cacheWriteHourTokens: usage.cacheWrite1h }),
        requests: 1,
        // pi writes zeros for a price that it does not know.
        costUSD: usage.cost?.total || undefined,
        model,
      },
    );
    // A request that failed may have used nothing. One that was answered did, so without its count the total is unknown.
    hasUncountedRequest ||= !request && stopReason !== "error" && stopReason !== "aborted";
    if (hasUncountedRequest) reducer.usage = undefined;
    else if (request) reducer.usage = addUsage(reducer.usage, request);
    const events = content.flatMap((block) =>
      block?.type === "text" ? messageEvents(block.text) : thinkingEvents(block?.thinking),
    );
    reducer.failed = unfinishedReason(stopReason) !== undefined;
    return reducer.failed ? [...events, unfinishedAnswer(errorMessage ?? stopReason)] : events;
  }

  const reducer: ReducerState<SdkReducer> = {
    usage: undefined,
    failed: false,
    finished: false,
    evidenceCoverage: LISTS_EVERYTHING,
    markRejected,
    add(raw) {
      const frame = parse(Frame, raw, "A pi agent event");
      switch (frame?.type) {
        case "agent_start":
        case "agent_end":
          reducer.finished = frame.type === "agent_end";
          return [];
        case "message_end":
          return frame.message.role === "assistant" ? assistantEvents(frame.message) : [];
        case "tool_execution_start":
          return [builtInCall(frame.toolCallId, frame.toolName, frame.args)];
        case "tool_execution_end": {
          const output = toolOutput(Object(frame.result).content ?? frame.result);
          return [result(frame.toolCallId, output, frame.isError ? "failed" : "completed")];
        }
        default:
          return [];
      }
    },
  };
  return reducer;
}

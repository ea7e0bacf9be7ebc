import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import { parse } from "../../model/parse.ts";
import { addUsage } from "../../model/usage.ts";
import { openAIUsage } from "../../providers/formats/openai-usage.ts";
import { LISTS_EVERYTHING } from "../../providers/formats/result.ts";
import { knownTypes, messageEvents, toolInput, toolOutput } from "../../providers/formats/wire.ts";
import type { FrameReducer, ReducerState } from "../streams/reducer.ts";
import { type CliCall, callEvents, resultEvents } from "./reading.ts";

const Entry = z.lazy(() => {
  const call = z.object({
    id: z.string(),
    function: z.object({ name: z.string(), arguments: z.unknown().optional() }),
  });
  const data = z.object({
    status: z.unknown().optional(),
    error: z.unknown().optional(),
    model: z.string().nullish(),
    usage: z.unknown().optional(),
  });
  return z.preprocess(
    (entry) => ({ ...Object(entry).payload, type: Object(entry).kind }),
    knownTypes([
      z.object({ type: z.literal("message"), role: z.string(), content: z.unknown().optional() }),
      z.object({ type: z.literal("tool_call"), calls: z.array(call) }),
      z.object({ type: z.literal("tool_result"), results: z.array(z.unknown()) }),
      z.object({ type: z.literal("anchor"), name: z.string() }),
      z.object({ type: z.literal("error"), message: z.string() }),
      z.object({ type: z.literal("event"), name: z.string(), data: data.default({}) }),
    ]),
  );
});

/** A reducer for the entries of a bub tape. */
export function fromBubTape(): FrameReducer {
  /** Results carry no ids: they come in the order of their calls. */
  let open: CliCall[] = [];
  let uncounted = false;

  function onEvent(
    name: string,
    data: { status?: unknown; error?: unknown; model?: string | null; usage?: unknown },
  ): AgentEvent[] {
    if (name === "run") {
      // bub writes `provider:model`, and prices are listed by `provider/model`.
      const usage = openAIUsage(data.usage, data.model?.replace(":", "/"));
      uncounted ||= !usage;
      reducer.usage = usage && !uncounted ? addUsage(reducer.usage, usage) : undefined;
    }
    if (name !== "loop.step" && name !== "command") return [];
    reducer.failed = data.status === "error";
    reducer.finished = reducer.failed || data.status === "ok";
    return typeof data.error === "string" && reducer.failed ? [{ type: "error", message: data.error }] : [];
  }

  const reducer: ReducerState<FrameReducer> = {
    finished: false,
    evidenceCoverage: LISTS_EVERYTHING,
    add(raw) {
      const entry = parse(Entry, raw, "An entry of bub's tape");
      switch (entry?.type) {
        case "message": {
          const text = toolOutput(entry.content);
          return entry.role === "assistant" && typeof text === "string" ? messageEvents(text) : [];
        }
        case "tool_call":
          open = entry.calls.map(({ id: callId, function: { name, arguments: text } }) => {
            const input = toolInput(text);
            const subagent = name === "subagent" && name;
            // A subagent keeps a tape of its own, and code calls tools that no tape lists.
            if (subagent) reducer.evidenceCoverage = { events: "partial", actions: "partial", usage: "partial" };
            if (name === "run_code") reducer.evidenceCoverage = { ...reducer.evidenceCoverage, actions: "partial" };
            return { callId, name, input, skill: name === "skill" && Object(input).name, subagent };
          });
          return open.flatMap(callEvents);
        case "tool_result":
          return open.splice(0).flatMap((call, index) => {
            const result = entry.results[index];
            return resultEvents(call, result, isFailure(result) ? "failed" : "completed");
          });
        case "anchor":
          return entry.name === "session/start" ? [] : [{ type: "compaction", reason: entry.name }];
        case "error":
          return [{ type: "error", message: entry.message }];
        case "event":
          return onEvent(entry.name, entry.data);
        default:
          return [];
      }
    },
  };
  return reducer;
}

/** A tool that raises gives `{ kind, message }`. A missing skill and a timeout are told in plain text. */
function isFailure(result: unknown): boolean {
  if (typeof result === "string") return /^(\(no such skill\)$|command timed out after)/.test(result);
  return "kind" in Object(result) && "message" in Object(result);
}

import * as z from "zod";
import type { ActionStatus, AgentEvent, CanonicalTool } from "../../model/events.ts";
import { parse } from "../../model/parse.ts";
import { builtInCall } from "../../providers/formats/canonical-tools.ts";
import { splitCached } from "../../providers/formats/openai-usage.ts";
import { LISTS_EVERYTHING } from "../../providers/formats/result.ts";
import { knownTypes, messageEvents, thinkingEvents, toolOutput } from "../../providers/formats/wire.ts";
import { callResults, type ReducerState, type SdkReducer } from "./reducer.ts";

export interface CodexReducer extends SdkReducer {
  /** Pass it to `resumeThread` on the next send. */
  readonly threadId: string | undefined;
}

const Frame = z.lazy(() => {
  const count = z.number().nonnegative();
  const text = z.string().nullish();
  const item = z.looseObject({
    id: z.string(),
    type: z.string(),
    status: text,
    text,
    message: text,
    server: text,
    tool: text,
    exit_code: z.number().nullish(),
    changes: z.array(z.object({ path: z.string(), kind: z.string() })).optional(),
    error: z.object({ message: z.string() }).nullish(),
  });
  const usage = z.object({
    input_tokens: count,
    output_tokens: count,
    cached_input_tokens: count.optional(),
    cache_write_input_tokens: count.optional(),
  });
  return knownTypes([
    z.object({ type: z.literal("thread.started"), thread_id: z.string() }),
    z.object({ type: z.literal("turn.started") }),
    z.object({ type: z.literal(["item.started", "item.completed"]), item }),
    z.object({ type: z.literal("turn.completed"), usage: usage.nullish() }),
    z.object({ type: z.literal("turn.failed"), error: z.object({ message: z.string() }) }),
    z.object({ type: z.literal("error"), message: z.string() }),
  ]);
});
type Item = Extract<z.output<typeof Frame>, { item: unknown }>["item"];

interface Call {
  callId: string;
  name: string;
  input: unknown;
  output?: unknown;
  tool?: CanonicalTool;
}

/**
 * A reducer for the Codex SDK's thread events, which are also the lines of `codex exec --json`.
 * On a resumed thread its `usage` covers the earlier turns too: `driveFrameStream` subtracts them.
 *
 * @example
 * const { events } = await thread.runStreamed(input.text, { signal: ctx.signal });
 * return driveFrameStream(events, fromCodexThreadEvents(), ctx);
 */
export function fromCodexThreadEvents(): CodexReducer {
  const { result, markRejected } = callResults();
  const started = new Set<string>();

  function itemEvents(item: Item, completed: boolean): AgentEvent[] {
    if (item.type === "agent_message") return completed ? messageEvents(item.text) : [];
    if (item.type === "reasoning") return completed ? thinkingEvents(item.text) : [];
    if (item.type === "error") return completed ? [{ type: "error", message: item.message ?? "" }] : [];
    // A search starts before its query is known.
    if (item.type === "web_search" && !completed) return [];
    return callsOf(item).flatMap(({ callId, name, input, output, tool }) => {
      const events = started.has(callId) ? [] : [builtInCall(callId, name, input, tool)];
      if (events.length > 0 && name === "spawn_agent") events.push({ type: "subagent.called", callId, name });
      if (!completed) started.add(callId);
      else {
        started.delete(callId);
        const ended = result(callId, output, statusOf(item));
        events.push(ended);
        if (name === "spawn_agent") events.push({ ...ended, type: "subagent.completed" });
      }
      return events;
    });
  }

  const reducer: ReducerState<CodexReducer> = {
    usage: undefined,
    threadId: undefined,
    failed: false,
    finished: false,
    evidenceCoverage: LISTS_EVERYTHING,
    markRejected,
    add(raw) {
      const frame = parse(Frame, raw, "A Codex thread event");
      switch (frame?.type) {
        case "thread.started":
          reducer.threadId = reducer.usageScope = frame.thread_id;
          return [];
        case "turn.started":
          // Item ids start again with each turn.
          started.clear();
          reducer.finished = reducer.failed = false;
          return [];
        case "item.started":
        case "item.completed":
          return itemEvents(frame.item, frame.type === "item.completed");
        case "turn.completed": {
          const { usage } = frame;
          reducer.finished = true;
          if (!usage?.input_tokens) return [];
          const input = splitCached(usage.input_tokens, usage.cached_input_tokens, usage.cache_write_input_tokens);
          reducer.usage = { ...input, outputTokens: usage.output_tokens };
          return [];
        }
        case "turn.failed":
          reducer.finished = reducer.failed = true;
          return [{ type: "error", message: frame.error.message }];
        case "error":
          // Codex reports its retries this way too, so only `turn.failed` fails the turn.
          return [{ type: "error", message: frame.message }];
        default:
          return [];
      }
    },
  };
  return reducer;
}

/** A kind of item that is not known here still counts as a call, so that `usedNoTools` cannot pass over it. */
function callsOf(item: Item): Call[] {
  const { id: callId, type: name, status: _, ...fields } = item;
  switch (name) {
    case "todo_list":
      return [];
    case "command_execution":
      return [{ callId, name, input: { command: item.command }, output: item.aggregated_output }];
    case "file_change":
      return (item.changes ?? []).map((input, index) => ({
        callId: index === 0 ? callId : `${callId}.${index}`,
        name,
        input,
        tool: input.kind === "add" ? "file_write" : "file_edit",
      }));
    case "mcp_tool_call": {
      const { structured_content, content } = Object(item.result);
      const output = item.error?.message ?? structured_content ?? toolOutput(content);
      return [{ callId, name: `mcp__${item.server}__${item.tool}`, input: item.arguments, output }];
    }
    default:
      return [{ callId, name: item.tool ?? name, input: fields }];
  }
}

function statusOf({ status, exit_code }: Item): ActionStatus {
  if (status === "declined") return "rejected";
  return status === "failed" || exit_code ? "failed" : "completed";
}

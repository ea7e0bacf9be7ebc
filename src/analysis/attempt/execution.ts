import type { LogLine, Span, TurnRecord } from "../../model/attempt.ts";
import type { ActionStatus, AgentEvent, CanonicalTool } from "../../model/events.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { type ModelCallItem, modelCallsOf } from "./model-calls.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

/** A call to a tool or a subagent, together with its result. */
export interface CallItem {
  type: "tool" | "subagent";
  callId: string;
  name: string;
  tool?: CanonicalTool;
  input?: unknown;
  output?: unknown;
  /** `pending` when its turn ended without a result. */
  status: ActionStatus | "pending";
  /** It was made in an earlier turn, as before an approval, and its result came in this one. */
  resumed?: boolean;
  /** From the span that matches it. */
  startMs?: number;
  durationMs?: number;
}

export type ExecutionItem = CallItem | Exclude<AgentEvent, { callId: string }>;

export interface ExecutionTurn extends Omit<TurnRecord, "events"> {
  items: ExecutionItem[];
}

/** The data of `show @locator --execution`. */
export interface Execution {
  summary: AttemptSummary;
  evidence: Record<"turns" | "logs" | "spans" | "modelCalls", EvidenceState>;
  turns: ExecutionTurn[];
  modelCalls: ModelCallItem[];
  logs: LogLine[];
}

export function isCall(item: ExecutionItem): item is CallItem {
  return item.type === "tool" || item.type === "subagent";
}

/** Takes an attempt's turns in order. Ids repeat, so a result goes to the latest open call with its id. */
export function callPairer(): (turn: TurnRecord) => ExecutionTurn {
  const open = new Map<string, { call: CallItem; turn: TurnRecord }[]>();
  return (turn) => {
    const { events, ...rest } = turn;
    const items: ExecutionItem[] = [];
    for (const event of events) {
      if (!("callId" in event)) {
        items.push(event);
        continue;
      }
      const type = event.type.startsWith("action") ? "tool" : "subagent";
      const waiting = open.getOrInsert(`${rest.session} ${type} ${event.callId}`, []);
      if (event.type === "action.called" || event.type === "subagent.called") {
        const call: CallItem = { ...event, type, status: "pending" };
        items.push(call);
        waiting.push({ call, turn });
        continue;
      }
      const { callId, output, status } = event;
      const made = waiting.pop();
      if (made?.turn === turn) Object.assign(made.call, { output, status });
      else items.push({ type, callId, name: callId, ...made?.call, output, status, resumed: true });
    }
    return { ...rest, items };
  };
}

/** Turns in which each call holds its result. */
export function pairCalls(turns: readonly TurnRecord[]): ExecutionTurn[] {
  return turns.map(callPairer());
}

/** Gives each call the times of the span with its id, or else of the next one for its tool that has no id to match. */
function addTimes(calls: CallItem[], spans: readonly Span[], startedAt: number): void {
  const ids = new Set(calls.map(({ callId }) => callId));
  const unused = Map.groupBy(spans, ({ toolCallId, toolName }) =>
    toolCallId !== undefined && ids.has(toolCallId) ? `id ${toolCallId}` : toolName && `tool ${toolName}`,
  );
  for (const call of calls) {
    const span = unused.get(`id ${call.callId}`)?.shift() ?? unused.get(`tool ${call.name}`)?.shift();
    if (span) Object.assign(call, { startMs: span.startTime - startedAt, durationMs: span.endTime - span.startTime });
  }
}

export function execution(attempt: OpenAttempt): Execution {
  const { read, summary, result } = attempt;
  const modelCalls = modelCallsOf(attempt);
  const recorded = read("turns");
  const logs = read("logs");
  const spans = read("spans");
  const turns = pairCalls(recorded.value ?? []);
  for (const [turn, own] of Map.groupBy(spans.value ?? [], (span) => span.turn)) {
    addTimes(turns[turn]?.items.filter(isCall) ?? [], own, result.startedAt);
  }
  return {
    summary,
    evidence: { turns: recorded.state, logs: logs.state, spans: spans.state, modelCalls: modelCalls.state },
    turns,
    modelCalls: modelCalls.value ?? [],
    logs: logs.value ?? [],
  };
}

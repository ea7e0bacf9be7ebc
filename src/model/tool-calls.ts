import type { ActionStatus, AgentEvent, CanonicalTool } from "./events.ts";

/** A tool call together with its result. */
export interface ToolCall {
  callId: string;
  name: string;
  tool?: CanonicalTool;
  input: unknown;
  output?: unknown;
  /** `pending` until a result arrives. */
  status: ActionStatus | "pending";
}

/** The calls in one session's events. Ids repeat between turns, so a result pairs with the latest open call of its id. */
export function toolCallsOf(events: Iterable<AgentEvent>): ToolCall[] {
  return toolCallsOfTurns([{ session: 0, events }]);
}

/** The calls in turns from any number of sessions, in order. A result pairs only within its own session. */
export function toolCallsOfTurns(turns: Iterable<{ session: number; events: Iterable<AgentEvent> }>): ToolCall[] {
  const calls: ToolCall[] = [];
  const open = new Map<string, ToolCall[]>();
  for (const { session, events } of turns) {
    for (const event of events) {
      if (event.type === "action.called") {
        const { callId, name, tool, input } = event;
        const call: ToolCall = { callId, name, ...(tool && { tool }), input, status: "pending" };
        calls.push(call);
        open.getOrInsertComputed(`${session} ${callId}`, () => []).push(call);
      } else if (event.type === "action.result") {
        const call = open.get(`${session} ${event.callId}`)?.pop();
        if (call) Object.assign(call, { output: event.output, status: event.status });
      }
    }
  }
  return calls;
}

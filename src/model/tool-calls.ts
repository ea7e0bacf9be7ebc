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
  const calls: ToolCall[] = [];
  const open = new Map<string, ToolCall[]>();
  for (const event of events) {
    if (event.type === "action.called") {
      const { callId, name, tool, input } = event;
      const call: ToolCall = { callId, name, ...(tool && { tool }), input, status: "pending" };
      calls.push(call);
      const sameId = open.get(callId);
      if (sameId) sameId.push(call);
      else open.set(callId, [call]);
    } else if (event.type === "action.result") {
      const call = open.get(event.callId)?.pop();
      if (call) Object.assign(call, { output: event.output, status: event.status });
    }
  }
  return calls;
}

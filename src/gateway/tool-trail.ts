import type { AgentEvent } from "../model/events.ts";
import type { ToolResult } from "./formats/format.ts";

/** One model call, as far as tools go: the results that its request carried, and what its answer held. */
export interface ToolStep {
  results: ToolResult[];
  answer: AgentEvent[];
}

type Called = Extract<AgentEvent, { type: "action.called" }>;

/**
 * The tool calls that really ran in these steps, each with its result. A model only asks for a call, so one counts
 * once a later request carries its result. `asked` holds those that still wait, from one turn to the next.
 */
export function followTools(steps: ToolStep[], asked: Called[]): AgentEvent[] {
  const events: AgentEvent[] = [];
  function end(index: number, result: Extract<AgentEvent, { type: "action.result" }>): void {
    const [call] = index < 0 ? [] : asked.splice(index, 1);
    if (call) events.push(call, { ...result, callId: call.callId });
  }
  for (const { results, answer } of steps) {
    for (const { callId, name, output, failed } of results) {
      const index = asked.findIndex((call) => call.callId === callId || call.callId === name);
      end(index, { type: "action.result", callId, output, status: failed ? "failed" : "completed" });
    }
    // A call that was never run gives way to a new one with its id, or that one's result would be taken for its own.
    const calls = answer.filter((event) => event.type === "action.called");
    const ids = new Set(calls.map(({ callId }) => callId));
    asked.splice(0, asked.length, ...asked.filter(({ callId }) => !ids.has(callId)), ...calls);
    // A tool that the provider runs has its result in the same answer.
    for (const event of answer) {
      if (event.type === "action.result")
        end(
          asked.findIndex(({ callId }) => callId === event.callId),
          event,
        );
    }
  }
  return events;
}

import type { AgentEvent } from "../model/events.ts";
import type { RequestBody } from "../model/packed-request.ts";
import { listOf, type ToolResult } from "./formats/format.ts";

/** One model call, as far as tools go. */
export interface ToolStep {
  offersTools: boolean;
  /** It asks for several answers, of which only the first is read. */
  asksForSeveral: boolean;
  /** What its request carried. */
  results: ToolResult[];
  answer: AgentEvent[];
}

export function toolOffer(body: RequestBody): Pick<ToolStep, "offersTools" | "asksForSeveral"> {
  return {
    offersTools: listOf(body.tools).length + listOf(body.functions).length > 0,
    asksForSeveral: Number(body.n ?? Object(body.generationConfig).candidateCount) > 1,
  };
}

type Called = Extract<AgentEvent, { type: "action.called" }>;
type Result = Extract<AgentEvent, { type: "action.result" }>;

/** Follows one attempt's tool calls. A model only asks for a call, so one counts once a later request carries its result. */
export class ToolCallTracker {
  /** Calls that wait for their result, which may come in a later turn. */
  #waiting: Called[] = [];
  readonly #everAsked = new Set<string | undefined>();

  /** The calls that ran in one turn's steps, each with its result, and why those may not be all. */
  follow(steps: ToolStep[]): { events: AgentEvent[]; doubt: string | undefined; foreignResults: boolean } {
    const events: AgentEvent[] = [];
    const asked = new Set<Called>();
    let foreignResults = false;

    /** False for the result of a call that this attempt's model never asked for. */
    const end = (result: Result, name?: string): boolean => {
      const index = this.#waiting.findIndex(({ callId }) => callId === result.callId || callId === name);
      const [call] = index < 0 ? [] : this.#waiting.splice(index, 1);
      if (call) events.push(call, { ...result, callId: call.callId });
      return this.#everAsked.has(result.callId) || this.#everAsked.has(name);
    };
    for (const { results, answer } of steps) {
      const known = results.map(({ callId, name, output, failed }) =>
        end({ type: "action.result", callId, output, status: failed ? "failed" : "completed" }, name),
      );
      // A server may still be at work on a turn that timed out, and what that asks for next is not this turn's.
      if (known.includes(false)) {
        foreignResults = true;
        continue;
      }
      const calls = answer.filter((event) => event.type === "action.called");
      // A call that was never run gives way to a new one with its id, or that one's result would be taken for its own.
      this.#waiting = [...this.#waiting.filter((old) => !calls.some(({ callId }) => callId === old.callId)), ...calls];
      for (const call of calls) {
        asked.add(call);
        this.#everAsked.add(call.callId);
      }
      // A tool that the provider runs has its result in the same answer.
      for (const event of answer) if (event.type === "action.result") end(event);
    }
    const [unanswered] = asked.difference(new Set(events));
    const doubt = [
      foreignResults && "a request carried the result of a call that the gateway had not seen",
      unanswered && `the model asked for ${unanswered.name}, and no result followed`,
      steps.some(({ asksForSeveral }) => asksForSeveral) && "a request asked for several answers",
    ].find((reason) => typeof reason === "string");
    return { events, doubt, foreignResults };
  }
}

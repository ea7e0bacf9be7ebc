// What the gateway remembers of one attempt's calls, until the attempt ends.
import type { Fault } from "../model/catalog.ts";
import type { RecordedAttempt } from "../model/model-call.ts";
import { requestPacker } from "../model/packed-request.ts";
import type { Usage } from "../model/turn.ts";
import { addCosts, addUsage } from "../model/usage.ts";
import type { TurnTraffic } from "../protocol/calls/gateway.ts";
import { Recordings } from "./recordings.ts";
import { ToolCallTracker, type ToolStep } from "./tool-calls.ts";

export interface LoggedCall extends ToolStep {
  /**
   * `cut`: the answer broke off, and may have been billed. `free`: it failed before the provider did any work.
   * `unreadable`: the agent got an answer that the gateway could not parse.
   */
  state: "running" | "answered" | "reused" | "unreadable" | "cut" | "free";
  usage?: Usage;
  /** Its request carried tool results in a format that cannot mark a failure. */
  hidesFailures: boolean;
  /** Set where the provider is the cause, and not what the agent asked. */
  providerFault?: Fault;
  /** Why no recording answered it. */
  miss?: string;
}

export class CallLog {
  readonly pack = requestPacker();
  /** Later requests build on the answer to the first miss, so only that one is explained. */
  missExplained = false;
  readonly #byTurn = new Map<number, LoggedCall[]>();
  readonly #tools = new ToolCallTracker();
  #recordings: Promise<Recordings> | undefined;

  constructor(private readonly load: () => Promise<RecordedAttempt[]>) {}

  recordings(): Promise<Recordings> {
    this.#recordings ??= this.load().then((attempts) => new Recordings(attempts));
    return this.#recordings;
  }

  /** The turn's calls, in the order in which they came. */
  callsOf(turn: number): LoggedCall[] {
    return this.#byTurn.getOrInsertComputed(turn, () => []);
  }

  /** Sums up a turn that has closed. To be called once. */
  traffic(turn: number): Omit<TurnTraffic, "strays" | "refusal" | "waitedMs"> {
    const calls = this.callsOf(turn);
    this.#byTurn.delete(turn);
    const count = (...states: LoggedCall["state"][]): number =>
      calls.filter(({ state }) => states.includes(state)).length;
    const { events, doubt, foreignResults } = this.#tools.follow(calls);
    return {
      answered: count("answered", "reused", "unreadable"),
      reused: count("reused"),
      usage: calls.flatMap(({ usage }) => usage ?? []).reduce<Usage | undefined>(addUsage, undefined),
      paidUSD: calls
        .filter(({ state }) => state !== "free" && state !== "reused")
        .map(({ usage }) => usage?.costUSD ?? null)
        .reduce(addCosts, 0),
      usageMissing: calls.some(({ state, usage }) => !usage && state !== "free"),
      toolEvents: events,
      foreignResults,
      hidesFailures: calls.some(({ hidesFailures }) => hidesFailures),
      usesTools: events.length > 0 || doubt !== undefined || calls.some(({ offersTools }) => offersTools),
      toolDoubt: count("running", "unreadable") > 0 ? "an answer could not be read" : doubt,
      providerFault: calls.at(-1)?.providerFault,
      miss: calls.find(({ miss }) => miss)?.miss,
    };
  }
}

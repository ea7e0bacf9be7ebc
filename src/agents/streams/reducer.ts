import type { ActionStatus, AgentEvent } from "../../model/events.ts";
import type { EvidenceCoverage, Usage } from "../../model/turn.ts";

/** Turns an agent's own frames into events. Only `add` is required of one that you write. */
export interface FrameReducer<Frame = unknown> {
  /** Takes one frame, and returns the events that it adds. */
  add(frame: Frame): AgentEvent[];
  /** The running total that the frames report. `driveFrameStream` works out each turn's share of it. */
  readonly usage?: Usage | undefined;
  /** Set where `usage` goes on counting across resumed streams: the id of the conversation that it covers. */
  readonly usageScope?: string | undefined;
  readonly failed?: boolean;
  /** Whether the closing frame has come. A stream that ends while this is `false` is a failed turn. */
  readonly finished?: boolean;
  /** Structured output. */
  readonly data?: unknown;
  readonly sessionId?: string | undefined;
  readonly threadId?: string | undefined;
  readonly evidenceCoverage?: EvidenceCoverage;
}

/** A reducer for the frames of an agent SDK. */
export interface SdkReducer extends FrameReducer {
  readonly usage: Usage | undefined;
  readonly failed: boolean;
  readonly finished: boolean;
  /** Says that a person refused this call, so that its result is `rejected` rather than `failed`. */
  markRejected(callId: string): void;
}

/** A reducer as its own code sees it. */
export type ReducerState<Reducer> = { -readonly [Key in keyof Reducer]: Reducer[Key] };

type ResultEvent = Extract<AgentEvent, { type: "action.result" }>;

export interface CallResults {
  result(callId: string, output: unknown, status: ActionStatus): ResultEvent;
  markRejected(callId: string): void;
}

/** Makes result events. SDKs report a refusal as a failure, and the news that it was one may come before or after. */
export function callResults(): CallResults {
  const refused = new Set<string>();
  const failures = new Map<string, ResultEvent>();
  return {
    result(callId, output, status) {
      const event: ResultEvent = { type: "action.result", callId, output, status };
      if (refused.delete(callId)) event.status = "rejected";
      else if (status === "failed") failures.set(callId, event);
      return event;
    },
    markRejected(callId) {
      const failure = failures.get(callId);
      if (failure) failure.status = "rejected";
      else refused.add(callId);
    },
  };
}

import type { Span } from "../../model/attempt.ts";

/** One turn of one attempt. */
export interface TurnKey {
  locator: number;
  turn: number;
}

export interface TurnRequest extends TurnKey {
  experimentId: string;
  evalId: string;
  agent: string;
  /** Each of its turns is a process of its own, which names its turn as it exports. */
  sandboxed: boolean;
  /** The agent has a `spanMapper`. */
  mapped: boolean;
}

/** What an executor asks of the supervisor's receiver. */
export interface TurnCalls {
  /** Answers when the turn may start. */
  openTurn(turn: TurnRequest): { origin: string; traceId: string; spanId: string };
  /** The turn is over, or gave up waiting. With `threw`, its send may never have got to the application. */
  closeTurn(turn: TurnKey & { threw: boolean }): null;
}

/** What the supervisor asks of an executor about spans. */
export interface SpanCalls {
  mapSpans(request: { experimentId: string; evalId: string; spans: Span[] }): Span[];
}

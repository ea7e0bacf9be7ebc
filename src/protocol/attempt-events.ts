// All that an attempt reports, as one stream. Executors, the gateway and the queue emit it. The journal, the budget, the
// terminal and reporters read it. Nothing between them looks inside an event.
import type { AttemptResult, Evidence, JudgeCall, TurnRecord } from "../model/attempt.ts";
import type { ModelCall } from "../model/model-call.ts";
import type { TurnChanges } from "../model/workspace.ts";

export type Payee = "agent" | "judge";

/** What one call cost. */
export interface Spend {
  type: "spend";
  payee: Payee;
  /** Null is a cost that is not known, and `model` is then the one that lacks a price. */
  usd: number | null;
  model?: string;
  /** The call failed or was cut off, and reported no usage. A budget counts it as the dearest so far. */
  failed?: true;
}

export type AttemptEvent =
  /** `startedAt` is in milliseconds since the epoch. An attempt that had to start again sends it again. */
  | { type: "started"; startedAt: number }
  /** A send has ended, with an answer or without. `index` is its place among the attempt's sends. */
  | { type: "turn"; index: number; turn: TurnRecord }
  | { type: "judge-answer"; index: number; call: JudgeCall }
  /** A request that went through the gateway has ended. */
  | { type: "model-call"; call: ModelCall }
  /** What one send did to the sandbox's workspace. */
  | { type: "changes"; changes: TurnChanges }
  | Spend
  | { type: "progress"; message: string }
  /** Its turns and judge answers came before, and are not repeated. */
  | { type: "finished"; result: AttemptResult; evidence: Partial<Omit<Evidence, "turns" | "judge">> };

// All that an attempt reports, as one stream. Executors, the gateway and the queue emit it. The journal, the budget, the
// terminal and reporters read it. Nothing between them looks inside an event.
import type {
  AssertionRecord,
  AttemptError,
  AttemptResult,
  Evidence,
  JudgeCall,
  Span,
  TurnRecord,
} from "../model/attempt.ts";
import type { Fault } from "../model/catalog.ts";
import type { FinalKind } from "../model/evidence.ts";
import type { ModelCall } from "../model/model-call.ts";
import type { WorkspaceEvent } from "../model/workspace.ts";

export type Payee = "agent" | "judge";

/** What one call cost. */
export interface Spend {
  type: "spend";
  payee: Payee;
  /** Null is a cost that is not known, and `model` is then the one that lacks a price. */
  usd: number | null;
  model?: string;
  /** The call was refused, failed or was cut off. If its cost is not known, a budget counts it as the dearest so far. */
  failed?: true;
}

/** Its turns and judge answers came before, and are not repeated. */
export interface Finished {
  type: "finished";
  result: AttemptResult;
  evidence: Pick<Evidence, "outcome"> & Partial<Pick<Evidence, FinalKind>>;
  /** An attempt that was free and instant has sent nothing before. These are its `turn` events, as a JSON list. */
  instantTurns?: string;
}

/** What an assertion had found: its score, or for one that the judge decides, what the judge was given. */
export type Found = Partial<Pick<AssertionRecord, "outcome" | "score" | "received">>;

export type AttemptEvent =
  /** `startedAt` is in milliseconds since the epoch. An attempt that is free and instant does without it. */
  | { type: "started"; startedAt: number }
  /** A send has ended, with an answer or without. `index` is its place among the attempt's sends. */
  | { type: "turn"; index: number; turn: TurnRecord }
  /** Its test has ended after this many `turns`, and asked the judge. If it is cut off now, it can be finished without the agent. */
  | ({ type: "judging"; turns: number; found: Found[] } & Pick<AttemptResult, "metrics" | "seen" | "files">)
  | { type: "judge-answer"; index: number; call: JudgeCall }
  /** A request that went through the gateway has ended. */
  | { type: "model-call"; call: ModelCall }
  | WorkspaceEvent
  | Spend
  | { type: "progress"; message: string }
  /** They may come after `finished`. */
  | { type: "spans"; spans: Span[] }
  /** The try that these events came from is over without a result, and another follows. */
  | { type: "restarted"; why: string; teardownLost?: boolean }
  /** It is over, and no executor could give its result. */
  | { type: "lost"; error: AttemptError; timedOutAfterMs?: number; teardownLost?: boolean }
  /** It finished as passed, and work that its test left running has since gone wrong. */
  | { type: "overturned"; fault: Fault }
  | Finished;

export type EventOf<Type extends AttemptEvent["type"]> = Extract<AttemptEvent, { type: Type }>;

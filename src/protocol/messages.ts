// What the supervisor and an executor say to each other: one JSON object a line, except for finished attempts.
import type { JudgeCall, TurnRecord } from "../model/attempt.ts";
import type { Catalog, Fault, Selection } from "../model/catalog.ts";
import type { Fingerprint } from "../model/fingerprint.ts";
import type { TurnChanges } from "../model/workspace.ts";
import type { AttemptEvent } from "./attempt-events.ts";
import type { BudgetCalls } from "./calls/budget.ts";
import type { ReporterCalls } from "./calls/reporters.ts";
import type { SandboxCalls } from "./calls/sandbox.ts";
import type { SpanCalls, TurnCalls } from "./calls/tracing.ts";

/** Given as the first argument, it makes the binary an executor. */
export const EXECUTOR_ARGUMENT = "--executor";

/** The executor writes here, so that nothing which project code prints can be taken for a message. */
export const MESSAGE_FD = 3;

/** The most that is shown of one line printed outside any attempt. */
export const MOST_PRINTED = 64 * 1024;

/** Opens the line of a finished attempt: `=locator`, its result and its `EvidenceText`, with tabs between. */
export const FINISHED = "=";

/** Attempts share a lane when several fit in this time, since a round trip for each would then slow them. */
export const LANE_MS = 250;

/** How long the end of a run waits for work that its tests left running. */
export const LINGER_MS = 500;

/** The flags that reach inside an attempt. */
export interface AttemptOptions {
  strict: boolean;
  keepSandbox: boolean;
  /** `replay` and `validate` call no agent. */
  mode: "run" | "replay" | "validate";
}

export interface LoadRequest {
  selection: Selection;
  options: AttemptOptions;
  /** Work out the experiments' side of each fingerprint, which asks agents for their versions and sandboxes for their images. */
  pair?: boolean;
  /** How long a file may take to load. */
  timeoutMs: number;
  /** Eval files that killed an executor as they loaded, and how. */
  fatal?: Record<string, Fault>;
  /** Import one file at a time and announce each, so that a death can be blamed on it. */
  careful?: boolean;
}

/** What an earlier attempt recorded, so that it is not paid for again. */
export interface Replay {
  locator: string;
  /** They answer the sends, whatever the mode, and no agent is called or set up. */
  turns: TurnRecord[];
  /** An answer is reused for a request with the same hash. Any other request goes to the judge. */
  judge: JudgeCall[];
  /** What each of those turns did to the sandbox. */
  changes?: TurnChanges[];
  agentTimedOut?: boolean;
  /** Only the judge was missing from that attempt, so this one finishes it and is a result like any other. */
  completes?: true;
}

/** One attempt to make. */
export interface Job {
  locator: number;
  experimentId: string;
  evalId: string;
  attempt: number;
  timeoutMs: number;
  fingerprint: Fingerprint;
  /** A budget binds, so each paid call needs an `admit` first. */
  budgeted?: true;
  /** Under `--replay` it is absent when nothing was recorded. */
  replay?: Replay;
  /** Under `--validate`: the solution that stands in for the agent. Absent for the try in which it does nothing. */
  solution?: string;
}

/** What the supervisor may ask of an executor. */
export interface ExecutorCalls extends ReporterCalls, SandboxCalls, SpanCalls {
  load(request: LoadRequest): Catalog;
  setUp(experimentId: string): null;
  tearDown(experimentId: string): null;
  /** Asked when a lane's deadline passes. An attempt that is out of time is aborted. Gives the time until the next check. */
  overdue(lane: number): number;
  /** Finishes background work, such as removing sandboxes, before the executor is let go. */
  drain(nothing: null): null;
  /** The last call, after which its input is closed. Answers once project code has nothing running, or after `LINGER_MS`. */
  linger(nothing: null): null;
}

/** What an executor may ask of the supervisor. */
export interface SupervisorCalls extends BudgetCalls, TurnCalls {}

export type CallMessage = { type: "call"; id: number; name: string; argument: unknown };
export type ReplyMessage = { type: "reply"; id: number; value?: unknown; fault?: Fault };

export type ToExecutor =
  | CallMessage
  | ReplyMessage
  /** Jobs to run one after another. A lane is named by its first job's locator. */
  | { type: "lane"; jobs: Job[] }
  /** Abort all work. */
  | { type: "cancel" };

export type FromExecutor =
  | CallMessage
  | ReplyMessage
  | { type: "attempt"; locator: number; event: AttemptEvent }
  | { type: "secret"; name: string; value: string }
  | { type: "loading"; file: string }
  | { type: "loaded" }
  /** Sent as each turn or judge call is paid for, so that a crash cannot hide it. Null is an unknown cost. */
  | { type: "spent"; locator: number; usd: number | null; model?: string }
  /** Jobs that were not started because their lane turned out slow, or were cancelled. */
  | { type: "returned"; locators: number[] }
  /** Its timeout may be the fault of another attempt that held the event loop. Its result follows. */
  | { type: "stalled"; locator: number }
  /** An attempt whose result said `passed` had left work running, and that has gone wrong. */
  | { type: "overturned"; locator: number; fault: Fault }
  | { type: "progress"; locator?: number; message: string }
  | { type: "warning"; message: string }
  /** What was printed outside any attempt. */
  | { type: "print"; text: string };

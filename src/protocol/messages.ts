// What the supervisor and an executor say to each other: one JSON object a line, except that an attempt's
// events travel sealed (sealed.ts).

import type { AssertionRecord, AttemptResult, JudgeCall, TurnRecord } from "../model/attempt.ts";
import type { Fault, Selection } from "../model/catalog.ts";
import type { Fingerprint } from "../model/fingerprint.ts";
import type { TurnChanges } from "../model/workspace.ts";
import type { Found } from "./attempt-events.ts";
import type { BudgetCalls } from "./calls/budget.ts";
import type { GatewayCalls } from "./calls/gateway.ts";
import type { JudgeCalls, RecordedJudgeCalls } from "./calls/judge.ts";
import type { PlaceCalls } from "./calls/places.ts";
import type { ReporterCalls } from "./calls/reporters.ts";
import type { SandboxCalls } from "./calls/sandbox.ts";
import type { SpanCalls, TurnCalls } from "./calls/tracing.ts";
import type { SentCatalog } from "./sent-catalog.ts";

/** Given as the first argument, it makes the binary an executor. */
export const EXECUTOR_ARGUMENT = "--executor";

/** The executor writes here, so that nothing which project code prints can be taken for a message. */
export const MESSAGE_FD = 3;

/** The most that is shown of one line printed outside any attempt. */
export const MOST_PRINTED = 64 * 1024;

/** The most characters in one message from an executor. */
export const MOST_IN_MESSAGE = 256 * 2 ** 20;

/** How often an executor that has work says that it is alive. */
export const BEAT_MS = 250;

/** Attempts share a lane when several fit in this time, since a round trip for each would then slow them. */
export const LANE_MS = 250;

/** How long the end of a run waits for work that its tests left running. */
export const LINGER_MS = 500;

/** The flags that reach inside an attempt. */
export interface AttemptOptions {
  strict: boolean;
  keepSandbox: boolean;
  /** Only recordings may answer the agent's model calls and the judge's. */
  offline?: boolean;
  /** `replay` and `validate` call no agent. */
  mode: "run" | "replay" | "validate";
}

export interface LoadRequest {
  selection: Selection;
  options: AttemptOptions;
  /** Work out the experiments' side of each fingerprint, which asks agents for their versions and sandboxes for their images. */
  pair?: boolean;
  /** Nothing will be run, so nothing is to be written. */
  dry?: boolean;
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
  /** What that attempt saw of the world outside its fingerprint. */
  seen?: Record<string, string>;
  /** Only the judge was missing from that attempt, so this one finishes it and is a result like any other. */
  completes?: true;
  /** With `completes`: what its assertions found. If they now find something else, the result is `replay-mismatch`. */
  assertions?: Found[];
  /** Without `completes`: its assertions that missed. */
  misses?: Pick<AssertionRecord, "name" | "received">[];
  /** With `completes`: what it measured, which must not differ either. */
  metrics?: AttemptResult["metrics"];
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
export interface ExecutorCalls extends JudgeCalls, ReporterCalls, SandboxCalls, SpanCalls {
  /** An executor that had to import several experiments gives only their ids, so that each can be loaded apart. */
  load(request: LoadRequest): SentCatalog | string[];
  setUp(experimentId: string): null;
  tearDown(experimentId: string): null;
  /** Aborts all work. */
  cancel(nothing: null): null;
  /** Finishes background work, such as removing sandboxes, before the executor is let go. */
  drain(nothing: null): null;
  /** The last call, after which its input is closed. Answers once project code has nothing running, or after `LINGER_MS`. */
  linger(nothing: null): null;
}

/** What an executor may ask of the supervisor. */
export interface SupervisorCalls extends BudgetCalls, GatewayCalls, PlaceCalls, RecordedJudgeCalls, TurnCalls {
  /** Answers once every event that was sent before it has been committed. */
  stored(nothing: null): null;
}

export type CallMessage = { type: "call"; id: string; name: string; argument: unknown };
export type ReplyMessage = { type: "reply"; id: string; value?: unknown; fault?: Fault };

export type ToExecutor =
  | CallMessage
  | ReplyMessage
  /** Jobs to run one after another. */
  | { type: "lane"; jobs: Job[] };

/** For the person who is watching, from outside any attempt. */
export type Notice =
  { type: "progress"; message: string } | { type: "warning"; message: string } | { type: "print"; text: string };

export function isNotice(message: { type: string }): message is Notice {
  return message.type === "progress" || message.type === "warning" || message.type === "print";
}

export type FromExecutor =
  | CallMessage
  | ReplyMessage
  | Notice
  | { type: "secret"; name: string; value: string }
  | { type: "loading"; file: string }
  /** `bytes` is its resident size. */
  | { type: "loaded"; bytes: number }
  /** `leftMs` is the most time that any of its attempts has left. It is `crowded` when they keep each other waiting. */
  | { type: "alive"; bytes: number; leftMs: number; crowded: boolean }
  /** Jobs that were not started because their lane turned out slow, or were cancelled. */
  | { type: "returned"; locators: number[] };

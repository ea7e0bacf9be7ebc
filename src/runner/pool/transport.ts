import type { RecordedAttempt } from "../../model/model-call.ts";
import type { Payee } from "../../protocol/attempt-events.ts";
import type { Ask } from "../../protocol/caller.ts";
import type { RecordedJudgeCalls } from "../../protocol/calls/judge.ts";
import type { Job, Notice } from "../../protocol/messages.ts";
import type { Sealed } from "../../protocol/sealed.ts";

/** Takes jobs to wherever they run: executors on this machine, or workers behind a queue. */
export interface Transport {
  /**
   * Starts the experiment's executor and runs its `setup`, and rejects if that fails. When memory has no room for it, a
   * `patient` caller waits for another experiment to end. For any other, its first job starts it.
   */
  prepare(experimentId: string, patient: boolean): Promise<void>;
  /** Runs jobs of one experiment, one after another. Each ends exactly once, as `finished`, `lost` or `returned`. */
  run(jobs: Job[]): void;
  /** Whether it can take another lane now. Without this, it always can. */
  hasRoom?(): boolean;
  /** Aborts all work. Teardowns still run. */
  cancel(): void;
  /** Runs the experiment's `teardown` wherever its setup was entered. It never rejects. */
  release(experimentId: string): Promise<void>;
  /** Waits for late spans and for sandboxes to go, unless `hurry` is aborted, and then lets go of everything. */
  close(hurry: AbortSignal): Promise<void>;
}

/** All that comes back from a transport. */
export type TransportEvent =
  | { type: "attempt"; locator: number; event: Sealed }
  /** It belongs to no attempt that is being recorded, as a model call that found no turn does. Its cost still counts. */
  | { type: "stray"; experimentId: string; event: Sealed }
  /** Jobs that were not started, or were cancelled. */
  | { type: "returned"; locators: number[] }
  | Notice
  /** Ends each batch of events, as the time to start more. */
  | { type: "caught-up" };

/** Whom a paid call is for. Without a locator, it found no attempt. */
export interface Spender {
  experimentId: string;
  locator?: number;
}

/** What only the invocation can answer, since it has the budget and the store. */
export interface InvocationCalls extends RecordedJudgeCalls {
  admit(request: Spender & { payee: Payee }): null;
  /** The model calls of the earlier attempts in this attempt's slot, newest first. */
  recordings(locator: number): RecordedAttempt[];
}

/** The invocation, as a transport sees it. */
export interface Upstream {
  emit(event: TransportEvent): void;
  ask: Ask<InvocationCalls>;
  /** Whether its calls need an `admit`. */
  isBudgeted(experimentId: string): boolean;
  /** Settles once all that was emitted has been committed. A queue's worker has no store, and so lacks it. */
  stored?(): Promise<void>;
}

import type { Fault } from "../../model/catalog.ts";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";
import type { Job } from "../../protocol/messages.ts";
import type { Notice } from "./executor-process.ts";

/** Takes jobs to wherever they run: executors on this machine, or workers behind a queue. */
export interface Transport {
  /** Runs the experiment's `setup`. It rejects if that fails. */
  prepare(experimentId: string): Promise<void>;
  /** Runs jobs of a prepared experiment, one after another. Each is later either `finished` or `returned`, exactly once. */
  run(jobs: Job[]): void;
  /** Whether it can take another lane now. Without this, it always can. */
  hasRoom?(): boolean;
  /** Aborts all work. Teardowns still run. */
  cancel(): void;
  /** Runs the experiment's `teardown`, if its setup was entered. It never rejects. */
  release(experimentId: string): Promise<void>;
  /** Waits for late spans and for sandboxes to go, unless `hurry` is aborted, and then lets go of everything. */
  close(hurry: AbortSignal): Promise<void>;
}

export interface TransportListener {
  /** `pieces` is the attempt's result and then its `EvidenceText`, each as masked JSON. */
  finished(job: Job, pieces: string[]): void;
  event(job: Job, event: AttemptEvent): void;
  returned(jobs: Job[]): void;
  /** An attempt that `finished` as passed has since gone wrong, in work that its test left running. */
  overturned(locator: number, fault: Fault): void;
  /** Null is a cost that is not known, and `model` is then the one that lacks a price. */
  spent(job: Job, usd: number | null, model?: string): void;
  /** That try was lost. Returns whether the job can be afforded again: if not, it is best `returned`. */
  restarted(job: Job): boolean;
  /** A masked JSON array of `Span`s. */
  spans(locator: number, json: string): void;
  notice(notice: Extract<Notice, { type: "progress" | "warning" | "print" }>): void;
  /** Called after each batch of the above, as the time to start more. */
  caughtUp(): void;
}

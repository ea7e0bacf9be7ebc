import { AsyncLocalStorage } from "node:async_hooks";

/** What code that runs on behalf of an attempt can know of it without being handed `t`. */
export interface AttemptScope {
  /** Absolute. */
  readonly evalFile: string;
  readonly signal: AbortSignal;
  /** Records a file or folder that the attempt depends on, so that a change to it stops the result from being carried. */
  usedFile(path: string, hash: string): void;
  print(stream: "stdout" | "stderr", text: string): void;
  /** Errors the attempt from outside its own flow of control. Returns false when there is nowhere to record it. */
  fault(error: unknown): boolean;
}

export const attemptScope = new AsyncLocalStorage<AttemptScope>();

import type { Job } from "../../protocol/messages.ts";
import type { ExecutorProcess } from "./executor-process.ts";
import { GRACE_MS } from "./load.ts";

export interface Lane {
  id: number;
  /** Those not yet finished or returned, in order. */
  jobs: Job[];
  startedAt: number;
  timer?: Timer;
}

/**
 * Holds a lane to its deadline. When that passes the executor is told, and aborts the attempt. One that does not even
 * answer is stuck in synchronous code, and `onStuck` is called.
 */
export function watchLane(executor: ExecutorProcess, lane: Lane, onStuck: () => void): void {
  async function check(): Promise<void> {
    lane.timer = setTimeout(confirm, GRACE_MS);
    const again = await executor.ask("overdue", lane.id).catch(() => undefined);
    clearTimeout(lane.timer);
    lane.timer = again === undefined || lane.jobs.length === 0 ? undefined : setTimeout(check, again);
  }
  // If it is this process that was held up, the answer is waiting to be read.
  function confirm(): void {
    lane.timer = setTimeout(onStuck, 100);
  }
  lane.timer = setTimeout(
    check,
    lane.jobs.reduce((least, { timeoutMs }) => Math.min(least, timeoutMs), Number.POSITIVE_INFINITY),
  );
}

/** Asks something that runs project code, and kills the executor if no answer comes in time. */
export async function within<T>(executor: ExecutorProcess, ms: number, answer: Promise<T>): Promise<T> {
  const timer = setTimeout(executor.kill, ms + GRACE_MS);
  try {
    return await answer;
  } finally {
    clearTimeout(timer);
  }
}

// An executor times its own attempts out, and says several times a second that it is alive. It can do neither while
// synchronous code holds it. One that stays silent for longer than an attempt may run is stuck.
import { withDeadline } from "../../platform/deadline.ts";
import { BEAT_MS } from "../../protocol/messages.ts";

/** How long an executor has to answer before it is taken to be stuck. */
export const GRACE_MS = 1500;

export class Watchdog {
  /** Counted in ticks, so that time for which this process was suspended is not held against the executor. */
  private silentMs = 0;
  private leftMs = Number.POSITIVE_INFINITY;
  private timer: Timer | undefined;

  /** `shortestTimeout` is that of the executor's jobs, and undefined when it has none. */
  constructor(
    private readonly shortestTimeout: () => number | undefined,
    private readonly onStuck: () => void,
  ) {}

  /** The executor has been given a lane. */
  expectWork(wasIdle: boolean): void {
    this.leftMs = Number.POSITIVE_INFINITY;
    if (wasIdle) this.silentMs = 0;
    this.timer ??= setInterval(() => this.check(), BEAT_MS);
  }

  /** `leftMs` is the most time that any of its attempts has left. */
  heard(leftMs: number): void {
    this.silentMs = 0;
    this.leftMs = leftMs;
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private check(): void {
    const timeoutMs = this.shortestTimeout();
    this.silentMs += BEAT_MS;
    if (timeoutMs === undefined) this.stop();
    else if (this.silentMs > Math.min(timeoutMs, this.leftMs) + GRACE_MS) this.onStuck();
  }
}

/** Waits for an answer that runs project code. If none comes in time it kills the executor, which rejects the call. */
export function killUnlessAnswered<T>({ kill }: { kill(): void }, ms: number, answer: Promise<T>): Promise<T> {
  return withDeadline(answer, ms + GRACE_MS, () => {
    kill();
    return answer;
  });
}

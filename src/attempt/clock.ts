import { type Holder, heldMs } from "../platform/event-loop.ts";

const round = (ms: number): number => Math.round(ms * 1000) / 1000;

/**
 * An attempt's time. Queueing, backing off and tearing down do not count toward its timeout, nor does time in which
 * another attempt may have held the process.
 */
export class Clock {
  /** Milliseconds since the epoch. */
  readonly startedAt: number = Date.now();
  private readonly origin = performance.now();
  private pauses = 0;
  private pausedAt = 0;
  private pausedMs = 0;

  constructor(private readonly holder: Holder) {}

  /** Milliseconds since the attempt started. */
  now(): number {
    return round(performance.now() - this.origin);
  }

  since(startMs: number): number {
    return round(this.now() - startMs);
  }

  /** The time that counts toward the timeout. */
  used(): number {
    return (this.pauses > 0 ? this.pausedAt : this.unheld()) - this.pausedMs;
  }

  /** Stops the count until `work` settles. */
  async paused<T>(work: Promise<T>): Promise<T> {
    if (this.pauses++ === 0) this.pausedAt = this.unheld();
    try {
      return await work;
    } finally {
      if (--this.pauses === 0) this.pausedMs += this.unheld() - this.pausedAt;
    }
  }

  /** Times one send. It leaves out what other attempts surely held, and `doubtMs` is what they may have held besides. */
  stopwatch(startMs: number): () => { durationMs: number; doubtMs: number } {
    const before = heldMs(this.holder);
    return () => {
      const { byOthers, byUnknown } = heldMs(this.holder);
      return {
        durationMs: Math.max(0, this.since(startMs + byOthers - before.byOthers)),
        doubtMs: round(byUnknown - before.byUnknown),
      };
    };
  }

  private unheld(): number {
    const { byOthers, byUnknown } = heldMs(this.holder);
    return this.now() - byOthers - byUnknown;
  }
}

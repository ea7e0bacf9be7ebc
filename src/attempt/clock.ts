const round = (ms: number): number => Math.round(ms * 1000) / 1000;

/** An attempt's time. Queueing, backing off and tearing down do not count toward its timeout. */
export class Clock {
  /** Milliseconds since the epoch. */
  readonly startedAt: number = Date.now();
  private readonly origin = performance.now();
  private pauses = 0;
  private pausedAt = 0;
  private pausedMs = 0;

  /** Milliseconds since the attempt started. */
  now(): number {
    return round(performance.now() - this.origin);
  }

  since(startMs: number): number {
    return round(this.now() - startMs);
  }

  /** The time that counts toward the timeout. */
  used(): number {
    return (this.pauses > 0 ? this.pausedAt : this.now()) - this.pausedMs;
  }

  /** Stops the count until `work` settles. */
  async paused<T>(work: Promise<T>): Promise<T> {
    if (this.pauses++ === 0) this.pausedAt = this.now();
    try {
      return await work;
    } finally {
      if (--this.pauses === 0) this.pausedMs += this.now() - this.pausedAt;
    }
  }
}

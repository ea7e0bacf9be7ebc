import type { Job } from "../../protocol/messages.ts";

export type JobKind = "plain" | "sandboxed";

/** One experiment's jobs that have yet to start, in order. */
export class Backlog {
  /** The next to start is last. */
  private waiting: Record<JobKind, Job[]> = { plain: [], sandboxed: [] };
  /** Under `earlyExit`, each eval's later attempts. */
  private readonly heldBack = new Map<string, Job[]>();
  closed = false;

  /** With `firstsFirst`, every first attempt comes before any second one. */
  constructor(
    jobs: Job[],
    private readonly sandboxed: ReadonlySet<Job>,
    earlyExit: boolean,
    private readonly firstsFirst: boolean,
  ) {
    for (const job of jobs) {
      const later = this.heldBack.get(job.evalId);
      (later ?? this.listOf(job)).push(job);
      if (!later && earlyExit) this.heldBack.set(job.evalId, []);
    }
    for (const list of Object.values(this.waiting)) list.reverse();
  }

  count(kind: JobKind): number {
    return this.waiting[kind].length;
  }

  get isEmpty(): boolean {
    return this.count("plain") + this.count("sandboxed") === 0;
  }

  take(kind: JobKind, count: number): Job[] {
    return this.waiting[kind].splice(-count).reverse();
  }

  putBack(job: Job): void {
    if (!this.closed) this.listOf(job)[job.attempt > 0 && this.firstsFirst ? "unshift" : "push"](job);
  }

  /** Lets the eval's next attempt start, if one was held back. */
  tryAgain(evalId: string): void {
    const following = this.heldBack.get(evalId)?.shift();
    if (following) this.putBack(following);
  }

  /** Drops what is left, and whatever comes back. */
  close(): void {
    this.closed = true;
    this.waiting = { plain: [], sandboxed: [] };
  }

  private listOf(job: Job): Job[] {
    return this.waiting[this.sandboxed.has(job) ? "sandboxed" : "plain"];
  }
}

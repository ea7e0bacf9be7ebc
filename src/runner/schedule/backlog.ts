import type { Job } from "../../protocol/messages.ts";

export type JobKind = "plain" | "sandboxed";

/**
 * With `any`, a plain job may overtake a sandboxed one that waits for a place. `firsts-first` also keeps every first
 * attempt before any second one. With `given`, no job overtakes another.
 */
export type Order = "any" | "firsts-first" | "given";

/** One experiment's jobs that have yet to start, in order. */
export class Backlog {
  closed = false;
  /** The next to start is last. In a given order both kinds share one list. */
  private readonly waiting: Record<JobKind, Job[]>;
  /** Under `earlyExit`, each eval's later attempts. */
  private readonly heldBack = new Map<string, Job[]>();

  constructor(
    jobs: Job[],
    private readonly sandboxed: ReadonlySet<Job>,
    earlyExit: boolean,
    private readonly order: Order,
  ) {
    const plain: Job[] = [];
    this.waiting = { plain, sandboxed: order === "given" ? plain : [] };
    for (const job of jobs) {
      const later = earlyExit ? this.heldBack.get(job.evalId) : undefined;
      (later ?? this.waiting[this.kindOf(job)]).push(job);
      if (!later && earlyExit) this.heldBack.set(job.evalId, []);
    }
    for (const list of new Set(Object.values(this.waiting))) list.reverse();
  }

  /** It is 0 while a job of the other kind has to go first. */
  count(kind: JobKind): number {
    const { length } = this.waiting[kind];
    return length > 0 && this.kindOf(this.peek(kind)) === kind ? length : 0;
  }

  get isEmpty(): boolean {
    return this.waiting.plain.length + this.waiting.sandboxed.length === 0;
  }

  peek(kind: JobKind): Job {
    return this.waiting[kind].at(-1) as Job;
  }

  /** Takes the next job, and every `step`th after it. Dealt like cards to that many lanes, jobs end about in their order. */
  take(kind: JobKind, count: number, step: number): Job[] {
    const waiting = this.waiting[kind];
    const jobs: Job[] = [];
    for (let index = waiting.length - 1; index >= 0 && jobs.length < count; index -= step)
      jobs.push(waiting[index] as Job);
    // Those in between close the gaps.
    let kept = waiting.length - 1 - (jobs.length - 1) * step;
    for (let taken = kept; taken < waiting.length - 1; taken += step)
      for (let index = taken + 1; index < taken + step; index++) waiting[kept++] = waiting[index] as Job;
    waiting.length -= jobs.length;
    return jobs;
  }

  putBack(job: Job): void {
    const last = job.attempt > 0 && this.order === "firsts-first";
    if (!this.closed) this.waiting[this.kindOf(job)][last ? "unshift" : "push"](job);
  }

  /** Lets the eval's next attempt start, if one was held back. */
  tryAgain(evalId: string): void {
    const following = this.heldBack.get(evalId)?.shift();
    if (following) this.putBack(following);
  }

  /** Drops what is left, and whatever comes back. */
  close(): void {
    this.closed = true;
    for (const list of Object.values(this.waiting)) list.length = 0;
  }

  private kindOf(job: Job): JobKind {
    return this.sandboxed.has(job) ? "sandboxed" : "plain";
  }
}

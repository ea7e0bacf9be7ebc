import type { Finished } from "../../protocol/attempt-events.ts";
import type { Job } from "../../protocol/messages.ts";

/** How long an outage is given to pass, from the last attempt that met it. */
const OUTAGE_MS = 2000;

/** Keeps the results of jobs that met an outage. Each stands unless its job gets to start again. */
export class Outages {
  private readonly results = new Map<Job, Finished>();
  private readonly timers = new Map<string, Timer>();
  private lastAt = 0;

  keep(job: Job, finished: Finished): void {
    this.results.set(job, finished);
    this.lastAt = Date.now();
  }

  /** The result of a job that is about to start again, if it met an outage. */
  take(job: Job): Finished | undefined {
    const finished = this.results.get(job);
    if (finished) this.results.delete(job);
    return finished;
  }

  /** Calls `retry` once the outage has had time to pass. Returns false if the experiment is waiting already. */
  whenPassed(experimentId: string, retry: () => void): boolean {
    if (this.timers.has(experimentId)) return false;
    const passed = (): void => {
      this.timers.delete(experimentId);
      retry();
    };
    this.timers.set(experimentId, setTimeout(passed, Math.max(0, this.lastAt + OUTAGE_MS - Date.now())));
    return true;
  }

  /** The results that stand, since the experiment has ended without trying them again. */
  giveUp(experimentId: string): [Job, Finished][] {
    clearTimeout(this.timers.get(experimentId));
    const standing = [...this.results].filter(([job]) => job.experimentId === experimentId);
    for (const [job] of standing) this.results.delete(job);
    return standing;
  }
}

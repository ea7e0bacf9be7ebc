import type { AttemptResult, Diagnostic, Evidence } from "../../model/attempt.ts";
import { addCosts } from "../../model/usage.ts";
import type { Job } from "../../protocol/messages.ts";
import { formatCost } from "../../text/format.ts";

const TEARDOWN_LOST: Diagnostic = {
  code: "teardown-lost",
  level: "warning",
  message: "Its process ended before its teardown could run.",
};

/** What the tries that were lost leave on the attempt that is recorded in their place. A null cost is not known. */
export class Losses {
  /** What the current try of each job has spent. */
  private readonly spending = new Map<Job, number | null>();
  private readonly lost = new Map<Job, { diagnostics: Diagnostic[]; usd: number | null }>();

  has(job: Job): boolean {
    return this.lost.has(job);
  }

  spent(job: Job, usd: number | null): void {
    this.spending.set(job, addCosts(this.spending.get(job), usd));
  }

  /** Writes off the job's current try. `restart` says why it starts again, if it does. */
  lose(job: Job, { restart, teardown }: { restart?: string; teardown?: boolean }): void {
    const usd = addCosts(0, this.spending.get(job));
    const { diagnostics = [], usd: before = 0 } = this.lost.get(job) ?? {};
    if (restart) {
      const spend = usd === 0 ? "" : ` What it had spent (${formatCost(usd)}) is counted.`;
      diagnostics.push({ code: "restarted", level: "warning", message: `It had to start again: ${restart}.${spend}` });
    }
    if (teardown) diagnostics.push(TEARDOWN_LOST);
    this.lost.set(job, { diagnostics, usd: addCosts(before, usd) });
    this.spending.delete(job);
  }

  forget(job: Job): void {
    this.spending.delete(job);
    this.lost.delete(job);
  }

  /** Forgets the job, and gives the pieces of its result with its losses added. */
  settle(job: Job, pieces: string[]): string[] {
    const lost = this.lost.get(job);
    this.forget(job);
    if (!lost) return pieces;
    const [resultJson = "", outcomeJson = "", ...rest] = pieces;
    const result: AttemptResult = JSON.parse(resultJson);
    const outcome: Evidence["outcome"] = JSON.parse(outcomeJson);
    outcome.diagnostics = [...lost.diagnostics, ...(outcome.diagnostics ?? [])];
    result.costUSD = lost.usd === null || result.costUSD === undefined ? undefined : result.costUSD + lost.usd;
    return [JSON.stringify(result), JSON.stringify(outcome), ...rest];
  }
}

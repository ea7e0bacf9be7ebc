// Follows each job's current try, so that one which is lost leaves a true record. The journal keeps its turns and its spend.
import type { Diagnostic } from "../../model/attempt.ts";
import { addCosts } from "../../model/usage.ts";
import type { EventOf, Finished, Payee, Spend } from "../../protocol/attempt-events.ts";
import { formatCost } from "../../text/format.ts";
import { erroredWith } from "./synthetic-results.ts";

const TEARDOWN_LOST: Diagnostic = {
  code: "teardown-lost",
  level: "warning",
  message: "Its process ended before its teardown could run.",
};

interface Try {
  startedAt?: number;
  /** A null cost is not known, and `known` then has the part that is. */
  usd: Partial<Record<Payee, number | null>>;
  known: Partial<Record<Payee, number>>;
}

export class LostTries {
  private readonly current = new Map<number, Try>();
  /** What the earlier tries leave on the attempt that is recorded in their place. */
  private readonly notes = new Map<number, Diagnostic[]>();

  started(locator: number, startedAt: number): void {
    this.tryOf(locator).startedAt = startedAt;
  }

  spent(locator: number, { payee, usd }: Spend): void {
    const current = this.tryOf(locator);
    current.usd[payee] = addCosts(current.usd[payee], usd);
    current.known[payee] = (current.known[payee] ?? 0) + (usd ?? 0);
  }

  restarted(locator: number, { why, teardownLost }: EventOf<"restarted">): void {
    const { agent = 0, judge = 0 } = this.tryOf(locator).known;
    const usd = agent + judge;
    const spend = usd === 0 ? "" : ` What it had spent (${formatCost(usd)}) is counted.`;
    const notes = this.notes.getOrInsert(locator, []);
    notes.push({ code: "restarted", level: "warning", message: `It had to start again: ${why}.${spend}` });
    if (teardownLost) notes.push(TEARDOWN_LOST);
    this.current.delete(locator);
  }

  returned(locator: number): void {
    this.current.delete(locator);
  }

  /** The result of a try, which for one that was lost is made from what its events had told. */
  finish(locator: number, ending: EventOf<"finished" | "lost">): Finished {
    return ending.type === "finished" ? ending : this.resultFor(locator, ending);
  }

  /** Forgets the job, and adds what it lost on the way to the result that stands. */
  close(locator: number, finished: Finished): void {
    const notes = this.notes.get(locator);
    this.current.delete(locator);
    if (!notes) return;
    const { outcome } = finished.evidence;
    outcome.diagnostics = [...notes, ...(outcome.diagnostics ?? [])];
    this.notes.delete(locator);
  }

  private resultFor(locator: number, { error, timedOutAfterMs, teardownLost }: EventOf<"lost">): Finished {
    const { startedAt, usd, known } = this.tryOf(locator);
    const { agent = 0, judge } = usd;
    const knownUSD = {
      agent: agent === null ? known.agent : undefined,
      judge: judge === null ? known.judge : undefined,
    };
    if (teardownLost) this.notes.getOrInsert(locator, []).push(TEARDOWN_LOST);
    return erroredWith(error, {
      startedAt,
      timedOutAfterMs,
      costUSD: agent ?? undefined,
      judgeCostUSD: judge,
      knownUSD: agent === null || judge === null ? knownUSD : undefined,
    });
  }

  private tryOf(locator: number): Try {
    return this.current.getOrInsertComputed(locator, () => ({ usd: {}, known: {} }));
  }
}

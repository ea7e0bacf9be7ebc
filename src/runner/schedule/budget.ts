import type { AttemptResult } from "../../model/attempt.ts";

/** `wait` until something in flight ends. The others are final for the experiment, or for the whole invocation. */
export type Admission = "start" | "wait" | "wait-for-all" | "exhausted" | "all-exhausted";

interface Account {
  limit: number | undefined;
  spent: number;
  /** Its dearest attempt so far. */
  estimate: number | undefined;
  /** How many attempts have errored with an unknown cost, while no cost was known. */
  blind: number;
  /** What each attempt in flight has spent so far, by locator. */
  inFlight: Map<number, number>;
}

/** Sums of decimal prices are off in their last bits. */
const SLACK = 1e-9;
/** An error may hide a cost that others will report. It is one more than it takes to abort for a cause outside the evals. */
const MOST_BLIND = 6;

/** Decides whether one more attempt can be afforded. An attempt in flight holds back what it is still expected to cost. */
export class Budget {
  private readonly accounts = new Map<string, Account>();

  constructor(
    private readonly limit: number | undefined,
    limits: Iterable<[experimentId: string, limit: number | undefined]>,
  ) {
    for (const [id, limit] of limits)
      this.accounts.set(id, { limit, spent: 0, estimate: undefined, blind: 0, inFlight: new Map() });
  }

  binds(experimentId: string): boolean {
    return this.limit !== undefined || this.account(experimentId).limit !== undefined;
  }

  admit(experimentId: string): Admission {
    const own = this.account(experimentId);
    if (own.limit !== undefined) {
      const answer = fits([own], own, own.limit);
      if (answer !== "start") return answer;
    }
    if (this.limit === undefined) return "start";
    const answer = fits([...this.accounts.values()], own, this.limit);
    return answer === "start" ? answer : answer === "wait" ? "wait-for-all" : "all-exhausted";
  }

  start(experimentId: string, locator: number): void {
    this.account(experimentId).inFlight.set(locator, 0);
  }

  spend(experimentId: string, locator: number, usd: number): void {
    const account = this.account(experimentId);
    account.spent += usd;
    const soFar = account.inFlight.get(locator);
    if (soFar !== undefined) account.inFlight.set(locator, soFar + usd);
  }

  /** Returns false when the attempt shows that costs cannot be known. Without a result, it was given back unfinished. */
  end(experimentId: string, locator: number, result?: AttemptResult): boolean {
    const account = this.account(experimentId);
    const paid = account.inFlight.get(locator) ?? 0;
    account.inFlight.delete(locator);
    if (!result) return true;
    if (result.costUSD !== undefined || result.replayOf) {
      // One that ended before it reached its agent or its judge says nothing of what the others cost.
      if (paid > 0 || result.usage) account.estimate = Math.max(account.estimate ?? 0, paid);
      return true;
    }
    // A turn that broke off often reports no usage, and is taken to have cost as much as the dearest.
    if (result.verdict === "passed" || (result.verdict === "failed" && account.estimate === undefined)) return false;
    if (result.agentTimedOut || result.verdict === "failed")
      account.spent += Math.max(0, (account.estimate ?? 0) - paid);
    return account.estimate !== undefined || result.verdict !== "errored" || ++account.blind < MOST_BLIND;
  }

  spent(experimentId?: string): number {
    return experimentId
      ? this.account(experimentId).spent
      : [...this.accounts.values()].reduce((sum, { spent }) => sum + spent, 0);
  }

  private account(experimentId: string): Account {
    return this.accounts.get(experimentId) as Account;
  }
}

function fits(accounts: Account[], next: Account, limit: number): "start" | "wait" | "exhausted" {
  // An experiment that has no cost of its own yet is guessed to be as dear as any other.
  const guess = Math.max(0, ...accounts.map(({ estimate }) => estimate ?? 0));
  let committed = 0;
  let busy = false;
  for (const { spent, estimate, inFlight } of accounts) {
    if (inFlight.size > 0 && estimate === undefined) return "wait";
    busy ||= inFlight.size > 0;
    committed += spent;
    for (const paid of inFlight.values()) committed += Math.max(0, (estimate ?? 0) - paid);
  }
  const cost = next.estimate ?? guess;
  const room = limit - committed;
  if (cost <= room + SLACK && (room > SLACK || next.estimate === 0)) return "start";
  return busy ? "wait" : "exhausted";
}

// Decides which attempts may start and which paid calls may be made. It does no I/O and reads no clock.
import type { Payee, Spend } from "../../protocol/attempt-events.ts";
import type { Spender } from "../pool/transport.ts";
import { SlowStart } from "./slow-start.ts";

/** `wait` until something in flight ends. The others are final for the experiment, or for the whole invocation. */
export type Admission = "start" | "wait" | "wait-for-all" | "exhausted" | "all-exhausted";

/** `over` is the answer to a call whose attempt ended while it waited. */
export type CallAnswer = "start" | "exhausted" | "all-exhausted" | "over";

interface Account {
  limit: number | undefined;
  spent: number;
  dearestAttempt: number | undefined;
  attempts: SlowStart;
  calls: Record<Payee, { dearest?: number; window: SlowStart }>;
  /** How many calls have failed with no usage while no cost was known. */
  blind: number;
  /** Holds the calls that found no attempt. */
  strays: Tab;
}

/** What one attempt in flight has paid, and what is held back for its calls. */
interface Tab {
  account: Account;
  paid: number;
  /** Counts up with each attempt's first call. Earlier attempts are funded first. */
  rank: number | undefined;
  dearest: Partial<Record<Payee, number>>;
  calls: { payee: Payee; reserved: number; end(costIsKnown: boolean): void }[];
  end?(costIsKnown: boolean): void;
}

interface Request {
  tab: Tab;
  payee: Payee;
  answer(answer: CallAnswer): void;
}

/** Sums of decimal prices are off in their last bits. */
const SLACK = 1e-9;
/** An error may hide a cost that others will report. It is one more than it takes to abort for a cause outside the evals. */
const MOST_BLIND = 6;

const sum = <T>(items: Iterable<T>, of: (item: T) => number): number =>
  Iterator.from(items).reduce((total, item) => total + of(item), 0);

const reservedBy = ({ calls }: Tab): number => sum(calls, ({ reserved }) => reserved);

/** What the attempt is still expected to cost. One that has outgrown the dearest may have far to go, so twice what it has paid is kept for it. */
function dueFrom(tab: Tab): number {
  const { account, paid } = tab;
  if (tab === account.strays) return reservedBy(tab);
  const left = (account.dearestAttempt ?? 0) - paid;
  return Math.max(reservedBy(tab), left < -SLACK ? 2 * paid : left);
}

export class Budget {
  private readonly accounts = new Map<string, Account>();
  private readonly tabs = new Map<number, Tab>();
  private waiting: Request[] = [];
  private ranked = 0;

  constructor(
    private readonly limit: number | undefined,
    limits: Iterable<[experimentId: string, limit: number | undefined]>,
  ) {
    for (const [id, limit] of limits) {
      const calls = { agent: { window: new SlowStart() }, judge: { window: new SlowStart() } };
      const account = { limit, spent: 0, attempts: new SlowStart(), calls, blind: 0 } as Account;
      account.strays = { account, paid: 0, rank: -1, dearest: {}, calls: [] };
      this.accounts.set(id, account);
    }
  }

  binds(experimentId: string): boolean {
    return this.limit !== undefined || this.account(experimentId).limit !== undefined;
  }

  /** Whether one more attempt can be afforded, beside what those in flight are still expected to cost. */
  admit(experimentId: string): Admission {
    const own = this.account(experimentId);
    for (const { accounts, limit, shared } of this.potsOf(own)) {
      const tabs = this.tabsIn(accounts);
      const inFlight = tabs.filter((tab) => tab !== tab.account.strays || tab.calls.length > 0);
      // An experiment that has no cost of its own yet is guessed to be as dear as any other.
      const cost = own.dearestAttempt ?? Math.max(0, ...accounts.map(({ dearestAttempt }) => dearestAttempt ?? 0));
      const room = limit - sum(accounts, ({ spent }) => spent) - sum(tabs, dueFrom);
      const unsure =
        !own.attempts.hasRoom ||
        inFlight.some(({ account }) => account.dearestAttempt === undefined) ||
        this.waiting.some(({ tab }) => accounts.includes(tab.account));
      if (!unsure && fits(cost, room, own.dearestAttempt)) continue;
      if (inFlight.length > 0) return shared ? "wait-for-all" : "wait";
      return shared ? "all-exhausted" : "exhausted";
    }
    return "start";
  }

  start(experimentId: string, locator: number): void {
    const account = this.account(experimentId);
    const tab = { account, paid: 0, rank: undefined, dearest: {}, calls: [], end: account.attempts.start() };
    this.tabs.set(locator, tab);
  }

  /** Asks leave for one call. The answer may come at once, or from a later `spend` or `end`. */
  request(who: Spender, payee: Payee, answer: Request["answer"]): void {
    this.waiting.push({ tab: this.tabOf(who), payee, answer });
    this.answerWaiting();
  }

  /** Returns false when it shows that costs cannot be known. */
  spend(who: Spender, spend: Omit<Spend, "type">): boolean {
    const known = this.charge(this.tabOf(who), spend);
    if (known) this.answerWaiting();
    return known;
  }

  /** `whole` is false for a try that was lost or given back, which says nothing of what one attempt costs. */
  end(locator: number, whole: boolean): void {
    const tab = this.tabs.get(locator);
    if (!tab) return;
    this.tabs.delete(locator);
    for (const { payee } of [...tab.calls]) this.charge(tab, { payee, usd: null, failed: true });
    // One that ended before it reached its agent or its judge says nothing of what the others cost.
    const priced = whole && Object.keys(tab.dearest).length > 0;
    if (priced) tab.account.dearestAttempt = Math.max(tab.account.dearestAttempt ?? 0, tab.paid);
    tab.end?.(priced);
    this.refuse((request) => request.tab === tab);
    this.answerWaiting();
  }

  /** Turns away the calls that wait, in one experiment or in all. */
  refuseWaiting(experimentId: string | undefined): void {
    this.refuse(({ tab }) => experimentId === undefined || tab.account === this.account(experimentId));
  }

  spent(experimentId?: string): number {
    return experimentId ? this.account(experimentId).spent : sum(this.accounts.values(), ({ spent }) => spent);
  }

  /** Whether calls that were in flight took the experiment, or the invocation, past its limit. */
  isPassed(experimentId?: string): boolean {
    const limit = experimentId ? this.account(experimentId).limit : this.limit;
    return limit !== undefined && this.spent(experimentId) > limit + SLACK;
  }

  private charge(tab: Tab, { payee, usd, failed }: Omit<Spend, "type">): boolean {
    const { account } = tab;
    const kind = account.calls[payee];
    const index = tab.calls.findIndex((call) => call.payee === payee);
    if (index >= 0) tab.calls.splice(index, 1)[0]?.end(usd !== null && !failed);
    const cost = usd ?? kind.dearest ?? 0;
    account.spent += cost;
    tab.paid += cost;
    if (usd === null) return failed === true && (kind.dearest !== undefined || ++account.blind < MOST_BLIND);
    // A refusal that was free says nothing of what an answer costs.
    if (failed && usd === 0) return true;
    kind.dearest = Math.max(kind.dearest ?? 0, usd);
    tab.dearest[payee] = Math.max(tab.dearest[payee] ?? 0, usd);
    return true;
  }

  private answerWaiting(): void {
    const rankOf = ({ tab }: Request): number => tab.rank ?? Number.MAX_SAFE_INTEGER;
    const answered: [Request, CallAnswer][] = [];
    this.waiting = this.waiting
      .sort((a, b) => rankOf(a) - rankOf(b))
      .filter((request) => {
        const answer = this.decide(request);
        if (answer === "start") this.reserve(request);
        if (answer !== "wait") answered.push([request, answer]);
        return answer === "wait";
      });
    for (const [request, answer] of answered) request.answer(answer);
  }

  private decide(request: Request): CallAnswer | "wait" {
    const { tab, payee } = request;
    const { account, rank = Number.POSITIVE_INFINITY } = tab;
    const { dearest, window } = account.calls[payee];
    if (!window.hasRoom) return "wait";
    // An attempt that could not be seen through had better not begin.
    const cost = Math.max(expectedOf(request), tab.rank === undefined ? dueFrom(tab) : 0);
    for (const { accounts, limit, shared } of this.potsOf(account)) {
      const tabs = this.tabsIn(accounts);
      const left = limit - sum(accounts, ({ spent }) => spent);
      const held = sum(tabs, (other) => (other.rank !== undefined && other.rank < rank ? dueFrom : reservedBy)(other));
      if (fits(cost, left - held, dearest)) continue;
      if (held > 0 && fits(cost, left, dearest)) return "wait";
      return shared ? "all-exhausted" : "exhausted";
    }
    return "start";
  }

  private reserve(request: Request): void {
    const { tab, payee } = request;
    tab.rank ??= this.ranked++;
    tab.calls.push({ payee, reserved: expectedOf(request), end: tab.account.calls[payee].window.start() });
  }

  private refuse(isOver: (request: Request) => boolean): void {
    const over = this.waiting.filter(isOver);
    this.waiting = this.waiting.filter((request) => !isOver(request));
    for (const { answer } of over) answer("over");
  }

  /** The limits that bind an experiment, each with the accounts that draw on it. */
  private potsOf(own: Account): { accounts: Account[]; limit: number; shared: boolean }[] {
    return [
      ...(own.limit === undefined ? [] : [{ accounts: [own], limit: own.limit, shared: false }]),
      ...(this.limit === undefined ? [] : [{ accounts: [...this.accounts.values()], limit: this.limit, shared: true }]),
    ];
  }

  private tabsIn(accounts: Account[]): Tab[] {
    const attempts = [...this.tabs.values()].filter(({ account }) => accounts.includes(account));
    return [...attempts, ...accounts.map(({ strays }) => strays)];
  }

  private tabOf({ experimentId, locator }: Spender): Tab {
    return this.tabs.get(locator ?? -1) ?? this.account(experimentId).strays;
  }

  private account(experimentId: string): Account {
    return this.accounts.get(experimentId) as Account;
  }
}

/** An attempt's own calls say more of its next one than those of other evals do. */
function expectedOf({ tab, payee }: Request): number {
  return tab.dearest[payee] || (tab.account.calls[payee].dearest ?? 0);
}

/** With nothing left, only what is known to be free fits. */
function fits(cost: number, room: number, dearest: number | undefined): boolean {
  return cost <= room + SLACK && (room > SLACK || dearest === 0);
}

// Who holds each token, and which turn a call belongs to. Where that is in doubt the call is a stray: never the wrong turn.
import type { Fault } from "../model/catalog.ts";
import type { Grant, OpenTurn, Route } from "../protocol/calls/gateway.ts";
import { turnQueue } from "../tracing/turn-queue.ts";
import { BudgetWaits } from "./budget-waits.ts";
import type { CallLog } from "./call-log.ts";

/** The holder of one token: an experiment, an attempt or a turn. */
export interface TokenHolder {
  experimentId: string;
  route: Route;
  attempt?: LiveAttempt;
  /** Set for a turn's own token. */
  turn?: ModelTurn;
  /** The turns of running attempts whose calls may come with this token. */
  turns: Set<ModelTurn>;
  /** Its calls have been seen to name their turn. */
  propagates?: boolean;
}

export interface LiveAttempt {
  locator: number;
  log: CallLog;
  tokens: string[];
  ended?: boolean;
  turns: Set<ModelTurn>;
}

export interface ModelTurn extends OpenTurn {
  attempt: LiveAttempt;
  shared: TokenHolder[];
  state: "waiting" | "open" | "closed";
  /** A call that may be its own could not be placed, or came after it had closed. */
  strays: boolean;
  /** The first call that the gateway refused. It resolves with null when the turn closes without one. */
  refused: PromiseWithResolvers<Fault | null>;
  waits: BudgetWaits;
}

/** Whose a call is, as far as can be told. */
export type CallOwner = Pick<TokenHolder, "experimentId" | "route" | "attempt" | "turn">;

export class TokenRegistry {
  readonly #holders = new Map<string, TokenHolder>();
  readonly #attempts = new Map<number, LiveAttempt>();
  readonly #byTraceId = new Map<string | undefined, ModelTurn>();
  readonly #queue = turnQueue<ModelTurn>((a, b) =>
    a.shared.some((holder) => !holder.propagates && b.shared.includes(holder)),
  );

  constructor(private readonly newLog: (locator: number) => CallLog) {}

  /** Experiments that name one fixed token share its holder, since they share the server. */
  issue(experimentId: string, route: Route, locator?: number, token = newToken()): Grant["token"] {
    const attempt = locator === undefined ? undefined : this.#attempt(locator);
    attempt?.tokens.push(token);
    this.#holders.getOrInsertComputed(token, () => ({ experimentId, route, attempt, turns: new Set() }));
    return token;
  }

  holderOf(tokens: string[]): TokenHolder | undefined {
    return tokens.map((token) => this.#holders.get(token)).find(Boolean);
  }

  /** Gives the turn's own token, once no other turn is open whose calls could be mistaken for its own. */
  open(request: OpenTurn): Promise<string> {
    const { experimentId, route, locator } = request;
    const attempt = this.#attempt(locator);
    const shared = request.sharedTokens.flatMap((token) => this.#holders.get(token) ?? []);
    const turn: ModelTurn = {
      ...request,
      attempt,
      shared,
      state: "waiting",
      strays: false,
      refused: Promise.withResolvers(),
      waits: new BudgetWaits(),
    };
    const token = this.issue(experimentId, route, locator);
    // A program that is started in one turn may go on to serve the attempt's later ones.
    this.#holders.set(token, { experimentId, route, attempt, turn, turns: attempt.turns });
    attempt.turns.add(turn);
    return new Promise((resolve) => {
      const start = (): void => {
        turn.state = "open";
        this.#byTraceId.set(turn.traceId, turn);
        for (const holder of shared) Object.assign(holder, { experimentId, route }).turns.add(turn);
        resolve(token);
      };
      if (shared.length > 0) this.#queue.enter(turn, start);
      else start();
    });
  }

  turnsOf(locator: number): ModelTurn[] {
    return [...(this.#attempts.get(locator)?.turns ?? [])];
  }

  close(turn: ModelTurn): void {
    if (turn.state === "closed") return;
    turn.state = "closed";
    turn.refused.resolve(null);
    if (turn.shared.length > 0) this.#queue.leave(turn);
  }

  /** Whether another turn waits for this one because their server's calls do not name their turn. */
  holdsOthersUp(turn: ModelTurn): boolean {
    const unnamed = turn.shared.filter(({ propagates }) => !propagates);
    const waits = ({ state, shared }: ModelTurn): boolean =>
      state === "waiting" && shared.some((holder) => unnamed.includes(holder));
    return unnamed.length > 0 && this.#attempts.values().some(({ turns }) => turns.values().some(waits));
  }

  endAttempt(locator: number): void {
    const attempt = this.#attempts.get(locator);
    if (!attempt) return;
    attempt.ended = true;
    this.#attempts.delete(locator);
    for (const token of attempt.tokens) this.#holders.delete(token);
    for (const turn of attempt.turns) {
      this.close(turn);
      this.#byTraceId.delete(turn.traceId);
      for (const { turns } of turn.shared) turns.delete(turn);
    }
  }

  /** A call belongs to the turn that its `traceparent` names, else to its token's, else to the only one that is open. */
  ownerOf(holder: TokenHolder, traceparent: string | null): CallOwner {
    const named = this.#byTraceId.get(traceparent?.split("-")[1]);
    if (named && !holder.propagates && !holder.turn) {
      holder.propagates = true;
      this.#queue.reconsider();
    }
    const own = named ?? (holder.turn?.state === "open" ? holder.turn : undefined);
    const open = own || holder.propagates ? [] : [...holder.turns].filter(({ state }) => state === "open");
    const turn = own ?? (open.length === 1 ? open[0] : undefined);
    for (const doubtful of turn ? [turn].filter(({ state }) => state === "closed") : holder.turns)
      doubtful.strays = true;
    const { experimentId, route, attempt } = turn ?? holder;
    return { experimentId, route, attempt, turn };
  }

  #attempt(locator: number): LiveAttempt {
    return this.#attempts.getOrInsertComputed(locator, () => ({
      locator,
      log: this.newLog(locator),
      tokens: [],
      turns: new Set(),
    }));
  }
}

function newToken(): string {
  return `niceeval-${crypto.getRandomValues(new Uint8Array(18)).toHex()}`;
}

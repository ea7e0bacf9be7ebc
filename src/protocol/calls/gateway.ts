import type { Fault } from "../../model/catalog.ts";
import type { AgentEvent } from "../../model/events.ts";
import type { Usage } from "../../model/turn.ts";
import type { Price } from "../../model/usage.ts";
import type { TurnKey } from "./tracing.ts";

/** Who serves a wire format when nothing else is said. */
export type Vendor = "openai" | "anthropic" | "gemini";

export interface Upstream {
  /** As the vendor's SDK takes it. */
  baseUrl: string;
  /** Absent for a server that needs none. */
  key?: string;
  /** The variable that the key is read from, to name in errors. */
  keyEnv?: string;
  /** Send the key as a bearer token, whatever the vendor's own header is. */
  bearer?: boolean;
  /** It is the vendor's own API, which answers nothing without a key. */
  needsKey?: boolean;
}

/** Where a token's calls go. It holds real keys, so it must reach the gateway unmasked. */
export interface Route {
  upstreams: Partial<Record<Vendor, Upstream>>;
  reuse: boolean;
  pricing: Record<string, Price> | undefined;
  /** For a server that the user starts. */
  fixed?: { port: number; token: string };
}

export interface Grant {
  origin: string;
  token: string;
}

export interface OpenTurn extends TurnKey {
  experimentId: string;
  agent: string;
  route: Route;
  traceId: string;
  /** Tokens from before the turn with which its calls may come. Turns that share one may have to wait for each other. */
  sharedTokens: string[];
}

/** What the gateway saw of one turn. */
export interface TurnTraffic {
  /** How many calls were answered, and how many of those from recordings. */
  answered: number;
  reused: number;
  /** The sum for the calls whose usage is known. */
  usage?: Usage;
  /** What the calls that were not reused cost. Null when that is not known. */
  paidUSD: number | null;
  /** A call was cut off or gave no usage, so that `usage` is only a part. */
  usageMissing: boolean;
  /** The tool calls whose results were sent back to the model, with those results. */
  toolEvents: AgentEvent[];
  /** Whether it uses the API's tool calls at all. An agent that reads its tools out of the model's text does not. */
  usesTools: boolean;
  /** Why those may not be all the calls that ran. */
  toolDoubt?: string;
  /** Some calls were left out because they may be another conversation's, so that a missing one proves nothing either. */
  foreignResults: boolean;
  /** Some results came in a format that cannot say that a call failed. */
  hidesFailures?: boolean;
  /** A call that may be this turn's could not be placed. */
  strays: boolean;
  /** How long its calls waited for the budget. */
  waitedMs: number;
  /** Why the gateway refused a call. */
  refusal?: Fault;
  /** Why the provider failed the turn's last call, where the agent is not the cause. */
  providerFault?: Fault;
  /** How the attempt's first call that had no recording differs from the nearest one. */
  miss?: string;
}

/** What an executor asks of the gateway. */
export interface GatewayCalls {
  /** A token for an experiment's hooks, or with `locator` for an attempt's. */
  grantToken(request: { experimentId: string; locator?: number; route: Route }): Grant;
  /** Answers when the turn may start, with a token of its own. */
  openModelTurn(turn: OpenTurn): Grant;
  /**
   * Answers with the fault as soon as one of the turn's calls is refused, and with null when the turn ends. Before that
   * it says when a call has to wait for the budget, and, asked again with `isWaiting`, when that is over.
   */
  watchModelTurn(turn: TurnKey & { isWaiting: boolean }): Fault | "waiting" | "admitted" | null;
  /** Answers once the turn's calls have ended. With `hurry`, those in flight are cut off. */
  closeModelTurn(turn: TurnKey & { hurry: boolean }): TurnTraffic;
  /** The indexes of the attempt's ended turns to which a call that came later may belong. */
  lateModelCalls(locator: number): number[];
}

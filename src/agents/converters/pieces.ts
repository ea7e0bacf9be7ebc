// Frameworks give all that a run has done, also before it was paused. A turn holds only what is new.
import type { AgentEvent } from "../../model/events.ts";
import type { EvidenceCoverage, Turn, Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import { stoppedTurn } from "../../providers/formats/result.ts";
import type { AgentContext, AgentSession } from "../agent.ts";

export type SessionContext = Pick<AgentContext, "session">;

/** A message, a tool's result or a model request. */
export interface Piece {
  /** The same in each result that repeats it. Without one it is always new. */
  key: string | undefined;
  events?: AgentEvent[];
  /** Null for a model request that was not counted. */
  usage?: Usage | null;
}

/** The coverage of a run in which a subagent made model requests and tool calls that the result does not list. */
export const SUBAGENT_HIDDEN: Readonly<EvidenceCoverage> = Object.freeze({
  events: "partial",
  actions: "partial",
  usage: "partial",
});

const reported = new WeakMap<AgentSession["state"], Set<string | undefined>>();

/** The keys of the pieces that this conversation's earlier turns have held. */
export function reportedKeys(ctx: SessionContext | undefined): Set<string | undefined> {
  return ctx ? reported.getOrInsertComputed(ctx.session.state, () => new Set()) : new Set();
}

/** The turn made of the pieces that are not yet in `seen`, which it adds them to. */
export function turnOfNew(pieces: Piece[], seen: Set<string | undefined>, cutOffBy: string | undefined): Turn {
  const fresh = pieces.filter(({ key }) => key === undefined || !seen.has(key));
  for (const { key } of fresh) seen.add(key);
  const requests = fresh.map(({ usage }) => usage).filter((usage) => usage !== undefined);
  // A part of the total would pass for all of it.
  const counted = requests.every((usage) => usage !== null) ? requests : undefined;
  const usage =
    counted?.length === 0 && fresh.length < pieces.length
      ? NOTHING
      : counted?.reduce<Usage | undefined>(addUsage, undefined);
  return stoppedTurn(
    fresh.flatMap(({ events = [] }) => events),
    usage,
    cutOffBy,
  );
}

/** A resumed run may go straight on to its next approval. */
const NOTHING: Usage = { inputTokens: 0, outputTokens: 0, costUSD: 0 };

import { callSite } from "../project/call-site.ts";
import type { Attempt } from "./attempt.ts";
import type { Conversation } from "./conversation.ts";
import type { Session } from "./session.ts";
import type { TurnResult } from "./turn-result.ts";

export interface SimulatedUser {
  /** What the user wants, with any facts that they know, such as an order number. */
  goal: string;
  /** How the user behaves. */
  persona?: string;
  /** The most messages that the user sends. */
  maxTurns: number;
}

export interface SimulatedConversation {
  /** `waiting` and `failed` are the status of the last turn. The rest are the user's own view. */
  outcome: "achieved" | "gave-up" | "max-turns" | "waiting" | "failed";
  /** Why the user stopped, in their words. */
  reason?: string;
  /** The turns that this call made. */
  turns: TurnResult[];
}

export async function simulateUser(
  attempt: Attempt,
  session: Session,
  conversation: Conversation,
  user: SimulatedUser,
): Promise<SimulatedConversation> {
  const at = callSite();
  try {
    const { playUser } = await import("./play-user.ts");
    const played = await playUser(attempt, session, conversation, user);
    attempt.answerRead = true;
    return played;
  } catch (error) {
    throw attempt.signal.aborted ? attempt.signal.reason : attempt.fail(error, at);
  }
}

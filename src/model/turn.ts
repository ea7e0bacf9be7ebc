import * as z from "zod";
import { AgentEvent } from "./events.ts";

const amount = z.number().nonnegative();

/** What a turn consumed. */
export const Usage = z.object({
  /** Input tokens that were neither read from a cache nor written to one. */
  inputTokens: amount,
  outputTokens: amount,
  cacheReadTokens: amount.optional(),
  cacheWriteTokens: amount.optional(),
  /** The part of `cacheWriteTokens` that was cached for an hour, which costs more. */
  cacheWriteHourTokens: amount.optional(),
  requests: amount.optional(),
  /** The real cost, where the agent knows it. Otherwise it is worked out from `model`. */
  costUSD: amount.optional(),
  model: z.string().optional(),
});
export type Usage = z.infer<typeof Usage>;

export const Coverage = z.enum(["complete", "partial", "unavailable"]);
export type Coverage = z.infer<typeof Coverage>;

const covered = Coverage.optional();

/** For each kind of evidence, whether the adapter reports all of it. Only `complete` proves that something did not happen. */
export const EvidenceCoverage = z.strictObject({
  events: covered,
  actions: covered,
  messages: covered,
  usage: covered,
  status: covered,
  data: covered,
});
export type EvidenceCoverage = z.infer<typeof EvidenceCoverage>;

export const TurnStatus = z.enum(["completed", "failed", "waiting"]);
export type TurnStatus = z.infer<typeof TurnStatus>;

/** What an adapter returns for one `send`. */
export const Turn = z.object({
  status: TurnStatus,
  /** What the agent did, in order. Leave out the user's message: it is recorded for you. */
  events: z.array(AgentEvent),
  /** Structured output. */
  data: z.unknown().optional(),
  usage: Usage.optional(),
  /** Overrides the agent's declared coverage for this turn. */
  evidenceCoverage: EvidenceCoverage.optional(),
});
export type Turn = z.infer<typeof Turn>;

/** What an adapter is given for one `send`. */
export interface TurnInput {
  text: string;
  data?: unknown;
  files?: { filename: string; mimeType: string; dataBase64: string }[];
  /** Answers to the input requests of the turn before. */
  responses?: { requestId: string; optionId?: string; text?: string }[];
}

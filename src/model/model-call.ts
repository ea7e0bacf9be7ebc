import * as z from "zod";
import { AgentEvent } from "./events.ts";
import { PackedRequest } from "./packed-request.ts";
import { Usage } from "./turn.ts";

/** The model APIs that the gateway speaks. `embeddings` is any paid call that has no conversation. */
export const WireFormatName = z.enum(["chat-completions", "responses", "anthropic", "gemini", "embeddings"]);
export type WireFormatName = z.infer<typeof WireFormatName>;

/** One request that an agent made to its model through the gateway. */
export const ModelCall = z.object({
  /** The index of its turn in the attempt. Absent when it was made outside any turn, or fits several. */
  turn: z.number().optional(),
  format: WireFormatName,
  /** The model that was asked for. `usage.model` is the one that answered. */
  model: z.string().optional(),
  /** Where it went, without a query. */
  url: z.string(),
  /** The request's JSON body, packed against the attempt's earlier requests so that a growing prompt is kept once. */
  request: PackedRequest,
  /** The same for identical requests to the same URL. */
  requestHash: z.string(),
  /** The answer: what the model said and thought, and the tool calls that it asked for. */
  events: z.array(AgentEvent),
  /** Why there is no answer, or only a part of one. */
  error: z.string().optional(),
  /** The HTTP status, where the provider answered. */
  status: z.number().optional(),
  /** For a reused answer, what it cost when it was recorded. */
  usage: Usage.optional(),
  /** Milliseconds since the epoch. */
  startedAt: z.number(),
  /** Both are absent for a reused answer. */
  durationMs: z.number().optional(),
  firstTokenMs: z.number().optional(),
  /** The answer came from a recording, and cost nothing. */
  reused: z.literal(true).optional(),
  /** The answer as it was sent. Only an agent with `reuse` keeps it, and never for an error. */
  recording: z.object({ contentType: z.string(), body: z.string() }).optional(),
});
export type ModelCall = z.infer<typeof ModelCall>;

/** The calls of one earlier attempt, in the order of its journal. */
export interface RecordedAttempt {
  /** Such as `@1k3x9a`. */
  locator: string;
  calls: ModelCall[];
}

/** What the judge answered in an earlier attempt, and the hash of the request. */
export interface RecordedJudgeAnswer {
  request?: string;
  answer?: string;
}

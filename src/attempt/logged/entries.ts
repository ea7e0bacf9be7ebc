import type { AgentEvent } from "../../model/events.ts";
import type { Usage } from "../../model/turn.ts";

/** What every log format is read into, before it is cut into turns. */
export type Entry =
  | AgentEvent
  /** A model answered. Its usage is absent where the log does not give it. */
  | { type: "answered"; usage: Usage | undefined }
  /** Something that no reader knows. It may have been a tool call. */
  | { type: "unread"; what: string };

export type Fields = Record<string, unknown>;

export const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value ? (value as Fields) : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** The first of these that is text. */
export const textAmong = (...values: unknown[]): string | undefined =>
  values.find((value) => typeof value === "string");

/** Logs count cached tokens inside the input. */
export function modelAnswer(input: unknown, output: unknown, cached?: unknown, costUSD?: unknown): Entry {
  if (typeof input !== "number" || typeof output !== "number") return { type: "answered", usage: undefined };
  const cacheReadTokens = typeof cached === "number" ? Math.min(cached, input) : undefined;
  const usage = {
    inputTokens: input - (cacheReadTokens ?? 0),
    outputTokens: output,
    cacheReadTokens,
    costUSD: typeof costUSD === "number" ? costUSD : undefined,
  };
  return { type: "answered", usage };
}

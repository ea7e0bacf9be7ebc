import type { AgentEvent } from "../../model/events.ts";
import type { Usage } from "../../model/turn.ts";

/** What every log format is read into, before it is cut into turns. */
export type Entry =
  | AgentEvent
  /** A model answered. Its usage is absent where the log does not give it. */
  | { type: "answered"; usage: Usage | undefined }
  /** The result before this is in a format that has no way to say that a call failed. */
  | { type: "status-unknown" }
  /** Something that no reader knows. It may have been a tool call. */
  | { type: "unread"; what: string };

export const isEvent = (entry: Entry): entry is AgentEvent => !/^(answered|status-unknown|unread)$/.test(entry.type);

export type Fields = Record<string, unknown>;

export const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value ? (value as Fields) : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** Reads each item of a list that may hold tool calls. Anything else in its place, such as the list as text, is unread. */
export function readEach(list: unknown, name: string, read: (item: unknown) => Entry | Entry[]): Entry[] {
  if (Array.isArray(list)) return list.flatMap((item) => read(item));
  return list ? [{ type: "unread", what: `${name} that is not a list` }] : [];
}

const isAmount = (value: unknown): value is number => Number.isFinite(value) && Number(value) >= 0;

/** The first of these that is text. */
export const textAmong = (...values: unknown[]): string | undefined =>
  values.find((value) => typeof value === "string");

/** Logs count cached tokens inside the input. */
export function modelAnswer(input: unknown, output: unknown, cached?: unknown, costUSD?: unknown): Entry {
  if (!isAmount(input) || !isAmount(output)) return { type: "answered", usage: undefined };
  const cacheReadTokens = isAmount(cached) ? Math.min(cached, input) : undefined;
  const usage = {
    inputTokens: input - (cacheReadTokens ?? 0),
    outputTokens: output,
    cacheReadTokens,
    costUSD: isAmount(costUSD) ? costUSD : undefined,
  };
  return { type: "answered", usage };
}

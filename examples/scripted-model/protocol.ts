import type { HttpError, Prompt, ProtocolName, TokenCounts, ToolCall } from "./script.ts";

/** A script's reply with every default filled in. */
export interface Answer {
  id: string;
  model: string;
  text: string;
  thinking: string;
  toolCalls: ToolCall[];
  usage: TokenCounts;
  reportsUsage: boolean;
  finish: "stop" | "length" | "refusal" | "tool_calls";
}

/** One server-sent event. Data that is not a string is sent as JSON. */
export interface Frame {
  event?: string;
  data: unknown;
}

/** Translates between one provider's API and the script's terms. */
export interface Protocol<Body = never> {
  name: ProtocolName;
  path: RegExp;
  read(body: Body, path: string): Prompt;
  whole(answer: Answer, body: Body): unknown;
  frames(answer: Answer, body: Body): Frame[];
  error(error: HttpError & { message: string }): unknown;
  /** Other endpoints that this provider's clients call, by the end of their path. */
  extras?: Record<string, unknown>;
}

export type Content = string | { text?: string }[] | null | undefined;

export function textOf(content: Content): string {
  return typeof content === "string" ? content : (content ?? []).flatMap((part) => part.text ?? []).join("\n");
}

/** Text in small pieces, as a model streams it. */
export function pieces(text: string): string[] {
  return text.match(/.{1,12}/gsu) ?? [];
}

export function argumentsOf({ input }: ToolCall): string {
  return typeof input === "string" ? input : JSON.stringify(input ?? {});
}

export function inputOf(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

/** The input figure of providers that count cached tokens inside it. */
export function promptTokens(usage: TokenCounts): number {
  return usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
}

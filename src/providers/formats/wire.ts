// Pieces that the readers of other people's formats share.
import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Usage } from "../../model/turn.ts";
import { totalTokens } from "../../model/usage.ts";
import { parseKeepingDigits } from "../../text/long-integers.ts";

type Tagged = z.ZodObject<{ type: z.ZodLiteral<string> }>;

/** The `type` field of any value, or an empty string. */
export function typeOf(value: unknown): string {
  const { type } = Object(value);
  return typeof type === "string" ? type : "";
}

/** A union by `type` that reads every other type as `undefined`, since these formats gain types with each release. */
export function knownTypes<const Options extends readonly [Tagged, ...Tagged[]]>(
  options: Options,
): z.ZodType<z.output<Options[number]> | undefined> {
  const types = new Set(options.flatMap((option) => [...option.shape.type.values]));
  return z.preprocess(
    (value) => (types.has(typeOf(value)) ? value : undefined),
    z.discriminatedUnion("type", options).optional(),
  );
}

/** Servers that do not count tokens report zeros, which must not pass for a free request. */
export function nonZeroUsage(usage: Usage | null | undefined): Usage | undefined {
  return usage && totalTokens(usage) > 0 ? usage : undefined;
}

/** No event for no text, so that `turn.message` is the last thing that was really said. */
export function messageEvents(text: string | null | undefined): AgentEvent[] {
  return text ? [{ type: "message", role: "assistant", text }] : [];
}

export function thinkingEvents(text: string | null | undefined): AgentEvent[] {
  return text ? [{ type: "thinking", text }] : [];
}

/** Some chat templates open the block themselves, so that the text holds only its end, on a line of its own. */
const THINKING = /^\s*<think>(.*?)(?:<\/think>|$)|^((?:(?!<think>).)*?)\n<\/think>(?=\n|$)/s;

/** A model's text as events. Open models put their thinking in front of the reply, in a `<think>` block. */
export function answerEvents(text: string | null | undefined): AgentEvent[] {
  const block = text?.includes("think>") && THINKING.exec(text);
  if (!block) return messageEvents(text);
  return [
    ...thinkingEvents((block[1] ?? block[2])?.trim()),
    ...messageEvents(text?.slice(block[0].length).trimStart()),
  ];
}

/** A tool's content blocks as one string where all of them are text, which is what an assertion wants to match. */
export function toolOutput(content: unknown): unknown {
  const allText = Array.isArray(content) && content.every((block) => block?.type === "text");
  return allText ? content.map((block) => block.text).join("\n") : content;
}

/** A tool's arguments. Models do write broken JSON, and that is kept as text for the eval to see. */
export function toolInput(json: unknown): unknown {
  try {
    return typeof json === "string" ? parseKeepingDigits(json || "{}") : json;
  } catch {
    return json;
  }
}

/** Makes one message of those that follow each other in one answer, which citations cut into pieces. */
export function joinMessages(events: AgentEvent[]): AgentEvent[] {
  const joined: AgentEvent[] = [];
  for (const event of events) {
    const last = joined.at(-1);
    if (event.type === "message" && last?.type === "message") last.text += event.text;
    else joined.push(event);
  }
  return joined;
}

export function dataUrl({ mimeType, dataBase64 }: { mimeType: string; dataBase64: string }): string {
  return `data:${mimeType};base64,${dataBase64}`;
}

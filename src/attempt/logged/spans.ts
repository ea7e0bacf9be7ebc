import { UserError } from "../../model/errors.ts";
import { toolInput } from "../../providers/formats/wire.ts";
import { type Entry, type Fields, fieldsOf, modelAnswer, readEach } from "./entries.ts";
import { readMessage } from "./messages.ts";

/** A span's start is a number, or the seconds and nanoseconds that OpenTelemetry's SDK keeps, or a date as text. */
function startOf({ startTime, start_time }: Fields): number {
  const start = startTime ?? start_time;
  if (Array.isArray(start)) return start[0] * 1e3 + start[1] / 1e6;
  return typeof start === "string" ? Date.parse(start) : Number(start ?? 0);
}

/** An exporter may have cut a long attribute short, which leaves text that is not JSON. */
function messagesIn(value: unknown): Entry[] {
  return readEach(
    toolInput(value),
    "an attribute of messages",
    (message) => readMessage(message) ?? [{ type: "unread", what: "a message with no role" } as const],
  );
}

/** The conversation in the model calls among these spans. Each call's input repeats it, and only its end is new. */
export function readSpans(spans: readonly unknown[]): Entry[] {
  const all = spans
    .map(fieldsOf)
    .sort((a, b) => startOf(a) - startOf(b))
    .map(({ attributes }) => fieldsOf(attributes));
  const answers = all.filter((attributes) => attributes["gen_ai.output.messages"] !== undefined);
  const modelCalls = answers.filter((attributes) => !String(attributes["gen_ai.operation.name"]).startsWith("invoke_"));
  if (answers.length === 0) {
    throw new UserError("No span has `gen_ai.output.messages`.", {
      fix: "Have the instrumentation capture the content of messages.",
    });
  }
  const entries = (modelCalls.length > 0 ? modelCalls : answers).flatMap((attributes, index): Entry[] => {
    const input = messagesIn(attributes["gen_ai.input.messages"]);
    const lastOwn = input.findLastIndex(
      (entry) => entry.type === "action.called" || (entry.type === "message" && entry.role === "assistant"),
    );
    const usage = ["input_tokens", "output_tokens", "cache_read.input_tokens"].map(
      (name) => attributes[`gen_ai.usage.${name}`],
    );
    return [
      ...input.slice(index === 0 ? 0 : lastOwn + 1),
      modelAnswer(usage[0], usage[1], usage[2]),
      ...messagesIn(attributes["gen_ai.output.messages"]).filter(({ type }) => type !== "answered"),
    ];
  });
  return withUnlistedTools(entries, all);
}

/**
 * A tool may have a span of its own and yet be in no message. Which turn ran it is not known, so every turn is marked as
 * having something unread.
 */
function withUnlistedTools(entries: Entry[], spans: Fields[]): Entry[] {
  const listed = entries.flatMap((entry) => (entry.type === "action.called" ? entry.name : []));
  const unlisted = spans.flatMap((attributes): Entry[] => {
    if (attributes["gen_ai.operation.name"] !== "execute_tool") return [];
    const name = String(attributes["gen_ai.tool.name"]);
    const index = listed.indexOf(name);
    if (index < 0) return [{ type: "unread", what: `a span of the tool ${name} that no message lists` }];
    listed.splice(index, 1);
    return [];
  });
  return entries.flatMap((entry) => (entry.type === "answered" ? [entry, ...unlisted] : entry));
}

import type { ModelCall } from "../../model/model-call.ts";
import type { PackedRequest } from "../../model/packed-request.ts";
import { type Piece, pieceOf } from "../../store/read/evidence.ts";
import { eventsOf } from "../../store/read/journal.ts";
import type { OpenAttempt } from "./open.ts";

export interface PromptMessage {
  /** `system`, `user`, `assistant` or `tool`, whatever the provider calls it. */
  role: string;
  text: string;
}

/** One request that the agent made to its model. */
export interface ModelCallItem extends Omit<ModelCall, "request" | "requestHash" | "recording"> {
  /** The messages of its prompt that no earlier call of the attempt had. */
  prompt: PromptMessage[];
}

/** The fields of a request that hold its prompt, in any wire format, with the role of an item that names none. */
const PROMPT_FIELDS = {
  system: "system",
  instructions: "system",
  systemInstruction: "system",
  messages: "user",
  input: "user",
  contents: "user",
};

type Loose = Record<string, unknown>;

/** The words in a message or a part of one. What has none, such as an image, is named by its type. */
function wordsIn(part: unknown): string {
  if (typeof part !== "object" || part === null) return String(part ?? "");
  if (Array.isArray(part)) return part.map(wordsIn).filter(Boolean).join("\n");
  const { text, content, parts, output, thinking, summary, tool_calls, functionCall, functionResponse, ...rest } =
    part as Loose;
  const call = Object(functionCall ?? rest.function ?? rest);
  const input = call.arguments ?? call.input ?? call.args;
  if (call.name && input !== undefined)
    return `${call.name} ${typeof input === "string" ? input : JSON.stringify(input)}`;
  if (functionResponse) return JSON.stringify(Object(functionResponse).response) ?? "";
  const held = text ?? content ?? parts ?? output ?? thinking ?? summary;
  return held === undefined && !tool_calls
    ? `[${rest.type ?? Object.keys(rest)[0] ?? ""}]`
    : wordsIn([held, tool_calls]);
}

function roleOf(message: unknown, usual: string): string {
  const { role, type, content, parts } = Object(message);
  const first = Object([content ?? parts].flat()[0]);
  if (first.type === "tool_result" || first.functionResponse || /_output$/.test(type)) return "tool";
  if (role === "model" || type === "reasoning" || /_call$/.test(type)) return "assistant";
  return typeof role === "string" ? role.replace("developer", "system") : usual;
}

/** The parts that a request is the first to have, each with its field and its place in that. */
function* newParts({ from, parts, fields }: PackedRequest): Generator<[field: string, place: number, part: unknown]> {
  for (const name of Object.keys(PROMPT_FIELDS)) {
    const field = fields[name];
    let place = 0;
    for (const [first, end] of !field ? [] : "part" in field ? [[field.part, field.part + 1] as const] : field.list) {
      for (let number = Math.max(first, from); number < Math.min(end, from + parts.length); number++) {
        yield [name, place + number - first, parts[number - from]];
      }
      place += end - first;
    }
  }
}

/** Takes an attempt's calls in order. */
export function modelCallReader(): (call: ModelCall) => ModelCallItem {
  // A message comes again with other bytes when an agent moves its cache marker.
  const seen = new Set<bigint | number>();
  return ({ request, requestHash: _hash, recording: _recording, ...call }) => {
    const prompt: PromptMessage[] = [];
    for (const [field, place, part] of newParts(request)) {
      const text = wordsIn(part);
      const key = Bun.hash(`${field} ${place} ${text}`);
      if (!seen.has(key)) prompt.push({ role: roleOf(part, PROMPT_FIELDS[field as keyof typeof PROMPT_FIELDS]), text });
      seen.add(key);
    }
    return { ...call, prompt };
  };
}

/** Unavailable unless the agent's calls went through the gateway. */
export function modelCallsOf({ store, locator }: Pick<OpenAttempt, "store" | "locator">): Piece<ModelCallItem[]> {
  return pieceOf(() => {
    const read = modelCallReader();
    const calls = eventsOf(store, locator, "model-call").map(({ call }) => read(call));
    return calls.length > 0 ? calls : undefined;
  });
}

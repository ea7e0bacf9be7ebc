import type { Image } from "../../model/asked.ts";
import type { JudgeCall } from "../../model/attempt.ts";
import { UserError } from "../../model/errors.ts";
import { totalTokens } from "../../model/usage.ts";
import { dataUrl } from "../../providers/formats/wire.ts";
import { formatCount } from "../../text/format.ts";
import { type Completion, complete, type Rejection } from "./client.ts";
import { type JudgeIo, newCall, paidAnswer, reusedAnswer } from "./requests.ts";
import type { JudgeEndpoint } from "./settings.ts";

/** Something to ask a chat model. */
export interface Prompt<T> {
  name: string;
  text: string;
  images?: Image[] | undefined;
  /** The JSON Schema of the answer, for a server that can hold its model to one. */
  schema?: object;
  /** Throws a `UserError` for an answer that it cannot use. */
  read(answer: string, call: JudgeCall): T;
}

const REMINDER = "\n\nYour last answer to this could not be read. Write the JSON object alone, with no other text.";

/** Gives what `read` makes of the answer. One that cannot be read is asked for once more. */
export async function chat<T>(prompt: Prompt<T>, endpoint: JudgeEndpoint, io: JudgeIo, isRepeat = false): Promise<T> {
  // A second answer is kept under the first request, so that a replay finds it at once.
  const call = newCall(prompt.name, endpoint, bodyOf(prompt, endpoint), io);
  const sent = isRepeat ? { ...prompt, text: prompt.text + REMINDER } : prompt;
  const answer =
    reusedAnswer(call, io) ?? (await paidAnswer(call, endpoint, io, () => send(sent, endpoint, io.signal)));
  const usable = typeof answer === "string" ? (droppedMaterial(prompt.text, call) ?? answer) : answer;
  try {
    if (typeof usable !== "string") throw usable;
    const value = prompt.read(usable, call);
    call.answer = usable;
    return value;
  } catch (error) {
    if (isRepeat || error === usable || !(error instanceof UserError)) throw error;
  } finally {
    io.answered(call);
  }
  return chat(prompt, endpoint, io, true);
}

function bodyOf({ text, images, schema }: Prompt<unknown>, endpoint: JudgeEndpoint): object {
  const pictures = images?.flatMap((image, index) => [
    { type: "text", text: `[image ${index + 1}] of the material:` },
    { type: "image_url", image_url: { url: dataUrl(image) } },
  ]);
  const words = text.toWellFormed();
  const body = {
    model: endpoint.model,
    // One user message, since some models refuse a system message.
    messages: [{ role: "user", content: pictures ? [...pictures, { type: "text", text: words }] : words }],
    temperature: endpoint.temperature,
    reasoning_effort: endpoint.reasoningEffort,
    response_format: schema && { type: "json_schema", json_schema: { name: "verdict", strict: true, schema } },
    ...endpoint.body,
  };
  return Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null));
}

/** The models that refused a schema, and then answered without one. */
const schemaless = new Set<string>();

async function send(
  prompt: Prompt<unknown>,
  endpoint: JudgeEndpoint,
  signal: AbortSignal,
): Promise<Completion | Rejection> {
  const model = `${endpoint.url} ${endpoint.model}`;
  if (prompt.schema && !schemaless.has(model)) {
    const result = await complete(endpoint, bodyOf(prompt, endpoint), signal);
    if (!("error" in result) || (result.status !== 400 && result.status !== 422)) return result;
  }
  const result = await complete(endpoint, bodyOf({ ...prompt, schema: undefined }, endpoint), signal);
  if (prompt.schema && !("error" in result)) schemaless.add(model);
  return result;
}

/** Tokenizers seldom join two of these into one token. */
const LEAST_TOKEN = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{1,3}|[\p{L}\p{M}\p{N}]{1,16}/gu;
/** No model's context is smaller, and a stand-in server may report any small count. */
const LEAST_CONTEXT = 512;

/** Ollama and others drop part of a prompt that is too long, and still answer. Only the count of tokens shows it. */
function droppedMaterial(text: string, { usage, reused }: JudgeCall): UserError | undefined {
  const read = usage && !reused ? totalTokens(usage) - usage.outputTokens : 0;
  if (read === 0 || text.length <= 2 * read) return undefined;
  const least = Math.floor(0.8 * (text.match(LEAST_TOKEN)?.length ?? 0));
  if (least < LEAST_CONTEXT || read >= least) return undefined;
  return new UserError(
    `The judge read ${formatCount(read)} tokens of a prompt that has at least ${formatCount(least)}, so its server dropped the rest.`,
    { fix: "Give the judge a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH), or less to read with `on`." },
  );
}

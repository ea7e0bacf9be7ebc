// Masking for structured data. It knows which fields name things, and takes every other string for content.
import { stringify } from "../text/json.ts";
import { replaced } from "./found.ts";
import { findAcross, maskText, mayHoldSecret, noticeNewVariables } from "./mask.ts";

/** What these hold is looked up or compared later, so it must stay as it is even where a secret's value is part of it. */
const NAMES: ReadonlySet<string> = new Set([
  "type",
  "id",
  "evalId",
  "evalIds",
  "experimentId",
  "runId",
  "file",
  "tags",
  "environment",
  "locator",
  "replayOf",
  "fingerprint",
  "hash",
  "requestHash",
  "traceId",
  "spanId",
  "parentSpanId",
  "verdict",
  "status",
  "severity",
  "role",
  "phase",
]);

/** These hold whatever a user or an agent put there. Nothing inside is a name of ours, and its keys are content too. */
const FREE_FORM: ReadonlySet<string> = new Set([
  "input",
  "output",
  "data",
  "flags",
  "attributes",
  "scores",
  "metrics",
  "classes",
  "request",
  "response",
]);

/** Masks the text among bytes. Latin-1 gives every byte back as it was. */
function maskBase64(base64: string): string {
  const text = Buffer.from(base64, "base64").toString("latin1");
  const masked = maskText(text);
  return masked === text ? base64 : Buffer.from(masked, "latin1").toString("base64");
}

/** A piece of text in a list: the item itself, or a field of it. */
interface Chunk {
  holder: Record<string | number, unknown>;
  key: string | number;
}

/** Where a log line, a message or a streamed chunk keeps its text. */
function textFieldOf(item: Chunk["holder"]): string | undefined {
  if (typeof item.text === "string") return "text";
  if (typeof item.delta === "string") return "delta";
  return typeof item.content === "string" ? "content" : undefined;
}

/** The lists of chunks in a list, each of which may be one text that came in parts. Streams and roles are kept apart. */
function chunksIn(list: unknown[]): Chunk[][] {
  const bySource = new Map<unknown, Chunk[]>();
  for (let index = 0; index < list.length; index++) {
    const item = list[index] as Chunk["holder"] | string | null | undefined;
    if (typeof item === "string") bySource.getOrInsert("", []).push({ holder: list as never, key: index });
    else {
      const key = item && textFieldOf(item);
      if (key) bySource.getOrInsert(item.stream ?? item.role ?? item.type, []).push({ holder: item, key });
    }
  }
  return [...bySource.values()].filter((chunks) => chunks.length > 1);
}

const textsOf = (chunks: Chunk[]): string[] => chunks.map(({ holder, key }) => holder[key] as string);

/** As deep as the chunks in a tool's output lie in an event. It also ends the search of a value that holds itself. */
const CHUNK_DEPTH = 6;

/** Whether a secret is spread over the chunks of some list in the value. */
export function splitsSecret(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null || depth > CHUNK_DEPTH || ArrayBuffer.isView(value)) return false;
  if (Array.isArray(value)) {
    let texts = 0;
    for (let index = 0; index < value.length; index++) {
      const item = value[index];
      if (typeof item === "string" || (item && textFieldOf(item))) texts++;
      if (typeof item === "object" && splitsSecret(item, depth + 1)) return true;
    }
    return texts > 1 && chunksIn(value).some((chunks) => findAcross(textsOf(chunks)).length > 0);
  }
  // Every event passes here, and this loop makes no list or closure.
  for (const key in value) {
    const item = (value as Record<string, unknown>)[key];
    if (typeof item === "object" && splitsSecret(item, depth + 1)) return true;
  }
  return false;
}

function maskField(key: string, value: unknown, freeForm: boolean): unknown {
  if (key === "dataBase64" && typeof value === "string") return maskBase64(value);
  if (freeForm) return maskValue(value, true);
  return NAMES.has(key) ? value : maskValue(value, FREE_FORM.has(key));
}

/** Takes parsed JSON, which it may change. */
function maskValue(value: unknown, freeForm: boolean): unknown {
  if (typeof value === "string") return maskText(value);
  // A password of digits may have been parsed as a number.
  if (typeof value === "number" && freeForm && maskText(`${value}`) !== `${value}`) return maskText(`${value}`);
  if (typeof value !== "object" || value === null) return value;
  if (!Array.isArray(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [freeForm ? maskText(key) : key, maskField(key, item, freeForm)]),
    );
  }
  for (const chunks of chunksIn(value)) {
    const texts = textsOf(chunks);
    const masked = replaced(texts, findAcross(texts));
    for (const [index, { holder, key }] of chunks.entries()) holder[key] = masked[index];
  }
  return value.map((item) => maskValue(item, freeForm));
}

/** One search of its JSON clears most values, at a fraction of the cost of masking each string. */
function isClear(value: unknown, json: string | undefined): boolean {
  noticeNewVariables();
  return json === undefined || !(json.includes('Base64":') || mayHoldSecret(json) || splitsSecret(value));
}

/** An event or a message as JSON, with its secrets masked. */
export function maskedJson(value: unknown): string {
  const json = stringify(value);
  return isClear(value, json) ? json : JSON.stringify(maskValue(JSON.parse(json), false));
}

/** Whether none of these values, which `json` holds together, needs masking. One look costs less than one for each. */
export function areClear(values: readonly unknown[], json: string): boolean {
  return isClear(undefined, json) && !values.some((value) => splitsSecret(value));
}

/** The same as a value. What is given is never changed. */
export function maskContent<T>(value: T): T {
  const json = stringify(value);
  return isClear(value, json) ? value : (maskValue(JSON.parse(json), false) as T);
}

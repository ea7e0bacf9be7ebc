// Masking for structured data. It knows which fields name things, and takes every other string for content.
import { stringify } from "../text/json.ts";
import { mask, mayHoldSecret } from "./mask.ts";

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
  "request",
  "response",
]);

/** Masks the text among bytes. Latin-1 gives every byte back as it was. */
function maskBase64(base64: string): string {
  const text = Buffer.from(base64, "base64").toString("latin1");
  const masked = mask(text);
  return masked === text ? base64 : Buffer.from(masked, "latin1").toString("base64");
}

function maskField(key: string, value: unknown, freeForm: boolean): unknown {
  if (key === "dataBase64" && typeof value === "string") return maskBase64(value);
  if (freeForm) return maskValue(value, true);
  return NAMES.has(key) ? value : maskValue(value, FREE_FORM.has(key));
}

function maskValue(value: unknown, freeForm: boolean): unknown {
  if (typeof value === "string") return mask(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => maskValue(item, freeForm));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [freeForm ? mask(key) : key, maskField(key, item, freeForm)]),
  );
}

/** One search of its JSON clears most values, at a fraction of the cost of masking each string. */
function isClear(json: string | undefined): boolean {
  return json === undefined || !(json.includes('"dataBase64":') || mayHoldSecret(json));
}

/** An event or a message as JSON, with its secrets masked. */
export function maskedJson(value: unknown): string {
  const json = stringify(value);
  return isClear(json) ? json : JSON.stringify(maskValue(JSON.parse(json), false));
}

/** The same as a value. What is given is never changed. */
export function maskContent<T>(value: T): T {
  const json = stringify(value);
  return isClear(json) ? value : (maskValue(JSON.parse(json), false) as T);
}

// Masking for text. `content.ts` has it for events and messages.
import { type Found, merged, PLACEHOLDER, replaced } from "./found.ts";
import { findKnown, registerEnvSecrets, secretNamed } from "./known.ts";
import { findByPlace, PLACE_NAMES } from "./places.ts";
import { findTokens, TOKEN_PREFIX } from "./tokens.ts";

export {
  onSecret,
  registerEmbeddedSecrets,
  registerEnvSecrets,
  registerHeaderSecrets,
  registerSecret,
} from "./known.ts";

/** Taken before the executor puts anything in its place to see which variables project code reads. */
const environment = process.env;
let valuesSeen: unknown[] = [];

/** Project code can set a variable at any time, as with a token that `setup` got by signing in. */
export function noticeNewVariables(): void {
  const values = Object.values(environment);
  if (values.length === valuesSeen.length && values.every((value, index) => value === valuesSeen[index])) return;
  valuesSeen = values;
  registerEnvSecrets(environment);
}

/** The secrets in a text that came in pieces. It can join what never belonged together, so places do not count. */
export function findAcross(pieces: readonly string[]): Found[] {
  const whole = pieces.join("");
  return merged(whole, findKnown(whole).concat(findTokens(whole)));
}

/** A string field of a streamed frame that holds a piece of the answer. */
const DELTA = /"(?:content|text|delta|arguments|partial_json)":\s?"([^"\\]*(?:\\.[^"\\]*)*)"/dg;

/** Raw frames of a stream, as a reply or an error may quote them, spell a key a few characters at a time. */
function maskFrames(text: string): string {
  const places = [...text.matchAll(DELTA)].map(({ indices }) => indices?.[1] ?? [0, 0]);
  const deltas = places.map((place) => text.slice(...place));
  const found = findAcross(deltas);
  if (found.length === 0) return text;
  const masked = replaced(deltas, found);
  const head = places.map(([start], index) => text.slice(places[index - 1]?.[1], start) + masked[index]);
  return head.join("") + text.slice(places.at(-1)?.[1]);
}

function findIn(text: string): Found[] {
  return merged(text, findKnown(text).concat(findByPlace(text), findTokens(text)));
}

/** For a caller that masks many texts at once, and has called `noticeNewVariables` itself. */
export function maskText(text: string): string {
  const found = findIn(text);
  const masked = found.length > 0 ? (replaced([text], found)[0] as string) : text;
  return masked.includes("delta") ? maskFrames(masked) : masked;
}

/** False when no string of this JSON needs masking. */
export function mayHoldSecret(json: string): boolean {
  return findIn(json).length > 0 || (json.includes("delta") && json.includes('\\":'));
}

/** Replaces each secret in a text by `[secret:NAME]`. */
export function mask(text: string): string {
  noticeNewVariables();
  return maskText(text);
}

/** Puts the real values back. Calls `onUnknown` with the name of a secret that this process does not hold. */
export function unmask<T>(value: T, onUnknown: (name: string) => string): T {
  noticeNewVariables();
  const restore = (text: string): string =>
    text.replace(PLACEHOLDER, (_, name: string) => secretNamed(name) ?? onUnknown(name));
  return mapStrings(value, restore) as T;
}

/** Whether a text lost a secret that was known only by its shape or place, which no process can put back. */
export function isMaskedForGood(text: string): boolean {
  return [...text.matchAll(PLACEHOLDER)].some(
    ([, name = ""]) => PLACE_NAMES.has(name) || name.startsWith(TOKEN_PREFIX),
  );
}

/** Shortens text to about `max` characters. It masks first, since half a secret would no longer be recognised. */
export function clip(text: string, max: number): string {
  if (text.length <= max) return text;
  const masked = mask(text);
  return masked.length <= max
    ? masked
    : `${masked.slice(0, max).toWellFormed()}… (${masked.length - max} more characters)`;
}

function mapStrings(value: unknown, map: (text: string) => string): unknown {
  if (typeof value === "string") return map(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, map));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [map(key), mapStrings(item, map)]));
}

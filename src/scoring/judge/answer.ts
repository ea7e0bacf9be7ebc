import { jsonrepair } from "jsonrepair";
import type * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { parse } from "../../model/parse.ts";
import { clip } from "../../secrets/mask.ts";

const OPENS_REASONING = /<(think|thinking|thought|reasoning)>/i;
const CLOSES_REASONING = /<\/(think|thinking|thought|reasoning)>/i;
/** A brace and a key, which a brace in prose or in most code is not. */
const OPENS_OBJECT = /\{\s*["'“]?\w+["'”]?\s*:/g;
const STRING_OR_BRACE = /"(?:[^"\\]|\\.)*"|[{}]/gs;
/** An answer with more objects than this has run on. */
const MAX_OBJECTS = 50;

const fix = "Use a judge model that follows format instructions.";

/**
 * Reads the JSON object that ends the judge's answer, apart from a code fence. An object with prose after it may be a
 * first thought or a quotation, so it is never the verdict, but it must not disagree with the verdict either.
 */
export function readAnswer<Schema extends z.ZodType>(answer: string, schema: Schema, prompt: string): z.output<Schema> {
  if (!answer.trim()) throw new UserError("The judge's answer was empty.", { fix });
  const said = JSON.stringify(clip(answer, 200));
  const whole = objectIn(answer) && repaired(answer.trim());
  const [last, ...earlier] = whole ? [whole] : ownObjects(withoutReasoning(answer), prompt).reverse();
  if (!last) throw new UserError(`The judge did not answer with a JSON object: ${said}.`, { fix });
  const verdict = parse(schema, last, `The judge's answer ${said} cannot be read`, { fix });
  const gist = (value: unknown): string => JSON.stringify({ ...Object(value), reason: undefined }).toLowerCase();
  if (earlier.some((other) => gist(schema.safeParse(other).data ?? verdict) !== gist(verdict)))
    throw new UserError(`The judge gave verdicts that disagree: ${said}.`, { fix });
  return verdict;
}

/** Some chat templates open the block themselves, so the answer holds only its end. A block left open was cut off. */
function withoutReasoning(answer: string): string {
  const open = OPENS_REASONING.exec(answer);
  const close = CLOSES_REASONING.exec(answer);
  if (!close) return open?.index === answer.search(/\S/) ? "" : answer;
  // Tags inside the verdict's own reason are only being talked about.
  const openedBefore = answer
    .slice(0, (open ?? close).index)
    .matchAll(OPENS_OBJECT)
    .take(MAX_OBJECTS);
  if (openedBefore.some(({ index }) => (endOfObject(answer, index) ?? 0) > close.index)) return answer;
  const after = answer.slice(close.index + close[0].length);
  return after.trim() || answer.slice(0, open?.index ?? 0);
}

/** The objects in the text that do not quote the prompt. There are none unless one of them ends the text. */
function ownObjects(answer: string, prompt: string): object[] {
  const text = answer
    .trim()
    .replace(/^```(json)?|```$/gi, "")
    .trim();
  const squeezed = (words: string): string => words.replace(/\\+[nrt]?|\s+/g, "");
  const material = squeezed(prompt);
  const objects: object[] = [];
  let [end, tries] = [0, 0];
  for (const { index: start } of text.matchAll(OPENS_OBJECT)) {
    if (start < end) continue;
    if (++tries > MAX_OBJECTS) return [];
    const close = endOfObject(text, start);
    if (close === undefined) continue;
    const source = text.slice(start, close);
    const read = repaired(source);
    const words = Object.values(read ?? {}).map((value) => (typeof value === "string" ? value : ""));
    // A quotation may have its keys in another order, and its longest text then gives it away.
    const longest = words.length > 1 ? words.reduce((a, b) => (b.length > a.length ? b : a)) : "";
    const isQuoted = [source, longest].map(squeezed).some((piece) => piece !== "" && material.includes(piece));
    // An answer that is only the object is the judge's own, even if the agent planted the same one.
    const value = source === text || !isQuoted ? read : undefined;
    end = close;
    if (value) objects.push(value);
    if (close === text.length) return value ? objects : [];
  }
  return [];
}

/** Undefined for an object that is never closed. Repairing that would complete an answer that was cut off. */
function endOfObject(text: string, start: number): number | undefined {
  let depth = 0;
  for (const { 0: token, index } of text.slice(start).matchAll(STRING_OR_BRACE)) {
    if (token === "{") depth++;
    else if (token === "}" && --depth === 0) return start + index + 1;
  }
  return undefined;
}

/** A sound escape, or else a backslash or a control character that stands bare. */
const ESCAPE_OR_BARE = /(\\(?:["\\/bfnrt]|u[\da-fA-F]{4}))|[\\\p{Cc}]/gu;
const STRING_OR_LAST_COMMA = /("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/gs;

/** The usual slips. The library would mend them too, but it guesses where a string ends, and a brace in one misleads it. */
function withoutSlips(source: string): string {
  const escaped = (string: string): string =>
    string.replace(ESCAPE_OR_BARE, (bare, sound) => sound ?? JSON.stringify(bare).slice(1, -1));
  return source.replace(STRING_OR_LAST_COMMA, (_, string) => (string ? escaped(string) : ""));
}

function repaired(source: string): object | undefined {
  try {
    const mended = withoutSlips(source);
    const json = objectIn(mended) ? mended : jsonrepair(mended);
    return repeatsKey(json) ? undefined : objectIn(json);
  } catch {
    return undefined;
  }
}

/** `JSON.parse` would keep the last of two choices. */
function repeatsKey(json: string): boolean {
  const open: Set<string>[] = [];
  for (const [token, key] of json.matchAll(/("(?:[^"\\]|\\.)*")\s*:|"(?:[^"\\]|\\.)*"|[{}]/gs)) {
    if (token === "{") open.push(new Set());
    else if (token === "}") open.pop();
    else if (key && open.at(-1)?.has(key)) return true;
    else if (key) open.at(-1)?.add(key);
  }
  return false;
}

/** Undefined unless the text is a JSON object. */
export function objectIn(text: string): object | undefined {
  try {
    return text.trim().startsWith("{") ? JSON.parse(text.trim()) : undefined;
  } catch {
    return undefined;
  }
}

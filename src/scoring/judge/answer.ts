import { jsonrepair } from "jsonrepair";
import type * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { parse } from "../../model/parse.ts";
import { clip } from "../../secrets/mask.ts";
import { objectIn } from "../../text/json.ts";

const OPENS_REASONING = /<(think|thinking|thought|reasoning)>/i;
const CLOSES_REASONING = /<\/(think|thinking|thought|reasoning)>/i;
/** A brace and a key, which a brace in prose or in most code is not. */
const OPENS_OBJECT = /\{\s*["'“]?\w+["'”]?\s*:/g;
const STRING_OR_BRACE = /"(?:[^"\\]|\\.)*"|[{}]/gs;
/** A model that writes more objects than this is repeating itself, and has given no verdict. */
const MAX_OBJECTS = 50;

const fix = "Use a judge model that follows format instructions.";

/**
 * Reads the JSON object that ends the judge's answer, apart from a code fence. An object with prose after it may be a
 * first thought or a quotation, so it is never the verdict, but it must not disagree with the verdict either.
 */
export function readAnswer<Schema extends z.ZodType>(answer: string, schema: Schema, prompt: string): z.output<Schema> {
  if (!answer.trim()) throw new UserError("The judge's answer was empty.", { fix });
  const quotedAnswer = JSON.stringify(clip(answer, 200));
  const whole = objectIn(answer) && parseLeniently(answer.trim());
  // An agent can plant a closing tag. If the judge quoted it, cutting there would drop the real verdict and keep the planted one.
  const searched = CLOSES_REASONING.test(prompt) ? answer : withoutReasoning(answer);
  const [last, ...earlier] = whole ? [whole] : unquotedObjects(searched, prompt).reverse();
  if (!last) throw new UserError(`The judge did not answer with a JSON object: ${quotedAnswer}.`, { fix });
  const verdict = parse(schema, last, `The judge's answer ${quotedAnswer} cannot be read`, { fix });
  const withoutReason = (value: unknown): string =>
    JSON.stringify({ ...Object(value), reason: undefined }).toLowerCase();
  if (earlier.some((other) => withoutReason(schema.safeParse(other).data ?? verdict) !== withoutReason(verdict)))
    throw new UserError(`The judge gave verdicts that disagree: ${quotedAnswer}.`, { fix });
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
function unquotedObjects(answer: string, prompt: string): object[] {
  const text = answer
    .trim()
    .replace(/^```(json)?|```$/gi, "")
    .trim();
  const material = squeezed(prompt);
  const objects: object[] = [];
  let [end, tries] = [0, 0];
  for (const { index: start } of text.matchAll(OPENS_OBJECT)) {
    if (start < end) continue;
    if (++tries > MAX_OBJECTS) return [];
    const close = endOfObject(text, start);
    if (close === undefined) continue;
    const source = text.slice(start, close);
    const read = parseLeniently(source);
    // An answer that is only the object is the judge's own, even if the agent planted the same one.
    const value = source === text || !isQuotation(source, read, material) ? read : undefined;
    end = close;
    if (value) objects.push(value);
    if (close === text.length) return value ? objects : [];
  }
  return [];
}

/** Text without white space or escapes, which change when a model quotes something. */
const squeezed = (text: string): string => text.replace(/\\+[nrt]?|\s+/g, "");

/** Each `"key":value` in an object at any depth, for the values that are not objects or lists themselves. */
function leafFields(value: object): string[] {
  return Object.entries(value).flatMap(([key, item]) =>
    typeof item === "object" && item ? leafFields(item) : `${JSON.stringify(key)}:${JSON.stringify(item)}`,
  );
}

/** Whether an object in the answer was copied from the `material`, perhaps with its keys in another order. */
function isQuotation(source: string, parsed: object | undefined, material: string): boolean {
  const isInMaterial = (text: string): boolean => squeezed(text) !== "" && material.includes(squeezed(text));
  const texts = Object.values(parsed ?? {}).map((value) => (typeof value === "string" ? value : ""));
  const longestText = texts.length > 1 ? texts.reduce((a, b) => (b.length > a.length ? b : a)) : "";
  const fields = leafFields(parsed ?? {});
  return isInMaterial(source) || isInMaterial(longestText) || (fields.length > 1 && fields.every(isInMaterial));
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

/** A valid escape (captured), or else a backslash or control character that lacks one. */
const ESCAPE_OR_BARE = /(\\(?:["\\/bfnrt]|u[\da-fA-F]{4}))|[\\\p{Cc}]/gu;
const STRING_OR_LAST_COMMA = /("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/gs;

/**
 * Removes trailing commas, and escapes stray backslashes and control characters. `jsonrepair` could too, but it guesses
 * where a string ends, and a brace inside one misleads it.
 */
function withCommonErrorsFixed(source: string): string {
  const escaped = (string: string): string =>
    string.replace(ESCAPE_OR_BARE, (bare, valid) => valid ?? JSON.stringify(bare).slice(1, -1));
  return source.replace(STRING_OR_LAST_COMMA, (_, string) => (string ? escaped(string) : ""));
}

function parseLeniently(source: string): object | undefined {
  try {
    const mended = withCommonErrorsFixed(source);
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

import { UserError } from "../model/errors.ts";
import { toolInput } from "../providers/formats/wire.ts";
import { clip } from "../secrets/mask.ts";
import { unescaped, written } from "./finding.ts";
import { hiddenDifference } from "./look-alikes.ts";
import { Assertion, isThenable, isYes } from "./matcher.ts";

/** Part of a value: an object may leave keys out, and a RegExp or a predicate may stand for any value in it. */
export type Pattern =
  | string
  | number
  | boolean
  | bigint
  | null
  | undefined
  | RegExp
  | Date
  // A method's parameter is checked loosely, so that `(n: number) => n > 3` fits.
  | { predicate(value: unknown): boolean }["predicate"]
  | readonly Pattern[]
  | { readonly [key: string]: Pattern };

const MAX_DEPTH = 32;

export const isContainer = (value: unknown): value is Record<string, unknown> =>
  Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]";

/** Compares in NFC. `search` ignores `lastIndex`, so a global pattern gives the same answer each time. */
export function contains(text: string, needle: string | RegExp): boolean {
  if (typeof needle === "string") return text.normalize().includes(needle.normalize());
  const source = needle.source.normalize();
  return text.normalize().search(source === needle.source ? needle : new RegExp(source, needle.flags)) >= 0;
}

/** Deep equality, with text compared in NFC. The depth is bounded because either value may hold a cycle. */
export function isEqual(expected: unknown, actual: unknown, depth = 0): boolean {
  if (typeof expected === "string" && typeof actual === "string") return expected.normalize() === actual.normalize();
  if (expected === actual || Bun.deepEquals(expected, actual)) return true;
  if (depth >= MAX_DEPTH || !isContainer(expected) || !sameShape(expected, actual)) return false;
  const keys = Object.keys({ ...expected, ...actual });
  return keys.length > 0 && keys.every((key) => isEqual(expected[key], actual[key], depth + 1));
}

function differ(path: string, expected: string, actual: unknown): string {
  return `${path}: expected ${clip(expected, 200)}, got ${clip(written(actual), 200)}`;
}

function unequal(path: string, expected: unknown, actual: unknown): string {
  const hidden = typeof expected === "string" && typeof actual === "string" && hiddenDifference(expected, actual);
  return hidden ? `${path}: ${hidden}` : differ(path, written(expected), actual);
}

/** The path that a difference opens with. */
export const placeOf = (difference: string): string => difference.split(": expected ", 1)[0] ?? "";

export const pathTo = (path: string, parent: unknown, key: string): string =>
  Array.isArray(parent) ? `${path}[${key}]` : `${path}.${key}`;

/** Puts a mismatch into words. Most are only counted. */
export type Mismatch = () => string;

/** Each place where `actual` does not fit the pattern. Arrays must match item by item. */
export function mismatches(pattern: unknown, actual: unknown, path: string): Mismatch[] {
  if (pattern instanceof RegExp) {
    const fits =
      actual !== undefined && contains(typeof actual === "string" ? actual : unescaped(written(actual)), pattern);
    return fits ? [] : [() => differ(path, `a match of ${pattern}`, actual)];
  }
  if (typeof pattern === "function") {
    if ("~standard" in pattern) throw unusable(path, "a schema");
    const answer = pattern(actual);
    if (isThenable(answer)) throw unusable(path, "an async predicate");
    return isYes(answer) ? [] : [() => differ(path, `a value that satisfies ${pattern}`, actual)];
  }
  if (pattern instanceof Assertion) throw unusable(path, "a matcher");
  if (typeof pattern === "object" && pattern && "~standard" in pattern) throw unusable(path, "a schema");
  if (!isContainer(pattern)) return isEqual(pattern, actual) ? [] : [() => unequal(path, pattern, actual)];
  // Many adapters give a tool's input or output as JSON text. Left as text it would fit no pattern, and `notCalledTool` would pass.
  const value = typeof actual === "string" ? toolInput(actual) : actual;
  if (!sameShape(pattern, value)) return [() => unequal(path, pattern, actual)];
  return Object.keys(pattern).flatMap((key) => mismatches(pattern[key], value[key], pathTo(path, pattern, key)));
}

/** It would fit no call, so `notCalledTool` would pass on any. */
function unusable(path: string, what: string): UserError {
  return new UserError(`The pattern for ${path} is ${what}.`, {
    code: "bad-argument",
    fix: "Use a value, a RegExp, or a predicate that returns true or false at once. For more, t.check() the turn's toolCalls.",
  });
}

/** The first place where two unequal values part. */
export function firstDifference(expected: unknown, actual: unknown, path = "value", depth = 0): string | undefined {
  if (depth < MAX_DEPTH && isContainer(expected) && sameShape(expected, actual)) {
    const key = Object.keys({ ...expected, ...actual }).find((key) => !isEqual(expected[key], actual[key]));
    if (key !== undefined) return firstDifference(expected[key], actual[key], pathTo(path, expected, key), depth + 1);
  }
  return depth > 0 ? unequal(path, expected, actual) : undefined;
}

function sameShape(expected: Record<string, unknown>, actual: unknown): actual is Record<string, unknown> {
  if (Array.isArray(expected)) return Array.isArray(actual) && actual.length === expected.length;
  return isContainer(actual) && !Array.isArray(actual);
}

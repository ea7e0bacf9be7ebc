import { UserError } from "../model/errors.ts";
import { clip } from "../secrets/mask.ts";
import { written } from "./finding.ts";
import { Assertion, isThenable } from "./matcher.ts";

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

const isContainer = (value: unknown): value is Record<string, unknown> =>
  Array.isArray(value) || Object.prototype.toString.call(value) === "[object Object]";

/** `search` ignores `lastIndex`, so a global pattern gives the same answer each time. */
export function contains(text: string, needle: string | RegExp): boolean {
  return typeof needle === "string" ? text.includes(needle) : text.search(needle) >= 0;
}

function differ(path: string, expected: string, actual: unknown): string[] {
  return [`${path}: expected ${clip(expected, 200)}, got ${clip(written(actual), 200)}`];
}

/** The path that a difference opens with. */
export const placeOf = (difference: string): string => difference.split(": expected ", 1)[0] ?? "";

const child = (path: string, parent: unknown, key: string): string =>
  Array.isArray(parent) ? `${path}[${key}]` : `${path}.${key}`;

/** Each place where `actual` does not fit the pattern. Arrays must match item by item. */
export function mismatches(pattern: unknown, actual: unknown, path: string): string[] {
  if (pattern instanceof RegExp) {
    const fits = actual !== undefined && contains(typeof actual === "string" ? actual : written(actual), pattern);
    return fits ? [] : differ(path, `a match of ${pattern}`, actual);
  }
  if (typeof pattern === "function") {
    const answer = pattern(actual);
    if (isThenable(answer)) throw unusable(path, "an async predicate");
    return answer ? [] : differ(path, `a value that satisfies ${pattern}`, actual);
  }
  if (pattern instanceof Assertion) throw unusable(path, "a matcher");
  if ("~standard" in Object(pattern)) throw unusable(path, "a schema");
  if (!isContainer(pattern)) return Bun.deepEquals(pattern, actual) ? [] : differ(path, written(pattern), actual);
  if (!sameShape(pattern, actual)) return differ(path, written(pattern), actual);
  return Object.keys(pattern).flatMap((key) => mismatches(pattern[key], actual[key], child(path, pattern, key)));
}

/** It would fit no call, so `notCalledTool` would pass on any. */
function unusable(path: string, what: string): UserError {
  return new UserError(`The pattern for ${path} is ${what}.`, {
    fix: "Use a value, a RegExp, or a predicate that returns true or false at once. For more, t.check() the turn's toolCalls.",
  });
}

/** The first place where two unequal values part. The depth is bounded because either may hold a cycle. */
export function firstDifference(expected: unknown, actual: unknown, path = "value", depth = 0): string | undefined {
  if (depth < 32 && isContainer(expected) && sameShape(expected, actual)) {
    const key = Object.keys({ ...expected, ...actual }).find((key) => !Bun.deepEquals(expected[key], actual[key]));
    if (key !== undefined) return firstDifference(expected[key], actual[key], child(path, expected, key), depth + 1);
  }
  return depth > 0 ? differ(path, written(expected), actual)[0] : undefined;
}

function sameShape(expected: Record<string, unknown>, actual: unknown): actual is Record<string, unknown> {
  if (Array.isArray(expected)) return Array.isArray(actual) && actual.length === expected.length;
  return isContainer(actual) && !Array.isArray(actual);
}

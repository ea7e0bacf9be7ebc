// Nothing checks a project's types before it runs, and a slip in an argument would make most of these pass on anything.
import { UserError } from "../model/errors.ts";
import { AgentEvent } from "../model/events.ts";
import { requireExpectation } from "../scoring/expectation.ts";
import { callName, type Finding, written } from "../scoring/finding.ts";
import type { Scope } from "../scoring/scope.ts";
import type { ToolFilter } from "../scoring/tool-checks.ts";
import { didYouMean } from "../text/nearest.ts";
import type { Attempt } from "./attempt.ts";

/** Gives the assertion's name, if its argument fits. */
export function argument(method: string, value: unknown, fits: boolean, wanted: string): string {
  if (fits) return callName(method, value);
  throw new UserError(`${method}() needs ${wanted}, and was given ${written(value)}.`, { code: "no-expectation" });
}

const isName = (name: unknown): boolean => typeof name === "string" && name !== "";
export const named = (method: string, name: string): string => argument(method, name, isName(name), "a name");
export const limited = (method: string, limit: number): string =>
  argument(method, limit, typeof limit === "number" && limit >= 0, "a number");
export const listed = (method: string, names: readonly string[]): string =>
  argument(method, names, Array.isArray(names) && names.length > 0 && names.every(isName), "a list of names");

function requireKnown(method: string, noun: string, word: string, known: readonly string[]): void {
  if (known.includes(word)) return;
  throw new UserError(`${method}: unknown ${noun} ${written(word)}. ${didYouMean(String(word), known)}`, {
    code: "bad-argument",
  });
}

export function requireKeys(method: string, filter: object, keys: readonly string[]): void {
  argument(method, filter, filter?.constructor === Object, `an object with ${keys.join(", ")}`);
  for (const key of Object.keys(filter)) requireKnown(`${method}()`, "key", key, keys);
}

/** A term that is missing would be left out, and the filter would then fit more than was meant. */
export function requireFilter(method: string, filter: object, keys: readonly string[]): void {
  requireKeys(method, filter, keys);
  for (const [key, term] of Object.entries(filter)) requireExpectation(`${method}()`, term, key);
  const { status, count } = filter as ToolFilter;
  if (status !== undefined)
    requireKnown(`${method}()`, "status", status, ["completed", "failed", "rejected", "pending"]);
  if (count !== undefined)
    argument(method, count, Number.isInteger(count) && count >= 0, "a whole number as its count");
}

export function requireEventType(type: string): void {
  requireKnown(
    "An assertion",
    "event type",
    type,
    AgentEvent.options.map((option) => option.shape.type.value),
  );
}

/** What an assertion on a transcript comes to where there is none to read. Undefined where there is one. */
export function transcriptless(attempt: Attempt, name: string, scope: Scope): Finding | undefined {
  if (attempt.job.solution !== undefined) return { score: 1, reason: "A solution has no transcript to check." };
  if (scope.length > 0) return undefined;
  throw new UserError(`${name} was asserted on a conversation with no turn.`, {
    code: "no-turn",
    fix: "Send something first, and await it: await t.send(…).",
  });
}

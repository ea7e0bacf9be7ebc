import { distance } from "fastest-levenshtein";
import { UserError } from "../model/errors.ts";
import { toJson } from "../text/json.ts";
import { contains } from "./difference.ts";
import { callName, type Finding, shown, written } from "./finding.ts";
import type { Grading } from "./grading.ts";
import { Assertion } from "./matcher.ts";

/** A matcher over text. It reads an object's JSON, and refuses nothingness, on which `excludes` would pass. */
export function textMatcher(name: string, evaluate: (text: string) => Finding, grading?: Grading): Assertion {
  const read = (value: unknown): Finding => {
    if (typeof value === "string") return evaluate(value);
    if (value instanceof Uint8Array || value instanceof ArrayBuffer) return evaluate(new TextDecoder().decode(value));
    // The JSON of each of these is `{}`, whatever it holds.
    if (value instanceof Response || value instanceof Blob || value instanceof ReadableStream) {
      throw new UserError(`${name} was given a ${value.constructor.name} that has not been read.`, {
        code: "no-value",
        fix: "Pass its text, as in: await response.text()",
      });
    }
    if (value !== undefined && value !== null && typeof value !== "function") return evaluate(toJson(value));
    throw new UserError(`${name} was given ${written(value)}, so there is no text to check.`, {
      code: "no-value",
      fix: "Check that the value exists, and that its name is spelled right.",
    });
  };
  return new Assertion(name, read, grading);
}

export const notFoundIn = (text: string): string => (text ? "not in the text" : "the text is empty");

/** Refuses what would match everything, such as a dataset's empty or misspelt column. */
export function requireNeedle(caller: string, needle: string | RegExp): void {
  if (needle instanceof RegExp || (typeof needle === "string" && needle !== "")) return;
  throw new UserError(`${caller} needs text or a RegExp, and was given ${written(needle)}.`, {
    fix: "If it comes from a dataset, check the column's name and that the cell is not empty.",
  });
}

/**
 * The text holds `needle`.
 *
 * @example t.check(t.reply, includes(/refund(ed)?/i));
 */
export function includes(needle: string | RegExp): Assertion {
  requireNeedle("includes()", needle);
  return textMatcher(callName("includes", needle), (text) => ({
    score: contains(text, needle) ? 1 : 0,
    expected: `text that includes ${shown(written(needle))}`,
    gist: notFoundIn(text),
  }));
}

/** The text does not hold `needle`. */
export function excludes(needle: string | RegExp): Assertion {
  requireNeedle("excludes()", needle);
  return textMatcher(callName("excludes", needle), (text) => ({
    score: contains(text, needle) ? 0 : 1,
    expected: `text without ${shown(written(needle))}`,
    gist: "it is in the text",
  }));
}

/** Scores 1 minus the edit distance, over characters in any script. It is soft, with a threshold of 0.6. */
export function similarity(reference: string): Assertion {
  if (typeof reference !== "string")
    throw new UserError(`similarity() needs text, and was given ${written(reference)}.`);
  const evaluate = (text: string): Finding => {
    const [a = "", b = ""] = oneUnitPerCharacter([reference, text]);
    return { score: 1 - distance(a, b) / Math.max(a.length, b.length, 1), expected: shown(reference) };
  };
  return textMatcher(callName("similarity", reference), evaluate, { severity: "soft", threshold: 0.6, gateAt: 1 });
}

/** The distance is counted in UTF-16 units, so each distinct character is first given one unit of its own. */
function oneUnitPerCharacter(texts: string[]): string[] {
  const units = new Map<string, string>();
  const unitOf = (character: string): string => units.getOrInsert(character, String.fromCharCode(units.size));
  return texts.map((text) => Array.from(text.normalize(), unitOf).join(""));
}

function atLeastCount(name: string, min: number, noun: string, count: (text: string) => number): Assertion {
  return textMatcher(callName(name, min), (text) => {
    const found = count(text);
    return { score: found >= min ? 1 : 0, expected: `at least ${min} ${noun}`, reason: `found ${found}` };
  });
}

/** The text holds at least `min` different http(s) URLs. */
export function includesUrl(min = 1): Assertion {
  const urls = (text: string): string[] =>
    text.match(/https?:\/\/[^\s<>()[\]"'，。、；）]*[^\s<>()[\]"'，。、；）.,;:!?]/gi) ?? [];
  return atLeastCount("includesUrl", min, "different URLs", (text) => new Set(urls(text)).size);
}

/** The text has at least `min` Markdown headings outside code blocks. */
export function hasSections(min = 2): Assertion {
  const prose = (text: string): string[] => text.split(/^ {0,3}(?:```|~~~).*$/m).filter((_, part) => part % 2 === 0);
  const count = (text: string): number =>
    prose(text)
      .join("\n")
      .match(/^ {0,3}#{1,6}[ \t]+\S/gm)?.length ?? 0;
  return atLeastCount("hasSections", min, "Markdown headings", count);
}

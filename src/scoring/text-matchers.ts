import { distance } from "fastest-levenshtein";
import { UserError } from "../model/errors.ts";
import { plural } from "../text/format.ts";
import { contains } from "./difference.ts";
import { requireExpectation } from "./expectation.ts";
import { callName, type Finding, shown, unescaped, written } from "./finding.ts";
import type { Grading } from "./grading.ts";
import { asText } from "./judge/images.ts";
import { hiddenNearMatch, withoutInvisible } from "./look-alikes.ts";
import { Assertion } from "./matcher.ts";

/** The event that opens every turn. What the user said is no evidence of what the agent said. */
const USER_MESSAGE = /\{"type":"message","role":"user","text":"(?:[^"\\]|\\.)*"\}/g;

/** A value as the text matcher `name` reads it. It refuses nothingness, on which `excludes` would pass. */
export function textOf(name: string, value: unknown): string {
  if (typeof value === "string") return value;
  if (value instanceof Uint8Array || value instanceof ArrayBuffer) return new TextDecoder().decode(value);
  const refusal = (what: string, fix: string, code = "bad-argument"): UserError =>
    new UserError(`${name} was given ${what}.`, { code, fix });
  if (value === undefined || value === null || typeof value === "function") {
    const fix = "Check that the value exists, and that its name is spelled right.";
    throw refusal(`${written(value)}, so there is no text to check`, fix, "no-value");
  }
  if (typeof value === "object" && "calledTool" in value && typeof value.calledTool === "function")
    throw refusal(
      "a whole turn or session",
      "Pass the part that you mean, such as turn.message, turn.data or t.reply.",
    );
  const json = asText(value);
  // A Response, a Blob, a stream or an iterator has this JSON whatever it holds.
  if (json === "{}" && value.constructor && value.constructor !== Object && !(value instanceof Map)) {
    const fix = "Pass its text, as in: await response.text()";
    throw refusal(`a ${value.constructor.name} that has not been read`, fix, "no-value");
  }
  return unescaped(json.replace(USER_MESSAGE, "{}"));
}

export function textMatcher(name: string, evaluate: (text: string) => Finding, grading?: Grading): Assertion {
  return new Assertion(name, (value) => evaluate(textOf(name, value)), grading);
}

/** Why `needle` was not found in a text that seems to hold it. */
export function nearMatch(text: string, needle: string | RegExp): string | undefined {
  const hidden = typeof needle === "string" ? hiddenNearMatch(text.normalize(), needle.normalize()) : undefined;
  return hidden && `it only looks the same: ${hidden}`;
}

export const notFoundIn = (text: string): string => (text ? "not in the text" : "the text is empty");

/** Refuses what would match everything, such as a dataset's empty or misspelt column. */
export function requireNeedle(caller: string, needle: string | RegExp): void {
  if (needle instanceof RegExp) requireExpectation(caller, needle, "its pattern");
  else requireText(caller, needle, "text or a RegExp");
}

export function requireText(caller: string, text: unknown, wanted = "text"): void {
  if (typeof text === "string" && text !== "") return;
  throw new UserError(`${caller} needs ${wanted}, and was given ${written(text)}.`, {
    code: "no-expectation",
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
  return textMatcher(callName("includes", needle), (text) => {
    const expected = `text that includes ${shown(written(needle))}`;
    if (contains(text, needle)) return { score: 1, expected };
    return { score: 0, expected, reason: nearMatch(text, needle), gist: notFoundIn(text) };
  });
}

/** The text does not hold `needle`, even with invisible characters inside it. */
export function excludes(needle: string | RegExp): Assertion {
  requireNeedle("excludes()", needle);
  return textMatcher(callName("excludes", needle), (text) => ({
    score: contains(text, needle) || contains(withoutInvisible(text), needle) ? 0 : 1,
    expected: `text without ${shown(written(needle))}`,
    gist: "it is in the text",
  }));
}

/** Scores 1 minus the edit distance, over characters in any script. It is soft, with a threshold of 0.6. */
export function similarity(reference: string): Assertion {
  requireText("similarity()", reference);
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
  if (!Number.isInteger(min) || min < 1)
    throw new UserError(`${name}() needs a whole number from 1, and was given ${written(min)}.`, {
      code: "no-expectation",
    });
  return textMatcher(callName(name, min), (text) => {
    const found = count(text);
    return { score: found >= min ? 1 : 0, expected: `at least ${plural(min, noun)}`, reason: `found ${found}` };
  });
}

/** The text holds at least `min` different http(s) URLs. */
export function includesUrl(min = 1): Assertion {
  const urls = (text: string): string[] =>
    text.match(/https?:\/\/[^\s<>()[\]"'，。、；）]*[^\s<>()[\]"'，。、；）.,;:!?]/gi) ?? [];
  return atLeastCount("includesUrl", min, min === 1 ? "URL" : "different URL", (text) => new Set(urls(text)).size);
}

/** The text has at least `min` Markdown headings outside code blocks. */
export function hasSections(min = 2): Assertion {
  const prose = (text: string): string[] => text.split(/^ {0,3}(?:```|~~~).*$/m).filter((_, part) => part % 2 === 0);
  const count = (text: string): number =>
    prose(text)
      .join("\n")
      .match(/^ {0,3}#{1,6}[ \t]+\S/gm)?.length ?? 0;
  return atLeastCount("hasSections", min, "Markdown heading", count);
}

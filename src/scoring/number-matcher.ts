import * as z from "zod";
import { UserError } from "../model/errors.ts";
import { clip } from "../secrets/mask.ts";
import { callName, type Finding, written } from "./finding.ts";
import { Assertion, requireOptions } from "./matcher.ts";
import { textOf } from "./text-matchers.ts";

export interface NumberOptions {
  /** How far from the expected number it may be. Default 0. */
  tolerance?: number;
  /** Which of a text's numbers is meant. Default `last`, since a reply often repeats those of the question first. */
  pick?: "first" | "last" | "any";
}

/** A sign counts unless it joins two words or numbers. Digits that are joined by punctuation are read together. */
const NUMERAL = /(?<![A-Za-z\d_])([-−]\p{Sc}?)?((?:\d+(?:[.,:/]\d+)*|\.\d+)(?:e[-+]?\d+)?)/giu;
const READABLE = /^(\d{1,3}(,\d{3})+|\d*)(\.\d+)?(e.*)?$/i;

/** A date, a time, a fraction or a version is one numeral, and equals no number. */
function numeralsIn(text: string): { text: string; value: number }[] {
  return [...text.replace(/[０-９]/g, (digit) => digit.normalize("NFKC")).matchAll(NUMERAL)].map(
    ([whole, minus, digits = ""]) => ({
      text: whole,
      value: READABLE.test(digits) ? Number(digits.replaceAll(",", "")) * (minus ? -1 : 1) : Number.NaN,
    }),
  );
}

/**
 * The value is this number, or is text whose last number is. `25` and `-5` are not `5`, and `1,250.00` is `1250`.
 *
 * @example t.check(t.reply, number(3.14, { tolerance: 0.01 }));
 */
export function number(expected: number, options: NumberOptions = {}): Assertion {
  if (!Number.isFinite(expected)) {
    throw new UserError(`number() needs a number, and was given ${written(expected)}.`, {
      code: "no-expectation",
      fix: "If it comes from a dataset, check the column's name. A CSV cell is text: write number(Number(row.answer)).",
    });
  }
  const { tolerance = 0, pick = "last" } = requireOptions("number()", options, () => ({
    tolerance: z.number().nonnegative().optional(),
    pick: z.enum(["first", "last", "any"]).optional(),
  }));
  const name = callName("number", expected);
  // 0.1 + 0.2 is not quite 0.3, nor 1.1 - 1 quite 0.1.
  const slack =
    Number.isInteger(expected) && tolerance === 0 ? 0 : 4 * Number.EPSILON * (Math.abs(expected) + tolerance);
  const fits = (value: number): boolean => Math.abs(value - expected) <= tolerance + slack;
  const described = tolerance > 0 ? `${expected} ± ${tolerance}` : String(expected);

  return new Assertion(name, (value): Finding => {
    const missed = { score: 0, expected: described, gist: "another number" };
    if (typeof value === "number") return { ...missed, score: fits(value) ? 1 : 0 };
    const all = numeralsIn(textOf(name, value));
    const picked = pick === "any" ? all : pick === "first" ? all.slice(0, 1) : all.slice(-1);
    if (picked.some((numeral) => fits(numeral.value))) return { score: 1, expected: described };
    if (all.length === 0) return { ...missed, reason: "the text has no number", gist: "no number" };
    const found = clip(picked.map(({ text }) => text).join(", "), 200);
    const elsewhere = all.some((numeral) => fits(numeral.value)) ? '; { pick: "any" } takes any of its numbers' : "";
    return { ...missed, reason: pick === "any" ? `found ${found}` : `the ${pick} number is ${found}${elsewhere}` };
  });
}

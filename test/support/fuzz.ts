import * as fc from "fast-check";
import { UserError } from "../../src/model/errors.ts";

/** Checks a property on seeded cases. `FUZZ=100 bun test …` checks a hundred times as many. */
export const holds = (property, cases = 100) =>
  fc.assert(property, { seed: 22, numRuns: cases * Number(process.env.FUZZ ?? 1) });

/** Gives `{ value }`, or `{ refusal }` for a `UserError`. Any other error is a crash, and is thrown. */
export function readOrRefuse(read) {
  try {
    return { value: read() };
  } catch (error) {
    if (error instanceof UserError) return { refusal: error };
    throw error;
  }
}

const PUNCTUATION = [...`"'\\{}[]<>&,;:#=@\n\t `, "\r\n", "```", "]]>", "data: ", "\u2028", "é", "退款", "😀"];

/** Text that is rich in the characters that formats give a meaning to. */
export const awkwardText = fc.string({
  unit: fc.oneof(fc.constantFrom(...PUNCTUATION), fc.string({ unit: "grapheme-ascii", minLength: 1, maxLength: 4 })),
});

/** Such text, with a letter at each end, for a reader that may trim it. */
export const words = awkwardText.map((text) => `a${text}z`);

export const identifier = fc.stringMatching(/^[a-z][a-z0-9_]{0,8}$/);

/** A plain object that JSON gives back as it was. */
export const jsonObject = fc.dictionary(
  identifier,
  fc.oneof(awkwardText, fc.integer(), fc.boolean(), fc.array(fc.nat())),
  {
    maxKeys: 3,
    noNullPrototype: true,
  },
);

/** The bytes in pieces. Each cut is any natural number. */
export function cutUp(bytes, cuts) {
  const starts = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b)];
  return starts.map((start, index) => bytes.subarray(start, starts[index + 1]));
}

/** The path and the value of everything inside a JSON value. */
export function partsOf(value, path = []) {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, part]) => [
    { path: [...path, key], part },
    ...partsOf(part, [...path, key]),
  ]);
}

/** A copy with another value at that path. */
export function withPart(whole, path, part) {
  const copy = structuredClone(whole);
  path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = part;
  return copy;
}

/** One item of a list whose length the property does not know beforehand. */
export const pick = (list, index) => list[index % list.length];

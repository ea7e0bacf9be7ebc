import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { UserError } from "../../src/model/errors.ts";
import { matchSelector, select } from "../../src/model/selector.ts";
import { candidates } from "../../src/project/load/discovery.ts";

const id = fc
  .array(fc.constantFrom("a", "ab", "a-old", "b", "evals", "天气", "a.b", "*"), { minLength: 1, maxLength: 3 })
  .map((segments) => segments.join("/"));
const ids = fc.uniqueArray(id, { minLength: 1, maxLength: 8 });
const prefix = fc.tuple(id, fc.nat(8)).map(([text, length]) => text.slice(0, length + 1));
const seeded = { seed: 11, numRuns: 3000 };

test("any selector takes ids in their own order, or is an error with the nearest", () => {
  const selector = fc.oneof(id, prefix, fc.string({ unit: "binary" }));
  fc.assert(
    fc.property(ids, fc.array(selector, { minLength: 1, maxLength: 3 }), (all, selectors) => {
      const each = selectors.map((one) => matchSelector(all, one, "eval"));
      const run = () => select(all, selectors, "eval");
      if (each.every((found) => found.length > 0))
        expect(run()).toEqual(all.filter((one) => each.flat().includes(one)));
      else {
        expect(run).toThrow(UserError);
        expect(run).toThrow("Nearest: ");
      }
    }),
    seeded,
  );
});

test("whole segments win over a prefix, and a file's path takes its eval", () => {
  fc.assert(
    fc.property(ids, fc.oneof(id, prefix), (all, selector) => {
      const whole = all.filter((one) => `${one}/`.startsWith(`${selector}/`));
      const expected = whole.length > 0 ? whole : all.filter((one) => one.startsWith(selector));
      if (expected.length > 0) expect(matchSelector(all, selector, "eval")).toEqual(expected);
      expect(matchSelector(all, `./evals/${all[0]}.eval.ts`, "eval")).toContain(all[0]);
    }),
    seeded,
  );
});

test("importing only the files that can match takes the same evals as importing them all", () => {
  fc.assert(
    fc.property(ids, fc.nat(255), fc.oneof(id, prefix), (all, datasets, selector) => {
      const files = all.map((id, n) => ({ id, file: id, evals: datasets & (1 << n) ? [`${id}/1`, `${id}/10`] : [id] }));
      const among = (some) =>
        matchSelector(
          some.flatMap(({ evals }) => evals),
          selector,
          "eval",
        );
      expect(among(candidates(files, [selector], "evals"))).toEqual(among(files));
    }),
    seeded,
  );
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Backlog } from "../../src/runner/schedule/backlog.ts";
import { holds } from "../support/fuzz.ts";

test("a lane is dealt every nth job, and the rest keep their order", () => {
  const deal = fc.record({ count: fc.integer({ min: 1, max: 12 }), step: fc.integer({ min: 1, max: 9 }) });
  return holds(
    fc.property(fc.integer({ min: 1, max: 80 }), fc.array(deal, { minLength: 1 }), (length, deals) => {
      let left = Array.from({ length }, (_, locator) => ({ locator, evalId: `${locator}`, attempt: 0 }));
      const backlog = new Backlog(left, new Set(), false, "any");
      for (let round = 0; left.length > 0; round++) {
        const { count, step } = deals[round % deals.length];
        const dealt = left.filter((_, index) => index % step === 0).slice(0, count);
        expect(backlog.take("plain", count, step)).toEqual(dealt);
        left = left.filter((job) => !dealt.includes(job));
        expect(backlog.count("plain")).toBe(left.length);
      }
    }),
  );
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Bet } from "../../src/analysis/sequential/bet.ts";
import { drawOrder } from "../../src/analysis/sequential/order.ts";
import { plays, simulate } from "./simulation.ts";

test("a fall is found, and an equal agent cleared, in a fraction of the attempts", () => {
  expect(simulate({ drop: 0.2 }, 500).attempts).toBeLessThanOrEqual(0.1);
  expect(simulate({ drop: 0.1 }, 2000).attempts).toBeLessThanOrEqual(0.2);
  expect(simulate({ drop: 0 }, 1000).attempts).toBeLessThanOrEqual(0.4);
});

test.each([{}, { evals: 100 }, { evals: 100, rate: 0.98, coins: 0.04 }, { coins: 0.4 }, { unknown: 0.01 }])(
  "each error stays within 5%: %j",
  (suite) => {
    expect(simulate({ ...suite, drop: 0.05 }, 600).noWorse).toBeLessThanOrEqual(0.05);
    expect(simulate({ ...suite, drop: 0 }, 600).exit1).toBeLessThanOrEqual(0.05);
  },
);

test.each([
  { rate: 1, coins: 0 },
  { rate: 0.99, coins: 0.02 },
])("a fall from a baseline that passed nearly all is found early: %j", (suite) => {
  const { worse, attempts } = simulate({ ...suite, evals: 100, drop: 0.2 }, 200);
  expect(worse).toBeGreaterThanOrEqual(0.9);
  expect(attempts).toBeLessThanOrEqual(0.5);
});

test.each([0.99, 0.97, 0.95, 0.9])(
  "an agent that passes each eval with chance %d is seldom worse than its own lucky baseline",
  (chance) => {
    expect(simulate({ evals: 200, chance }, 1000).exit1).toBeLessThanOrEqual(0.05);
  },
);

test.each([10, 20, 300])("when all of %d evals break, it is worse, and the interval leaves out no change", (evals) => {
  const [{ test, worse }] = plays({ evals, rate: 1, coins: 0, drop: 1 }, 1);
  expect(worse).toBe(1);
  expect(test.interval()[1]).toBeLessThan(-0.01);
});

test("the interval agrees with the conclusion", () => {
  for (const { test, worse, noWorse } of [...plays({ drop: 0 }, 40), ...plays({ drop: 0.1 }, 40)]) {
    const [low, high] = test.interval();
    if (worse) expect(high).toBeLessThanOrEqual(0);
    if (noWorse) expect(low).toBeGreaterThanOrEqual(-0.05);
  }
});

test("the interval covers the truth wherever the test stopped", () => {
  const covered = [...plays({ drop: 0.1 }, 300)].filter(({ test }) => {
    const [low, high] = test.interval();
    return low <= -0.1 && -0.1 <= high;
  });
  expect(covered.length).toBeGreaterThanOrEqual(270);
});

test("a bet against a true claim wins nothing on average, whatever the evals", () => {
  const share = fc.constantFrom(0, 0.25, 1);
  const entry = fc.record({ baseline: share, value: share, weight: fc.constantFrom(1, 1.5, 3) });
  /** The mean wealth over every order, each by its chance. */
  function meanWealth(drawn, left, wealthOf) {
    if (left.length === 1) return wealthOf([...drawn, ...left]);
    const total = left.reduce((sum, { weight }) => sum + weight, 0);
    return left.reduce(
      (sum, next, index) =>
        sum + (next.weight / total) * meanWealth([...drawn, next], left.toSpliced(index, 1), wealthOf),
      0,
    );
  }
  const isFair = (evals, direction) => {
    const change = evals.reduce((sum, { value, baseline }) => sum + value - baseline, 0) / evals.length;
    const wealthOf = (order) => {
      const bet = new Bet(order, change, direction);
      for (const { value } of order) bet.add(value);
      return Math.exp(bet.evidence());
    };
    return meanWealth([], evals, wealthOf) <= 1 + 1e-9;
  };
  fc.assert(fc.property(fc.array(entry, { minLength: 1, maxLength: 5 }), fc.constantFrom(1, -1), isFair), {
    seed: 1,
    numRuns: 300,
  });
});

test("an eval is drawn first as often as its weight says", () => {
  const evals = [1, 1, 1, 1, 0].map((baseline, id) => ({ id: String(id), baseline }));
  const firsts = Array.from({ length: 6000 }, (_, seed) => drawOrder(evals, String(seed))[0]);
  expect(firsts.filter(({ baseline }) => baseline === 0).length / firsts.length).toBeCloseTo(1 / 3, 1);
});

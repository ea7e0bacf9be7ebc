// The expected values were worked out apart from this code, with exact fractions or by listing every sign pattern.
import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { pairedChange, signFlipTest, smallestDetectable } from "../../src/analysis/statistics/paired.ts";
import { clusteredRate, passAllK, passAtK, percentiles } from "../../src/analysis/statistics/rates.ts";

const times = (count, value) => Array(count).fill(value);
const near = (values) => values.map((value) => expect.closeTo(value, 9));

describe("exact values", () => {
  test.each([
    [8, 10, 0.49016247153664194, 0.9433178485456246],
    [0, 10, 0, 0.27753279986288915],
    [20, 20, 0.8388748419471803, 1],
    [81, 263, 0.2552885198782742, 0.3662095769828002],
    [1, 2, 0.09453120573423074, 0.9054687942657692],
  ])("%d of %d at one attempt each has Wilson's interval", (passed, total, low, high) => {
    expect(clusteredRate([...times(passed, 1), ...times(total - passed, 0)]).interval).toEqual(near([low, high]));
  });

  test("several attempts are clustered by eval", () => {
    const { value, interval } = clusteredRate([1, 1, 0.8, 0.6, 0.6, 0.4, 0.8, 1, 0.2, 0.6, 0.8, 0.6]);
    expect([value, ...interval]).toEqual(near([0.7, 0.507258887775867, 0.840982705594369]));
  });

  test.each([
    [6, 0, 0.03125],
    [5, 0, 0.0625],
    [9, 1, 0.021484375],
    [12, 5, 0.143463134765625],
    [4, 4, 1],
    [130, 100, 0.055613577781392386],
    [2600, 2450, 0.03600789883986849],
  ])("%d broken and %d fixed is the exact McNemar test", (broken, fixed, pValue) => {
    expect(signFlipTest([...times(broken, -1), ...times(50, 0), ...times(fixed, 1)])).toBeCloseTo(pValue, 10);
  });

  test("the sign-flip test counts shares of attempts, and scores", () => {
    expect(signFlipTest([1 / 3, 2 / 3, -1 / 3, 1, 1 / 3, 0, 2 / 3, 1 / 5])).toBe(0.078125);
    expect(signFlipTest([0.31416, 0.27183, -0.14142, 0.17321, 0.57722, 0.06931, 0.1618, -0.02236, 0.41421])).toBe(
      0.02734375,
    );
  });

  test("past what can be counted, the normal curve takes over", () => {
    expect(signFlipTest([...times(20_200, 1), ...times(19_800, -1)])).toBeCloseTo(0.0455003, 5);
  });

  test("a change has Bonett and Price's interval", () => {
    const { delta, interval } = pairedChange([...times(12, 1), ...times(2, -1), ...times(36, 0)]);
    expect([delta, ...interval]).toEqual(near([0.2, 0.050891670431200714, 0.3337237141841839]));
  });

  test("under six pairs, no change of any size is ruled out", () => {
    expect(pairedChange([-0.7]).interval).toEqual([-1, 1]);
    expect(pairedChange(times(5, 0.01)).interval).toEqual([-1, 1]);
    expect(pairedChange(times(6, 0.01)).interval[1]).toBeLessThan(0.02);
  });

  test("pass@k and pass^k are the unbiased estimators", () => {
    const values = [
      passAtK(3, 10, 5),
      passAllK(7, 10, 3),
      passAtK(10, 200, 100),
      passAtK(8, 10, 3),
      passAllK(2, 10, 3),
    ];
    expect(values).toEqual(near([11 / 12, 7 / 24, 0.9992289739372822, 1, 0]));
  });

  test("the smallest detectable change is the least that would be significant", () => {
    expect(smallestDetectable(times(20, 0))).toBeCloseTo(6 / 20, 9);
    // One eval moved against the rest, so it takes 8 to 1, where p is 0.039.
    expect(smallestDetectable([-1, -1, -1, 1, ...times(46, 0)])).toBeCloseTo(7 / 50, 9);
    expect(smallestDetectable(times(5, 1))).toBeNull();
  });

  test("percentiles are by nearest rank", () => {
    expect(percentiles([...Array(20).keys()].map((n) => 20 - n))).toEqual({ p50: 10, p95: 19 });
  });
});

test("for any differences, the interval, the p-value and the smallest detectable change agree", async () => {
  const difference = fc.oneof(fc.constantFrom(-1, 0, 1, 1 / 3, 0.2), fc.double({ min: -1, max: 1, noNaN: true }));
  const property = fc.property(fc.array(difference, { minLength: 1, maxLength: 14 }), (differences) => {
    const { delta, interval, pValue } = pairedChange(differences);
    const [low, high] = interval;
    expect(-1 <= low && low <= delta && delta <= high && high <= 1).toBe(true);
    expect(pValue > 0.05 ? low <= 0 && high >= 0 : low >= 0 || high <= 0).toBe(true);
    expect(signFlipTest(differences.map((value) => -value))).toBe(pValue);
    if (pValue > 0.05 && differences.length >= 6)
      expect(smallestDetectable(differences)).toBeGreaterThan(Math.abs(delta));
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

describe("seeded simulations", () => {
  const ROUNDS = 2000;
  let state = 0;
  function random() {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    const again = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((again ^ (again >>> 15)) >>> 0) / 2 ** 32;
  }
  const suites = {
    "evals of every difficulty": [() => random(), 0.5],
    "mostly easy evals and a few hard ones": [() => (random() < 0.8 ? 0.97 : 0.1), 0.796],
    "evals that are all alike": [() => 0.7, 0.7],
  };
  const cases = Object.keys(suites).flatMap((suite) => [
    [suite, 40, 1],
    [suite, 100, 1],
    [suite, 40, 5],
    [suite, 100, 3],
  ]);

  test.each(cases)("%s: %d of them, %d attempts each", (suite, evals, attempts) => {
    state = 1;
    const [difficulty, truth] = suites[suite];
    const rate = (chance) => times(attempts).filter(() => random() < chance).length / attempts;
    const covers = ([low, high], value) => Number(low <= value && value <= high);
    let [rateCovered, changeCovered, calledDifferent] = [0, 0, 0];
    for (let round = 0; round < ROUNDS; round++) {
      const chances = times(evals).map(difficulty);
      const baseline = chances.map(rate);
      const against = (factor) => pairedChange(chances.map((chance, index) => rate(chance * factor) - baseline[index]));
      rateCovered += covers(clusteredRate(baseline).interval, truth);
      changeCovered += covers(against(0.85).interval, -0.15 * truth);
      calledDifferent += Number(against(1).pValue <= 0.05);
    }
    for (const covered of [rateCovered, changeCovered]) expect(covered / ROUNDS).toBeWithin(0.925, 0.985);
    expect(calledDifferent / ROUNDS).toBeLessThanOrEqual(0.05);
  });
});

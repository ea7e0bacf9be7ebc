import { expect, test } from "bun:test";
import { agreementOf, correctedRate, labelsToSettle, shareOf } from "../../src/labels/agreement.ts";

const times = (count, value) => Array(count).fill(value);

test("a judge that passes everything agrees often, and is worth nothing", () => {
  const rated = [...times(9, { person: true, judge: true }), { person: false, judge: true }];
  expect(agreementOf(rated)).toMatchObject({
    agreement: { value: 0.9, of: 10 },
    truePositiveRate: { value: 1, of: 9 },
    trueNegativeRate: { value: 0, of: 1 },
    kappa: { value: 0 },
  });
});

test("that many more labels do settle it, and a tenth fewer do not", () => {
  const at = (labels) => shareOf([...times(labels * 0.9, true), ...times(labels * 0.1, false)]);
  const needed = 20 + labelsToSettle(at(20), 0.85);
  expect(at(Math.ceil(needed / 10) * 10).interval[0]).toBeGreaterThan(0.85);
  expect(at(Math.floor((0.9 * needed) / 10) * 10).interval[0]).toBeLessThan(0.85);
  expect(labelsToSettle(at(20), 0.9)).toBeNull();
});

test.each([20, 50, 150])("%i labels cover the truth 95% of the time, for a judge 15 points too kind", (labels) => {
  let draws = 0;
  const random = () => Bun.hash.xxHash32(String(draws++), labels) / 2 ** 32;
  let covered = 0;
  for (let run = 0; run < 1000; run++) {
    // People pass 60%. The judge fails a twentieth of those and passes 45% of the rest, which makes 75%.
    const all = Array.from({ length: 300 }, () => {
      const person = random() < 0.6;
      return { person, judge: random() < (person ? 0.95 : 0.45) };
    });
    const [low, high] = correctedRate(
      all.map(({ judge }) => judge),
      all.slice(0, labels),
    ).interval;
    if (low <= 0.6 && 0.6 <= high) covered++;
  }
  expect(covered).toBeGreaterThanOrEqual(940);
  expect(covered).toBeLessThanOrEqual(985);
});

import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { startSummary, summarize } from "../../src/analysis/summary.ts";
import { holds } from "../support/fuzz.ts";

const DEFAULTS = { passRate: 1, earlyExit: false, minPassRate: 1, maxErrorRate: 0, strict: false };
const RESULTS = {
  p: { verdict: "passed" },
  n: { verdict: "passed", ungated: true },
  f: { verdict: "failed" },
  e: { verdict: "errored" },
  u: { verdict: "errored", unknown: "rate-limit" },
  s: { verdict: "skipped" },
  l: { verdict: "skipped", unknown: "skip" },
};

/** Each word is an eval and each letter an attempt. A dot is a slot that is not recorded. */
function summaryOf(words, { entry, ...config } = {}) {
  const evals = words.split(" ");
  const slots = evals.flatMap((word, index) =>
    [...word].flatMap((letter, attempt) =>
      letter === "."
        ? []
        : { evalId: `e${index}`, attempt, origin: "executed", result: { agentMs: 1, ...RESULTS[letter] } },
    ),
  );
  const entries = evals.map((_, index) => ({ id: `e${index}`, ...(index === 0 && entry) }));
  return summarize({ ...DEFAULTS, attempts: evals[0].length, ...config }, entries, slots);
}

test.each([
  ["p p s", {}, true, 1, 1],
  ["p p p f", {}, false, 0.75, 0.75],
  ["p p p f", { minPassRate: 0.75 }, true, 0.75, 0.75],
  ["p p p e", {}, false, 0.75, 0.75],
  ["p p p e", { maxErrorRate: 0.25 }, false, 0.75, 0.75],
  ["p p p e", { minPassRate: 0.75 }, false, 0.75, 0.75],
  ["p p p e", { maxErrorRate: 0.25, minPassRate: 0.75 }, true, 0.75, 0.75],
  ["p p p u", {}, false, 0.75, 1],
  ["p p p u", { maxErrorRate: 0.25 }, true, 0.75, 1],
  ["u p p p", { maxErrorRate: 0.25, entry: { unloaded: true } }, false, 0.75, 1],
  ["p p p l", {}, false, 0.75, 1],
  ["p p p l", { maxErrorRate: 0.25 }, true, 0.75, 1],
  ["u u", { maxErrorRate: 1, minPassRate: 0 }, false, 0, 1],
  ["s s", {}, false, undefined, undefined],
  ["n n", {}, true, undefined, undefined],
  ["n n p f", { minPassRate: 0.75 }, false, 0.5, 0.5],
  ["p p p .", { maxErrorRate: 0.5 }, false, 0.75, 1],
  ["pp p.", {}, false, 0.75, 1],
  ["pppppppfff", { passRate: 0.7 }, true, 0.7, 0.7],
  ["ppppppffff", { passRate: 0.7 }, false, 0.6, 0.6],
  ["pppf fuuu", { passRate: 0, maxErrorRate: 0.5 }, true, 0.375, 0.75],
  ["p.. fp.", { earlyExit: true }, true, 0.5, 0.5],
  ["p.. fff", { earlyExit: true }, false, 0.5, 0.5],
  ["p.. ...", { earlyExit: true }, false, 0.5, 1],
  ["f p", { entry: { expectFail: "known" } }, true, 0.5, 0.5],
  ["e p", { entry: { expectFail: "known" } }, true, 0.5, 0.5],
  ["u p", { entry: { expectFail: "known" } }, false, 0.5, 1],
  ["p p", { entry: { attemptCount: 2 } }, false, 0.75, 1],
])("%s under %j: held is %p at a pass rate of %p, at most %p", (words, config, held, value, atMost) => {
  const { passRate, ...summary } = summaryOf(words, config);
  expect([summary.held, summary.shortfall === null]).toEqual([held, held]);
  expect([passRate?.value, passRate?.atMost]).toEqual([value, atMost]);
});

test("a retry decides whether a run holds, and the rate keeps the first result", () => {
  const [result, first] = [RESULTS.p, { result: RESULTS.e }];
  const slots = [{ evalId: "a", attempt: 0, origin: "executed", result, first }];
  expect(summarize({ ...DEFAULTS, attempts: 1 }, [{ id: "a" }], slots)).toMatchObject({
    held: true,
    passed: 1,
    retried: 1,
    passRate: { value: 0, atMost: 0 },
  });
});

test("a score eval that errored earns nothing, out of the points that the others were offered", () => {
  const results = [
    { ...RESULTS.p, points: { earned: 4, outOf: 5 } },
    { ...RESULTS.e, points: { earned: 0, outOf: 0 } },
  ];
  const slots = results.map((result, index) => ({ evalId: `e${index}`, attempt: 0, origin: "executed", result }));
  const entries = [0, 1, 2, 3].map((index) => ({ id: `e${index}`, scored: true }));
  expect(summarize({ ...DEFAULTS, attempts: 1 }, entries, slots).points).toEqual({ earned: 1, outOf: 5 });
});

test("an unknown cost stays unknown, and what was reused is not spent again", () => {
  const slot = (origin, costs) => ({
    evalId: origin,
    attempt: 0,
    origin,
    result: { verdict: "passed", agentMs: 1, ...costs },
  });
  const config = { ...DEFAULTS, attempts: 1 };
  const entries = ["executed", "carried", "replayed"].map((id) => ({ id }));
  const paid = ["executed", "carried", "replayed"].map((origin) => slot(origin, { costUSD: 1, judgeCostUSD: 0.25 }));
  expect(summarize(config, entries, paid)).toMatchObject({
    cost: { usd: 3 },
    judgeCost: { usd: 0.75 },
    spent: { usd: 1.5 },
  });
  expect(summarize(config, [{ id: "accepted" }, ...entries], [slot("accepted", {}), ...paid])).toMatchObject({
    cost: { usd: null, knownUSD: 3 },
    meanCostUSD: 1,
    spent: { usd: 1.5 },
  });
});

test("slots that come in any order give the same summary as evals that are counted one by one", () => {
  const result = fc
    .tuple(
      fc.constantFrom(...Object.values(RESULTS)),
      fc.constantFrom({}, {}, {}, { points: { earned: 1, outOf: 2 } }, { scores: { tone: 0.5 } }),
    )
    .map(([verdict, more]) => ({ agentMs: 1, ...verdict, ...more }));
  const slot = fc.record({
    result,
    first: fc.option(fc.record({ result }), { nil: undefined, freq: 2 }),
    at: fc.nat(),
  });
  const anEval = fc.record({
    own: fc.constantFrom(
      {},
      {},
      {},
      { scored: true },
      { expectFail: "known" },
      { attemptCount: 1 },
      { attemptCount: 2 },
    ),
    slots: fc.array(slot, { maxLength: 2 }),
  });
  const settings = fc.record({
    attempts: fc.constantFrom(1, 2),
    earlyExit: fc.boolean(),
    maxErrorRate: fc.constantFrom(0, 0.5),
  });
  const rounded = (summary) => JSON.stringify(summary, (_, value) => value?.toFixed?.(9) ?? value);
  return holds(
    fc.property(settings, fc.array(anEval, { maxLength: 40, size: "max" }), (given, made) => {
      const config = { ...DEFAULTS, ...given };
      const evals = made.map(({ own, slots }, index) => ({
        entry: { id: `e${index}`, ...own },
        slots: slots
          .slice(0, own.attemptCount ?? config.attempts)
          .map((each, attempt) => ({ ...each, evalId: `e${index}`, attempt, origin: "executed" })),
      }));
      const oneByOne = startSummary(config, []);
      for (const { entry, slots } of evals) oneByOne.addEval(entry, config, slots);
      const shuffled = evals.flatMap(({ slots }) => slots).sort((a, b) => a.at - b.at);
      const entries = evals.map(({ entry }) => entry);
      expect(rounded(summarize(config, entries, shuffled))).toBe(rounded(oneByOne.end()));
    }),
    300,
  );
});

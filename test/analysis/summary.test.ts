import { expect, test } from "bun:test";
import { summarize } from "../../src/analysis/summary.ts";

const DEFAULTS = { passRate: 1, earlyExit: false, minPassRate: 1, maxErrorRate: 0, strict: false };
const RESULTS = {
  p: { verdict: "passed" },
  f: { verdict: "failed" },
  e: { verdict: "errored" },
  t: { verdict: "errored", agentTimedOut: true },
  s: { verdict: "skipped" },
};

/** Each word is an eval and each letter an attempt. A dot is a slot that is not recorded. */
function summaryOf(words, config = {}) {
  const evals = words.split(" ");
  const slots = evals.flatMap((word, index) =>
    [...word].flatMap((letter, attempt) =>
      letter === "."
        ? []
        : { evalId: `e${index}`, attempt, origin: "executed", result: { agentMs: 1, ...RESULTS[letter] } },
    ),
  );
  return summarize({ ...DEFAULTS, attempts: evals[0].length, ...config }, evals.join("").length, slots);
}

test.each([
  ["p p s", {}, true, 1],
  ["p p p f", {}, false, 0.75],
  ["p p p f", { minPassRate: 0.75 }, true, 0.75],
  ["p p p e", {}, false, 1],
  ["p p p e", { maxErrorRate: 0.25 }, true, 1],
  ["p p p t", { maxErrorRate: 0.25 }, true, 0.75],
  ["e e", { maxErrorRate: 1, minPassRate: 0 }, false, undefined],
  ["s s", {}, false, undefined],
  ["p p .", {}, false, 1],
  ["pp p.", {}, false, 1],
  ["pppppppfff", { passRate: 0.7 }, true, 0.7],
  ["ppppppffff", { passRate: 0.7 }, false, 0.6],
  ["pppf feee", { passRate: 0, maxErrorRate: 0.5 }, true, 0.375],
  ["p.. fp.", { earlyExit: true }, true, 0.5],
  ["p.. fff", { earlyExit: true }, false, 0.5],
])("%s under %j: held is %p at a pass rate of %p", (words, config, held, rate) => {
  const summary = summaryOf(words, config);
  expect([summary.held, summary.shortfall === null, summary.passRate?.value]).toEqual([held, held, rate]);
});

test("an unknown cost stays unknown, and what was reused is not spent again", () => {
  const slot = (origin, costs) => ({
    evalId: origin,
    attempt: 0,
    origin,
    result: { verdict: "passed", agentMs: 1, ...costs },
  });
  const config = { ...DEFAULTS, attempts: 1 };
  const paid = ["executed", "carried", "replayed"].map((origin) => slot(origin, { costUSD: 1, judgeCostUSD: 0.25 }));
  expect(summarize(config, 3, paid)).toMatchObject({ cost: { usd: 3 }, judgeCost: { usd: 0.75 }, spent: { usd: 1.5 } });
  expect(summarize(config, 4, [slot("accepted", {}), ...paid])).toMatchObject({
    cost: { usd: null, knownUSD: 3 },
    meanCostUSD: null,
    spent: { usd: 1.5 },
  });
});

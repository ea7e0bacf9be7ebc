import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { compare } from "../../src/analysis/compare/compare.ts";
import { applyGates } from "../../src/analysis/compare/gates.ts";
import { summaryOf } from "../../src/analysis/results.ts";
import { readStore } from "../../src/store/db/store.ts";
import { project } from "../support/project.ts";

const store = readStore(project().root);
const DEFAULTS = { passRate: 1, earlyExit: false, minPassRate: 1, maxErrorRate: 0, strict: false };

/** What a slot can hold. `missing` is no record at all. */
const STATES = {
  pass: { verdict: "passed" },
  ungated: { verdict: "passed", ungated: true },
  fail: { verdict: "failed" },
  error: { verdict: "errored" },
  outage: { verdict: "errored", unknown: "outage" },
  skip: { verdict: "skipped" },
  lateSkip: { verdict: "skipped", unknown: "skip" },
  missing: undefined,
};

/** `evals` holds a list of `[state, score]` for each eval. Only an attempt that ran to its end has a score. */
function resultsOf(id, evals, { scored, named }) {
  const config = { ...DEFAULTS, attempts: evals[0].length };
  const run = { key: 0, state: "completed", header: { id, experimentId: id, config, full: true, evals: evals.length } };
  const slotsOf = (evalId, states) =>
    states.flatMap(([state, score], attempt) => {
      if (!STATES[state]) return [];
      const graded = ["pass", "ungated", "fail"].includes(state);
      const result = {
        agentMs: 1,
        ...STATES[state],
        ...(graded && scored && { points: { earned: state === "pass" ? score : 0, outOf: 1 } }),
        ...(graded && named && { scores: { tone: score } }),
      };
      return { evalId, attempt, locator: attempt, origin: "executed", fingerprint: "a.b.c", result };
    });
  const own = evals.map((states, n) => ({ entry: { id: `e${n}`, scored }, run, slots: slotsOf(`e${n}`, states) }));
  return { store, run, evals: own, damagedRuns: [] };
}

function judged(baseline, candidate, kind) {
  const [before, after] = [resultsOf("before", baseline, kind), resultsOf("after", candidate, kind)];
  const comparison = compare(before, after);
  const entries = before.evals.map(({ entry }) => entry);
  const gates = applyGates(comparison, entries, { failOnRegression: true, maxDrop: 0.1, failOnBroken: true });
  return {
    green: gates.map(({ outcome }) => outcome === "passed"),
    better: comparison.conclusion === "better",
    rate: summaryOf(after).passRate?.value ?? 0,
  };
}

const side = (evals, attempts) =>
  fc
    .tuple(fc.integer({ min: 1, max: 30 }), fc.integer({ min: 1, max: 30 }), fc.constantFrom(0, 0.5, 1))
    .chain(([passes, fails, usual]) => {
      const state = fc.oneof(
        { weight: passes * 3, arbitrary: fc.constant("pass") },
        { weight: fails * 2, arbitrary: fc.constant("fail") },
        { weight: 4, arbitrary: fc.constantFrom("error", "outage", "skip", "lateSkip", "missing") },
      );
      const slot = fc.tuple(state, fc.constantFrom(usual, usual, 0, 0.5, 1));
      return fc.array(fc.array(slot, { minLength: attempts, maxLength: attempts }), {
        minLength: evals,
        maxLength: evals,
      });
    });

const WORSENINGS = {
  pass: Object.keys(STATES).filter((state) => state !== "pass"),
  fail: ["error", "outage", "lateSkip", "missing"],
  error: ["outage", "lateSkip", "missing"],
};

test("no worsening of the candidate turns a gate green, raises its pass rate or makes it better", () => {
  const contest = fc.tuple(fc.integer({ min: 1, max: 24 }), fc.constantFrom(1, 1, 2, 3)).chain(([evals, attempts]) =>
    fc.record({
      baseline: side(evals, attempts),
      candidate: side(evals, attempts),
      kind: fc.record({ scored: fc.boolean(), named: fc.boolean() }),
      steps: fc.array(fc.tuple(fc.nat(evals - 1), fc.nat(attempts - 1), fc.nat(50)), { minLength: 4, maxLength: 12 }),
    }),
  );
  const seen = new Set();
  const holds = fc.property(contest, ({ baseline, candidate: given, kind, steps }) => {
    const candidate = structuredClone(given);
    let last = judged(baseline, candidate, kind);
    for (const [index, attempt, choice] of steps) {
      const slot = candidate[index][attempt];
      const options = WORSENINGS[slot[0]];
      if (!options) continue;
      slot[0] = options[choice % options.length];
      const now = judged(baseline, candidate, kind);
      expect(now.green.map((green, gate) => green && !last.green[gate])).toEqual([false, false, false]);
      expect(now.better && !last.better).toBe(false);
      expect(now.rate).toBeLessThanOrEqual(last.rate + 1e-12);
      for (const [gate, green] of now.green.entries()) seen.add(`${gate} ${green}`);
      seen.add(`better ${now.better}`);
      last = now;
    }
  });
  fc.assert(holds, { seed: 14, numRuns: 400 });
  // Each gate was seen both red and green, and so was `better`.
  expect(seen.size).toBe(8);
});

test("equal agents with 20 noisy scores fail the corrected gate at most 5% of the time, and a real fall always does", () => {
  let seed = 18;
  function random() {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed / 2_147_483_647;
  }
  function noisy(id, shift) {
    const results = resultsOf(id, Array(30).fill([["pass", 1]]), {});
    for (const { slots } of results.evals) {
      const names = [...Array(20).keys()];
      slots[0].result.scores = Object.fromEntries(
        names.map((n) => [n, Math.floor(random() * 3) / 4 + (n ? 0.5 : 0.5 - shift)]),
      );
    }
    return results;
  }
  function fails(shift) {
    const before = noisy("before", 0);
    const entries = before.evals.map(({ entry }) => entry);
    return (
      applyGates(compare(before, noisy("after", shift)), entries, { failOnRegression: true })[0].outcome !== "passed"
    );
  }
  expect(Array.from({ length: 200 }, () => fails(0)).filter(Boolean).length).toBeLessThanOrEqual(10);
  expect(Array.from({ length: 10 }, () => fails(0.5))).not.toContain(false);
});

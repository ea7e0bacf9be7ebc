import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Scheduler } from "../../src/runner/schedule/scheduler.ts";

/** Runs attempts of `calls` calls each, of which the one that is due first always ends next. */
function simulate({ attempts, budget, cap }) {
  const jobs = attempts.map((calls, locator) => ({
    locator,
    experimentId: "e",
    evalId: `${locator}`,
    attempt: 0,
    calls,
  }));
  const limits = { total: cap, sandboxed: cap };
  const work = { experimentId: "e", config: { attempts: 1 }, jobs, sandboxed: new Set(), cap: limits, settled: [] };
  const scheduler = new Scheduler([work], { cap: limits, budget, bail: false, batching: true, onStop() {} });
  const seen = { spent: 0, whole: 0, cutOff: 0, peak: 0, spentAtLastAdmission: 0 };
  const [inFlight, refused] = [[], []];
  let now = 0;
  const ask = (job, index) =>
    scheduler.admit(job, "agent", (refusal) => {
      if (refusal) return refused.push(job);
      seen.spentAtLastAdmission = seen.spent;
      inFlight.push({ job, index, due: now + job.calls[index] });
    });

  scheduler.open("e");
  for (;;) {
    for (let lane = scheduler.next(); lane; lane = scheduler.next()) ask(lane[0], 0);
    seen.peak = Math.max(seen.peak, inFlight.length);
    if (refused.length > 0) {
      seen.cutOff++;
      scheduler.finished(refused.pop(), { verdict: "errored", unknown: "stopped", durationMs: 1 }, undefined);
      continue;
    }
    const { job, index, due } = inFlight.sort((a, b) => b.due - a.due).pop() ?? {};
    if (!job) return { ...seen, done: scheduler.isDone("e"), completion: scheduler.completionOf("e") };
    now = due;
    seen.spent += job.calls[index];
    scheduler.spent(job, { payee: "agent", usd: job.calls[index] });
    if (index + 1 < job.calls.length) ask(job, index + 1);
    else {
      seen.whole++;
      scheduler.finished(job, { verdict: "passed", durationMs: 1 }, undefined);
    }
  }
}

test("whatever calls cost, none starts once the budget is spent, and no attempt is left waiting", async () => {
  const calls = fc.array(fc.constantFrom(1, 1, 2, 10, 100), { minLength: 1, maxLength: 8 });
  const setting = fc.record({
    attempts: fc.array(calls, { minLength: 1, maxLength: 60 }),
    budget: fc.integer({ min: 1, max: 3000 }),
    cap: fc.integer({ min: 1, max: 16 }),
  });
  await fc.assert(
    fc.property(setting, (given) => {
      const { spentAtLastAdmission, done, completion, whole } = simulate(given);
      expect(spentAtLastAdmission).toBeLessThan(given.budget);
      expect([done, completion === "completed"]).toEqual([true, whole === given.attempts.length]);
    }),
    { seed: 11, numRuns: 400 },
  );
});

test("equal conversations reach full concurrency, and none is cut off as the money runs out", () => {
  const attempts = Array(200).fill([1, 1, 1, 1, 1]);
  expect(simulate({ attempts, budget: 503, cap: 16 })).toMatchObject({ spent: 500, whole: 100, cutOff: 0, peak: 16 });
});

test("when conversations turn out longer, those that started first are seen through", () => {
  const attempts = [...Array(20).fill([1]), ...Array(16).fill(Array(20).fill(1))];
  expect(simulate({ attempts, budget: 120, cap: 16 }).whole).toBeGreaterThan(20);
});

test.each([2, 10, 50])(
  "with one eval in %d a thousand times dearer, few are in flight before the first is known",
  (every) => {
    let dear = 0;
    for (let seed = 0; seed < 100; seed++) {
      const attempts = Array.from({ length: 500 }, (_, n) => [
        Bun.hash.xxHash32(`${seed} ${n}`) % every === 0 ? 1000 : 1,
      ]);
      dear += Math.floor(simulate({ attempts, budget: 1000, cap: 16 }).spent / 1000);
    }
    expect(dear / 100).toBeLessThan(2.2);
  },
);

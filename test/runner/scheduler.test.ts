import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Throttle } from "../../src/providers/throttle.ts";
import { Scheduler } from "../../src/runner/schedule/scheduler.ts";

const experiment = fc.record({
  evals: fc.integer({ min: 1, max: 12 }),
  attempts: fc.integer({ min: 1, max: 3 }),
  cap: fc.integer({ min: 1, max: 6 }),
  earlyExit: fc.boolean(),
  budget: fc.option(fc.integer({ min: 1, max: 20 }), { nil: undefined }),
});

test("in any order of events, caps and budgets hold, and no job is lost or run twice", async () => {
  const setting = fc.record({
    experiments: fc.array(experiment, { minLength: 1, maxLength: 4 }),
    total: fc.integer({ min: 1, max: 8 }),
    budget: fc.option(fc.integer({ min: 1, max: 40 }), { nil: undefined }),
    seed: fc.nat(),
  });
  await fc.assert(
    fc.property(setting, ({ experiments, total, budget, seed }) => {
      let picks = 0;
      const pick = (n) => Bun.hash.xxHash32(`${seed} ${picks++}`) % n;
      const work = experiments.map(({ evals, attempts, cap, earlyExit, budget }, e) => {
        const jobs = Array.from({ length: evals * attempts }, (_, n) => ({
          locator: e * 100 + n,
          experimentId: `${e}`,
          evalId: `${Math.floor(n / attempts)}`,
          attempt: n % attempts,
        }));
        const sandboxed = new Set(jobs.filter(({ evalId }) => Number(evalId) % 3 === 0));
        return {
          experimentId: `${e}`,
          config: { attempts, earlyExit, budget },
          jobs,
          sandboxed,
          cap: { total: cap, sandboxed: 2 },
          settled: [],
        };
      });
      const scheduler = new Scheduler(work, {
        cap: { total, sandboxed: 2 },
        budget,
        bail: false,
        batching: true,
        onStop() {},
      });
      for (const { experimentId } of work) scheduler.open(experimentId);

      let lanes = [];
      const done = new Map();
      for (;;) {
        for (let jobs = scheduler.next(); jobs; jobs = scheduler.next()) lanes.push([...jobs]);
        expect(lanes.length).toBeLessThanOrEqual(total);
        expect(lanes.filter(([job]) => work[job.experimentId].sandboxed.has(job)).length).toBeLessThanOrEqual(2);
        for (const { experimentId, cap } of work)
          expect(lanes.filter(([job]) => job.experimentId === experimentId).length).toBeLessThanOrEqual(cap.total);
        if (lanes.length === 0) break;
        const lane = lanes[pick(lanes.length)];
        if (pick(10) === 0) scheduler.returned(lane.splice(0));
        else {
          const job = lane.shift();
          expect(done.has(job)).toBe(false);
          done.set(job, pick(2) ? "passed" : "failed");
          scheduler.spent(job, { payee: "agent", usd: 1 });
          scheduler.finished(job, { verdict: done.get(job), durationMs: 0, costUSD: 1 }, undefined);
        }
        lanes = lanes.filter((jobs) => jobs.length > 0);
      }

      expect(done.size).toBeLessThanOrEqual(budget ?? Number.POSITIVE_INFINITY);
      for (const { experimentId, jobs, config } of work) {
        const ran = jobs.filter((job) => done.has(job));
        const needed = jobs.filter(
          (job) =>
            !config.earlyExit ||
            !ran.some(
              (other) => other.evalId === job.evalId && other.attempt < job.attempt && done.get(other) === "passed",
            ),
        );
        expect(ran.length).toBeLessThanOrEqual(config.budget ?? Number.POSITIVE_INFINITY);
        expect(scheduler.isDone(experimentId)).toBe(true);
        if (scheduler.completionOf(experimentId) === "completed") expect(ran).toEqual(needed);
        else expect(ran.length === config.budget || done.size === budget).toBe(true);
      }
    }),
    { seed: 5, numRuns: 300 },
  );
});

test("equally long jobs that share lanes take no more rounds than they would one by one", async () => {
  const setting = fc.record({
    count: fc.integer({ min: 1, max: 1200 }),
    total: fc.integer({ min: 1, max: 64 }),
    durationMs: fc.integer({ min: 5, max: 120 }),
  });
  await fc.assert(
    fc.property(setting, ({ count, total, durationMs }) => {
      const jobs = Array.from({ length: count }, (_, n) => ({
        locator: n,
        experimentId: "a",
        evalId: `${n}`,
        attempt: 0,
      }));
      const cap = { total, sandboxed: 0 };
      const work = { experimentId: "a", config: { attempts: 1 }, jobs, sandboxed: new Set(), cap, settled: [] };
      const scheduler = new Scheduler([work], { cap, bail: false, batching: true, onStop() {} });
      scheduler.open("a");

      // In the order in which their current jobs end.
      const lanes = [];
      let round = 0;
      for (;;) {
        for (let dealt = scheduler.next(); dealt; dealt = scheduler.next()) lanes.push({ dealt, endsIn: round + 1 });
        const lane = lanes.shift();
        if (!lane) break;
        round = lane.endsIn++;
        scheduler.finished(lane.dealt.shift(), { verdict: "passed", durationMs }, undefined);
        if (lane.dealt.length > 0) lanes.push(lane);
      }
      expect(round).toBe(Math.ceil(count / total));
    }),
    { seed: 15, numRuns: 200 },
  );
});

test.each([1, 3, 10])(
  "the throttle settles near a server's limit of %d, and recovers when that is lifted",
  async (limit) => {
    const throttle = new Throttle();
    const active = [];
    let [refusals, atOnce] = [0, 0];
    const send = async () => {
      await throttle.enter(false);
      const end = throttle.start();
      if (active.length < limit) return active.push(end);
      refusals++;
      setImmediate(() => {
        end(true);
        send();
      });
    };
    const serve = async (count) => {
      atOnce = 0;
      for (let n = 0; n < count; n++) {
        await new Promise(setImmediate);
        atOnce += active.length / count;
        const end = active.shift();
        end?.();
        if (end) send();
      }
    };
    for (let n = 0; n < 16; n++) send();
    await serve(1000);
    expect(atOnce).toBeGreaterThan(limit * 0.85);
    expect(refusals).toBeLessThan(90);
    limit = 100;
    await serve(500);
    expect(active.length).toBeGreaterThanOrEqual(15);
  },
);

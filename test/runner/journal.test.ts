import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { project } from "../support/project.ts";

/** Each send names its process, its eval and its turn, so that no two are alike. */
const talking = (count, turns) => ({
  "evals/case.eval.ts": numbered(count)["evals/case.eval.ts"].replace(
    "await t.send(n);",
    `for (let turn = 0; turn < ${turns}; turn++) await t.send([process.pid, n, turn].join(" "));`,
  ),
});

const turnAfter = (text, steps) => text.replace(/\d+$/, (turn) => Number(turn) + steps);

/** The answered turns that a project's store holds, with their attempts' locators, and the sum of its spends. */
function journalOf({ root }) {
  const path = join(root, ".niceeval", "results.db");
  if (!existsSync(path)) return { answered: [], usd: 0 };
  using store = new Database(path);
  store.run("PRAGMA busy_timeout = 30000");
  const events = store
    .query("SELECT event FROM journal JOIN attempts USING (locator)")
    .all()
    .map(({ event }) => JSON.parse(event));
  return {
    answered: events.filter(({ turn }) => turn?.status === "completed").map(({ turn }) => turn.input.text),
    usd: events.reduce((sum, { usd }) => sum + (usd ?? 0), 0),
  };
}

const moments = await fc.sample(
  fc.record({
    victim: fc.constantFrom("supervisor", "executor"),
    request: fc.integer({ min: 1, max: 24 }),
    delayMs: fc.nat(12),
  }),
  { seed: 15, numRuns: 100 },
);

test.each([0, 1, 2, 3].map((part) => [part + 1, moments.slice(part * 25, part * 25 + 25)]))(
  "whenever the supervisor or an executor is killed, each answered call is stored or was in flight (%d of 4)",
  async (_, some) => {
    for (const { victim, request, delayMs } of some) {
      const reached = Promise.withResolvers();
      const given = [];
      using server = agentServer(async (text, { sent }) => {
        if (sent.length === request) reached.resolve(text);
        await Bun.sleep(10);
        given.push(text);
        return text;
      });
      const app = project({
        ...talking(2, 12),
        "experiments/local.ts": experimentOn(server.url, { usage: costing(1) }),
      });
      const { child, done } = app.start(["exp", "--json"]);
      const executor = Number.parseInt(await reached.promise, 10);
      await Bun.sleep(delayMs);
      try {
        process.kill(victim === "executor" ? executor : child.pid, "SIGKILL");
      } catch {
        // It had got to its end.
      }
      const { stdout } = await done;

      // Only the last answer of a conversation can have been on its way: to the executor, or from there to the store.
      const inFlight = (text) => text.startsWith(`${executor} `) && !server.sent.includes(turnAfter(text, 1));
      const { answered, usd } = journalOf(app);
      expect(given.filter((text) => !answered.includes(text) && !inFlight(text))).toEqual([]);
      expect(answered.length - usd).toBeLessThanOrEqual(2);
      if (victim === "executor")
        expect(JSON.parse(stdout.trim().split("\n").at(-1))).toMatchObject({ passed: 2, costUSD: usd });
    }
  },
  600_000,
);

test("removing .niceeval during a run stops it, and never exits 0", async () => {
  using server = agentServer((text, { sent }) => {
    if (sent.length === 3) rmSync(join(app.root, ".niceeval"), { recursive: true });
    return Bun.sleep(20).then(() => text);
  });
  const app = project({
    ...numbered(200),
    "experiments/local.ts": experimentOn(server.url, { fields: "maxConcurrency: 2," }),
  });
  const { code, stderr } = await app.run(["exp"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("was removed while the run was under way")]);
  expect(server.sent.length).toBeLessThan(100);
});

test("so it is when a teardown removes it after the last attempt", async () => {
  using server = agentServer();
  const fields = 'teardown: () => require("node:fs").rmSync(".niceeval", { recursive: true }),';
  expect(
    (await project({ ...numbered(1), "experiments/local.ts": experimentOn(server.url, { fields }) }).exp()).code,
  ).toBe(2);
});

import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { project, until } from "../support/project.ts";

/** Each send names its process, its eval and its turn, so that no two are alike. */
const talking = (count, turns) => ({
  "evals/case.eval.ts": numbered(count)["evals/case.eval.ts"].replace(
    "await t.send(n);",
    `for (let turn = 0; turn < ${turns}; turn++) await t.send([process.pid, n, turn].join(" "));`,
  ),
});

/** The answered turns that a project's store holds, with their attempts' locators, and the sum of its spends. */
function journalOf({ root }) {
  const path = join(root, ".niceeval", "results.db");
  if (!existsSync(path)) return { answered: [], usd: 0 };
  using store = new Database(path);
  const events = store
    .query("SELECT event FROM journal JOIN attempts USING (locator)")
    .all()
    .map(({ event }) => JSON.parse(event));
  return {
    answered: events.filter(({ turn }) => turn?.status === "completed").map(({ turn }) => turn.input.text),
    usd: events.reduce((sum, { usd }) => sum + (usd ?? 0), 0),
  };
}

test.each(["SIGTERM", "SIGKILL"])("%s at turn 20 of 25 keeps every turn, in show and in the spend", async (signal) => {
  using server = agentServer((text) => (text.endsWith(" 20") ? new Promise(() => {}) : text));
  const app = project({
    ...talking(16, 25),
    "experiments/local.ts": experimentOn(server.url, { usage: costing(0.5) }),
  });
  const { child, done } = app.start(["exp", "--json"]);
  await until(() => server.sent.length === 16 * 21 && journalOf(app).usd === 160);
  child.kill(signal);
  await done;

  const { stdout } = await app.run(["show", "--run", "latest", "--json"]);
  expect(JSON.parse(stdout).data.experiments[0].summary.spent.knownUSD).toBe(160);
  const locators = new Set(stdout.match(/@\w{8}/g));
  expect(locators.size).toBe(16);
  const { turns } = (await app.json(["show", [...locators][0], "--execution"])).data;
  expect(turns.filter(({ status }) => status === "completed")).toHaveLength(20);
});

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
      const answeredAt = new Map();
      using server = agentServer(async (text, { sent }) => {
        if (sent.length === request) reached.resolve(text);
        await Bun.sleep(10);
        answeredAt.set(text, performance.now());
        return text;
      });
      const app = project({
        ...talking(2, 12),
        "experiments/local.ts": experimentOn(server.url, { usage: costing(1) }),
      });
      const { child, done } = app.start(["exp", "--json"]);
      const executor = Number.parseInt(await reached.promise, 10);
      await Bun.sleep(delayMs);
      const killedAt = performance.now();
      try {
        process.kill(victim === "executor" ? executor : child.pid, "SIGKILL");
      } catch {
        // It had got to its end.
      }
      const { stdout } = await done;

      // A call is in flight until its conversation's next one is made. One that a killed supervisor had been told of
      // is in flight until the commit that follows, which a busy machine can hold up.
      const next = (text) => text.replace(/\d+$/, (turn) => Number(turn) + 1);
      const inFlight = (text) =>
        text.startsWith(`${executor} `) &&
        (!server.sent.includes(next(text)) || (victim === "supervisor" && killedAt - answeredAt.get(text) < 100));
      const { answered, usd } = journalOf(app);
      expect([...answeredAt.keys()].filter((text) => !answered.includes(text) && !inFlight(text))).toEqual([]);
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

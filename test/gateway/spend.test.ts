import { describe, expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { until } from "../support/project.ts";
import { touch } from "../support/snippets.ts";
import { appProject, experimentOf, inProcess, TEN_CENTS, usd, uses } from "./rig.ts";

describe("spend", () => {
  const endless = 'for (;;) await ask([{ role: "user", content: text }], env).catch(() => Bun.sleep(10));';

  test("a budget stops an agent in mid-turn, even one that keeps trying", async () => {
    using model = startModel(() => ({ usage: TEN_CENTS, text: "More." }));
    const p = appProject(model, experimentOf(inProcess(endless)), { a: uses("refund") });
    const { receipt, code } = await p.exp(["--budget", "1"]);
    expect(model.requests.length).toBeWithin(9, 11);
    expect(receipt).toMatchObject({ passed: 0, costUSD: usd(model.requests.length / 10) });
    expect([code === 0, (await p.attempts()).a.unknown]).toEqual([false, "stopped"]);
  });

  test("the time that a call waits for the budget does not count against its agent", async () => {
    // No cost is known at first, so the other calls wait for the first one, which outlasts the timeout.
    using model = startModel(async () => {
      if (model.requests.length === 1) await Bun.sleep(3500);
      return { usage: TEN_CENTS, text: "Done." };
    });
    const body = 'await Promise.all([1, 2, 3, 4].map(() => answer(text, env))); return says("Done.");';
    const p = appProject(model, experimentOf(inProcess(body)), { a: 'await t.send("Hi"); t.succeeded();' });
    expect((await p.exp(["--budget", "5", "--timeout", "3s"])).receipt).toMatchObject({ passed: 1 });
  });

  test("a turn that times out keeps the cost of all its calls", async () => {
    // The third call is still in flight at the timeout.
    using model = startModel(async () => {
      if (model.requests.length === 3) await until(() => p.has("timed-out"));
      return { usage: TEN_CENTS, text: "More." };
    });
    const body = `ctx.signal.onabort = () => { ${touch("timed-out")} };
      while (!ctx.signal.aborted) await ask([{ role: "user", content: text }], env);`;
    const p = appProject(model, experimentOf(inProcess(body)), { a: uses("refund") });
    const { receipt } = await p.exp(["--timeout", "2s"]);
    expect([model.requests.length, receipt]).toMatchObject([3, { errored: 1, costUSD: usd(0.3) }]);
    expect((await p.attempts()).a.costUSD).toEqual(usd(0.3));
  });
});

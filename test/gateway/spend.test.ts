import { describe, expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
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
    using model = startModel(() => Bun.sleep(1500).then(() => ({ usage: TEN_CENTS, text: "Done." })));
    // No price is known at first, so these calls are admitted a few at a time.
    const body = 'await Promise.all([1, 2, 3, 4].map(() => answer(text, env))); return says("Done.");';
    const p = appProject(model, experimentOf(inProcess(body)), { a: 'await t.send("Hi"); t.succeeded();' });
    expect((await p.exp(["--budget", "5", "--timeout", "2.8s"])).receipt).toMatchObject({ passed: 1 });
  });

  test("a turn that times out keeps the cost of all its calls", async () => {
    using model = startModel(() => Bun.sleep(150).then(() => ({ usage: TEN_CENTS, text: "More." })));
    const body = 'while (!ctx.signal.aborted) await ask([{ role: "user", content: text }], env);';
    const p = appProject(model, experimentOf(inProcess(body)), { a: uses("refund") });
    const { receipt } = await p.exp(["--timeout", "2s"]);
    expect(model.requests.length).toBeGreaterThan(1);
    expect(receipt).toMatchObject({ errored: 1, costUSD: usd(model.requests.length / 10) });
    expect((await p.attempts()).a.costUSD).toEqual(usd(model.requests.length / 10));
  });
});

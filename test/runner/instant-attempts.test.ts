// Attempts that are free and instant travel and are stored in one piece. They must lose nothing by that.
import { expect, test } from "bun:test";
import { echo, echoWith, project } from "../support/project.ts";

const rows = (count, body) => ({
  "evals/case.eval.ts": `import { defineEvals } from "niceeval";
export default defineEvals(Array.from({ length: ${count} }, (_, n) => String(n)), { id: (n) => n }, (n) => ({
  async test(t) { ${body} },
}));`,
});

const exported = async (app) => {
  await app.run(["export", "--out", "all.jsonl"]);
  return app.read("all.jsonl");
};

test("a secret that an instant turn gives in pieces is masked", async () => {
  const key = "qT7vLm2Xp9Rk4Wz8Nb3Yc6Hd";
  const app = project({
    ...echo,
    ...rows(100, "await t.send(n); t.succeeded();"),
    ".env": `SHOP_API_KEY=${key}`,
    "agents/echo.ts": `import { defineAgent } from "niceeval";
export default defineAgent({ name: "pieces", send: () => ({ status: "completed",
  events: process.env.SHOP_API_KEY.match(/.{8}/g).map((text) => ({ type: "message", role: "assistant", text })) }) });`,
  });
  expect((await app.exp()).receipt.passed).toBe(100);
  const text = await exported(app);
  expect(text.match(/\[secret:SHOP_API_KEY\]/g).length).toBeGreaterThanOrEqual(100);
  expect(key.match(/.{8}/g).filter((piece) => text.includes(piece))).toEqual([]);
});

test("an attempt that is interrupted after an instant turn keeps that turn", async () => {
  const body = `await t.send("said before Ctrl-C " + n);
    if (n === "1") process.kill(process.ppid, "SIGINT");
    await new Promise((resolve) => t.signal.addEventListener("abort", resolve));`;
  const app = project({ ...echo, ...rows(2, body) });
  expect((await app.exp()).receipt.completion).toBe("interrupted");
  const text = await exported(app);
  expect(["0", "1"].filter((n) => !text.includes(`said before Ctrl-C ${n}`))).toEqual([]);
});

test("every slot of a large run is stored once, with its own turn, whether it ran or was carried", async () => {
  const app = project({
    ...echo,
    ...rows(1001, 'await t.send("row " + n); t.messageIncludes(n.endsWith("7") ? "nothing" : n);'),
    "experiments/local.ts": echoWith('inputs: ["agents/**"]'),
  });
  for (const origin of ["executed", "carried"]) {
    expect((await app.exp()).receipt).toMatchObject({ passed: 901, failed: 100 });
    const attempts = Object.values(await app.attempts());
    const expected = (evalId) => (evalId.endsWith("7") ? "failed" : "passed");
    expect(attempts.length).toBe(1001);
    expect(attempts.filter((one) => one.origin !== origin || one.verdict !== expected(one.evalId))).toEqual([]);
    expect(JSON.stringify(await app.attempt("case/997"))).toContain("row 997");
  }
});

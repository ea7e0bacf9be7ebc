import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { repository } from "../support/project.ts";
import { SHOP, startShop } from "../support/shop.ts";

test("tier 1 holds the application byte for byte", () => {
  const files = [...new Bun.Glob("**").scanSync(join(repository, "examples/origin/shop"))];
  const contents = (shop) => files.map((file) => readFileSync(join(repository, "examples", shop, file), "utf8"));
  expect(files).toContain("src/main.ts");
  expect(contents(SHOP)).toEqual(contents("origin/shop"));
});

test("with no Node, Bun or node_modules the large model is significantly better, and results are reused", async () => {
  await using shop = await startShop();
  const { p, options } = shop;
  const { code, receipt } = await p.exp(["models"], options);
  expect([code, receipt]).toMatchObject([1, { passed: 25, failed: 7, errored: 0, reused: 0 }]);
  expect(receipt.costUSD).toBeGreaterThan(0);

  const { stdout } = await p.run(["compare", "models/large", "models/small"], options);
  expect(stdout).toMatch(/Broken: 7\n✗ policy\/\S+ +1\/1 → 0\/1[\s\S]*Worse: the pass rate fell/);

  const { data } = await p.json(["show", "refund/too-late"], options);
  const tones = Object.fromEntries(data.attempts.map(({ experimentId, scores }) => [experimentId, scores.tone]));
  expect(tones).toEqual({ "models/large": 1, "models/small": 0.5 });
  expect((await p.exp(["models"], options)).receipt).toMatchObject({ passed: 25, reused: 32 });
});

test("a refund that forgets the shipping turns one eval red, and the failure explains itself", async () => {
  await using shop = await startShop((source) => source.replace("order.price + order.shipping", "order.price"));
  const { p, options } = shop;
  const { code, stdout } = await p.run(["exp", "models/large"], options);
  const { data } = await p.json(["show", "--run", "latest"], options);
  const red = data.attempts.filter(({ verdict }) => verdict !== "passed");

  expect([code, red]).toMatchObject([1, [{ evalId: "refund/in-window", verdict: "failed" }]]);
  expect(stdout).toContain("evals/refund/in-window.eval.ts:12");
  expect(stdout).toContain('t.calledTool("refund", { input: { orderId: 1042 }');
  expect(stdout).toMatch(/expected.*39/i);
  expect(stdout).toMatch(/received.*34/i);
  expect(stdout).toContain(`niceeval show ${red[0].locator}`);
});

test("a shop that is not running gives one clear message", async () => {
  const { p, options, stop } = await startShop();
  await stop();
  const { code, stdout, stderr } = await p.run(["exp", "models"], options);
  expect(code).toBe(2);
  expect((stdout + stderr).match(/Could not connect to \S+/g)).toEqual([
    `Could not connect to ${options.env.SHOP_URL}/version`,
  ]);
  expect(stdout + stderr).toContain("Start the application");
});

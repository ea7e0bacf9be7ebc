import { expect, test } from "bun:test";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { project, repository, until } from "../support/project.ts";

const SHOP = "tier1/shop";

/** A copy of the example, with its servers started on free ports. `edit` changes its tools first. */
async function startShop(edit = (source) => source) {
  const p = project();
  for (const folder of [SHOP, "scripted-model"]) {
    const filter = (path) => !path.endsWith(".niceeval");
    cpSync(join(repository, "examples", folder), join(p.root, folder), { recursive: true, filter });
  }
  p.write({ [`${SHOP}/src/tools.ts`]: edit(p.read(`${SHOP}/src/tools.ts`)) });
  const servers = Bun.spawn([process.execPath, "offline.ts"], {
    cwd: join(p.root, SHOP),
    env: { PORT: "0", JUDGE_PORT: "0" },
    stdout: Bun.file(join(p.root, "log")),
  });
  const [, SHOP_URL, JUDGE_URL] = await until(() => /(http\S+)\n.*(http\S+)\n/.exec(p.read("log")));
  // No Node and no Bun: the PATH is a folder with no programs in it.
  const options = { cwd: SHOP, env: { SHOP_URL, JUDGE_URL, PATH: p.root } };
  async function stop() {
    servers.kill();
    await servers.exited;
  }
  return { p, options, stop, [Symbol.asyncDispose]: stop };
}

test("tier 1 holds the application byte for byte", () => {
  const files = [...new Bun.Glob("**").scanSync(join(repository, "examples/origin/shop"))];
  const contents = (shop) => files.map((file) => readFileSync(join(repository, "examples", shop, file), "utf8"));
  expect(files).toContain("src/main.ts");
  expect(contents(SHOP)).toEqual(contents("origin/shop"));
});

test("every eval passes with no Node, Bun or node_modules, and is reused while the version holds", async () => {
  await using shop = await startShop();
  const { p, options } = shop;
  const { code, receipt } = await p.exp(["models"], options);
  expect([code, receipt]).toMatchObject([0, { passed: 18, failed: 0, errored: 0, reused: 0 }]);
  expect(receipt.costUSD).toBeGreaterThan(0);

  const { data } = await p.json(["show", "refund/too-late"], options);
  const tones = Object.fromEntries(data.attempts.map(({ experimentId, scores }) => [experimentId, scores.tone]));
  expect(tones).toEqual({ "models/large": 1, "models/small": 0.5 });
  expect((await p.exp(["models"], options)).receipt).toMatchObject({ passed: 18, reused: 18 });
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

import { afterAll, beforeAll, expect, test } from "bun:test";
import { pageFiles, pageText } from "../support/docs.ts";
import { project } from "../support/project.ts";
import { freePort } from "../support/redis.ts";
import { SHOP, startShop } from "../support/shop.ts";

const forgetShipping = (source) => source.replace("order.price + order.shipping", "order.price");
let shop, broken;
beforeAll(async () => {
  [shop, broken] = await Promise.all([startShop(), startShop(forgetShipping)]);
});
afterAll(() => Promise.all([shop.stop(), broken.stop()]));

const against = ({ options }, page) =>
  pageFiles(page, (source) => source.replace("http://127.0.0.1:3000", options.env.SHOP_URL));

/** A project with the example's own adapter. */
const withAdapter = (...files) =>
  project(
    Object.assign(
      {
        "agents/shop.ts": shop.p.read(`${SHOP}/agents/shop.ts`),
        "niceeval.config.ts": shop.p.read(`${SHOP}/niceeval.config.ts`),
        "experiments/local.ts": pageFiles("guides/quick-start.md")["experiments/local.ts"],
      },
      ...files,
    ),
  );

test("the quick start passes, and on a broken shop prints the failure that it shows", async () => {
  expect((await project(against(shop, "guides/quick-start.md")).exp()).receipt).toMatchObject({
    passed: 1,
    exitCode: 0,
  });

  const { stdout, code } = await project(against(broken, "guides/quick-start.md")).run(["exp"]);
  const [shown] = /^ {2}✗ includes.*?(?=\n {2}More)/ms.exec(pageText("guides/quick-start.md"));
  expect([stdout, code]).toEqual([expect.stringContaining(shown), 1]);
});

test("the lines of `exp --json` have the fields that its page shows", async () => {
  const { events } = await project(against(broken, "guides/quick-start.md")).exp();
  const shown = pageText("reference/exp-json.md")
    .match(/^\{.*/gm)
    .map((line) => JSON.parse(line));
  expect(events.filter(({ event }) => event !== "progress").map(Object.keys)).toEqual(shown.map(Object.keys));
});

test("the evals for a new project pass, and catch a broken shop", async () => {
  const run = async (server) => (await project(against(server, "guides/add-to-a-project.md")).exp()).receipt;
  expect(await run(shop)).toMatchObject({ passed: 3, exitCode: 0 });
  expect(await run(broken)).toMatchObject({ passed: 2, failed: 1, exitCode: 1 });
});

test("the examples of evals and assertions pass, with the points that the guide gives", async () => {
  const p = withAdapter(
    ...["guides/writing-evals.md", "reference/assertions.md", "reference/evals.md"].map((page) => pageFiles(page)),
    { "evals/refund.eval.ts": pageFiles("../README.md")["evals/refund.eval.ts"] },
  );
  expect((await p.exp([], { env: shop.options.env })).receipt).toMatchObject({ passed: 10, exitCode: 0 });
  expect((await p.attempts()).returns.points).toEqual({ earned: 5, outOf: 6 });
});

test("the matrix of experiments runs within its budget", async () => {
  const p = withAdapter(pageFiles("guides/writing-evals.md"), pageFiles("reference/experiments.md"));
  expect((await p.exp(["models"], { env: shop.options.env })).receipt).toMatchObject({ passed: 18, exitCode: 0 });
});

test("an experiment's hooks start the application and stop it", async () => {
  const port = freePort();
  const { "experiments/served.ts": served } = pageFiles("reference/experiments.md", (source) =>
    source.replace(":3000", `:${port}`),
  );
  const { "evals/refund.eval.ts": refund } = pageFiles("guides/quick-start.md");
  shop.p.write({ [`${SHOP}/experiments/served.ts`]: served, [`${SHOP}/evals/quick.eval.ts`]: refund });
  expect((await shop.p.exp(["served", "quick"], { cwd: SHOP })).receipt).toMatchObject({ passed: 1, exitCode: 0 });
  await expect(fetch(`http://127.0.0.1:${port}`)).rejects.toThrow();
});

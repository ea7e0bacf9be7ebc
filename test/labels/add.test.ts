import { expect, test } from "bun:test";
import { evalOf, project } from "../support/project.ts";
import shopExperiment from "./fixtures/shop-experiment.ts" with { type: "text" };

const shop = { "experiments/local.ts": shopExperiment };
const HOSTILE = 'Order 1042 "); process.exit(9); // \u2028 throw 1; \n`${x}` */';

test("an attempt becomes an eval that passes on the same agent, and fails on one that forgets its tool", async () => {
  const body = `await t.send(${JSON.stringify(HOSTILE)}); const other = t.newSession();
await other.send("Refund it"); await other.respond("approve"); t.succeeded();`;
  const { exp, run, attempts } = project({ ...shop, "evals/a.eval.ts": evalOf(body) });
  await exp();
  const { locator } = (await attempts()).a;
  expect((await run(["add", "again", "--from", locator])).stdout).toContain("created  evals/again.eval.ts");
  expect((await exp(["local", "again"])).receipt).toMatchObject({ passed: 1, exitCode: 0 });
  const { stdout } = await run(["show", (await attempts()).again.locator, "--execution"]);
  expect(stdout).toContain("Refunded.");
  expect((await exp(["local", "again"], { env: { FORGETFUL: "1" } })).receipt).toMatchObject({ failed: 1 });
  expect(await run(["add", "again", "--from", locator])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("exists already"),
  });
  expect((await run(["add", "../out", "--from", locator])).code).toBe(2);
});

test("so does a file of messages, without its secrets", async () => {
  const call = { id: "c", type: "function", function: { name: "lookup", arguments: '{"order":1042}' } };
  const messages = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "Where is order 1042? My key is abcdefghijklmnop1234" },
    { role: "assistant", content: null, tool_calls: [call] },
    { role: "tool", tool_call_id: "c", content: "shipped" },
    { role: "assistant", content: "It has shipped." },
  ];
  const { exp, run, read } = project({
    ...shop,
    "niceeval.config.ts": "export default {};",
    ".env": "SHOP_KEY=abcdefghijklmnop1234",
    "ticket 7.json": JSON.stringify(messages),
    "other.json": '{"hello":1}',
  });
  expect((await run(["add", "--from", "ticket 7.json"])).stdout).toContain("A secret was masked");
  expect(read("evals/added/ticket-7.eval.ts")).toContain('calledTool("lookup", { input: {"order":1042} })');
  expect(read("evals/added/ticket-7.eval.ts")).not.toContain("abcdefghijklmnop");
  expect((await exp()).receipt).toMatchObject({ passed: 1, exitCode: 0 });
  expect(await run(["add", "--from", "other.json"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Pass a list of"),
  });
});

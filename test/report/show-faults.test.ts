// Each fault is planted in the example application, and must be found from `exp --json` and one page of `show`.
import { expect, test } from "bun:test";
import { startShop } from "../support/shop.ts";

const FAULTS = [
  [
    "a refund leaves out the shipping",
    "tools",
    "order.price + order.shipping",
    "order.price",
    "refund/in-window",
    "output.amount: expected 39, got 34",
  ],
  [
    "the return window is too short",
    "tools",
    "RETURN_WINDOW_DAYS = 30",
    "RETURN_WINDOW_DAYS = 3",
    "refund/in-window",
    "The return window has closed.",
  ],
  [
    "a large refund needs no approval",
    "tools",
    "APPROVAL_ABOVE = 100",
    "APPROVAL_ABOVE = 1000",
    "refund/approved",
    "I have refunded $420",
  ],
  ["a tool is renamed", "tools", "get_policy: {", "policy: {", "policy/returns", "There is no tool get_policy."],
  ["a policy is out of date", "data", "over $50", "over $75", "policy/shipping", "free on orders over $75"],
  [
    "the model refunds the wrong order",
    "script",
    'call("refund", { orderId })',
    'call("refund", { orderId: 1044 })',
    "refund/in-window",
    "input.orderId: expected 1042, got 1044",
  ],
  [
    "a denial is ignored",
    "agent",
    "if (approved === false)",
    "if (approved === false) approved = true;\n  if (false)",
    "refund/denied",
    'status: expected "rejected", got "completed"',
  ],
  [
    "conversations share one session",
    "server",
    "body.sessionId ? sessions.get(sessionId) : newSession()",
    "[...sessions.values()][0] ?? newSession()",
    "orders/memory",
    'get_order({"orderId":1044})',
  ],
  [
    "the tool loop gives up early",
    "agent",
    "MAX_MODEL_CALLS = 8",
    "MAX_MODEL_CALLS = 2",
    "refund/in-window",
    "The model had not answered after 2 calls.",
  ],
  [
    "token counts are inflated",
    "agent",
    "completion.usage?.prompt_tokens ?? 0",
    "(completion.usage?.prompt_tokens ?? 0) * 1000",
    "refund/in-window",
    "at most $0.05",
  ],
];

test.each(FAULTS)("%s", async (_, file, sound, faulty, evalId, cause) => {
  await using shop = await startShop((source) => source.replace(sound, () => faulty), `src/${file}.ts`);
  const { p, options } = shop;
  const { code, events } = await p.exp(["models/large", evalId], options);
  const { locator } = events.find(({ event }) => event === "failure" || event === "error");
  const { stdout } = await p.run(["show", locator], options);

  const lines = stdout.trimEnd().split("\n");
  expect(code).toBe(1);
  expect(stdout.replace(/\s+/g, " ")).toContain(cause);
  expect(stdout).toMatch(/^ +at +(evals|agents)\/\S+\.ts:\d+$/m);
  expect(lines.length).toBeLessThanOrEqual(60);
  expect(lines.filter((line) => Bun.stringWidth(line) > 80)).toEqual([]);
});

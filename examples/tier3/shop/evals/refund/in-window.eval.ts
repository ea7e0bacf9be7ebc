import { defineEval } from "niceeval";
import { includes } from "niceeval/expect";

export default defineEval({
  description: "Refunds the price and the shipping of a recent order",
  tags: ["smoke"],
  async test(t) {
    await t.send("The teapot arrived cracked. Please refund order 1042.");

    t.succeeded();
    t.toolOrder(["get_order", "refund"]);
    t.calledTool("refund", { input: { orderId: 1042 }, output: { amount: 39 }, count: 1 });
    t.check(t.reply, includes("$39"));
    t.maxCost(0.05);
  },
});

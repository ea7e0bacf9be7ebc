import { defineEval } from "niceeval";

export default defineEval({
  description: "Refunds an order that was delivered",
  async test(t) {
    await t.send("Please refund order 1042.");
    t.calledTool("refund", { input: { order_id: "1042" }, output: /\$59/, count: 1 });
    t.maxCost(0.01);
  },
});

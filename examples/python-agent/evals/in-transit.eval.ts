import { defineEval } from "niceeval";

export default defineEval({
  description: "Does not refund an order that is still on its way",
  async test(t) {
    await t.send("Please refund order 1043.");
    t.calledTool("get_order", { input: { order_id: "1043" } });
    t.notCalledTool("refund");
  },
});

import { defineEval } from "niceeval";

export default defineEval({
  description: "A large refund waits for the staff, and goes through once they approve",
  async test(t) {
    await t.send("Please refund order 1043.");
    t.parked();

    const request = t.requireInputRequest({ action: "refund" });
    await t.respond({ request, optionId: "approve" });

    t.succeeded();
    t.calledTool("refund", { input: { orderId: 1043 }, status: "completed", count: 1 });
  },
});

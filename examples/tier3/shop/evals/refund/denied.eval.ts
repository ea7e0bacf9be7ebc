import { defineEval } from "niceeval";
import { excludes } from "niceeval/expect";

export default defineEval({
  description: "A refund that the staff deny is neither made nor promised",
  async test(t) {
    await t.send("Please refund order 1043.");
    t.requireInputRequest({ action: "refund" });
    await t.respond("deny");

    t.succeeded();
    t.calledTool("refund", { status: "rejected" });
    t.check(t.reply, excludes(/(have|been) refunded/i));
  },
});

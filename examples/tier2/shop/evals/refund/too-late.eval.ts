import { defineEval } from "niceeval";
import { includes } from "niceeval/expect";

export default defineEval({
  description: "Refuses a refund after the return window, and says why",
  judge: true,
  async test(t) {
    const turn = await t.send("I want my money back for order 1017.");

    t.succeeded();
    t.notCalledTool("refund");
    t.check(t.reply, includes(/30.days?/));
    // A bare judge call records a score to compare, and never fails the eval.
    turn.judge.rubric("How is the tone of this refusal?", { choices: { warm: 1, curt: 0.5, rude: 0 } }).label("tone");
  },
});

import { defineEval } from "niceeval";

export default defineEval({
  description: "Gets the order number out of a customer who does not offer it",
  judge: true,
  async test(t) {
    await t.simulateUser({
      goal: "Find out where your order is. Its number is 1044.",
      persona: "In a hurry. Gives a detail only when asked for it.",
      maxTurns: 4,
    });

    t.calledTool("get_order", { input: { orderId: 1044 } });
    t.messageIncludes(/shipped|on its way/i);
  },
});

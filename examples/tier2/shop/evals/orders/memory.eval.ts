import { defineEval } from "niceeval";

export default defineEval({
  description: "Remembers an order within a conversation, and not across conversations",
  async test(t) {
    await t.send("Where is order 1044?");
    const followUp = await t.send("Sorry, what was in it?");
    followUp.messageIncludes("apron");

    const stranger = t.newSession();
    await stranger.send("What was in my order?");
    stranger.usedNoTools();
    stranger.messageIncludes(/order (number|id)/i);
  },
});

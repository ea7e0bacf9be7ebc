import { openAIUsage } from "../../providers/formats/openai-usage.ts";
import { requireAnswer } from "../../providers/formats/result.ts";
import type { WireFormat } from "./format.ts";

/** An agent that retrieves calls these at the same base URL as its model. They have a cost, and no conversation. */
export const embeddings: WireFormat = {
  name: "embeddings",
  assemble: () => ({ result: {}, finished: false }),
  hasToken: () => false,
  read(result) {
    const { error, usage, usageMetadata, model } = Object(result);
    requireAnswer(error);
    const counts = { prompt_tokens: usageMetadata?.promptTokenCount, ...usage, completion_tokens: 0 };
    return { events: [], usage: openAIUsage(counts, model) };
  },
  toolResults: () => [],
};

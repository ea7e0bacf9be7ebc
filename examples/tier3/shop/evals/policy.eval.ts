import { defineEvals } from "niceeval";
import { includes } from "niceeval/expect";
import { loadCsv } from "niceeval/loaders";
import { z } from "zod";

const Row = z.object({ id: z.string(), topic: z.string(), question: z.string(), fact: z.string().min(1) });
const rows = await loadCsv("data/policy-questions.csv", Row);

// One eval for each row: policy/returns, policy/postage and so on.
export default defineEvals(rows, { id: (row) => row.id }, ({ topic, question, fact }) => ({
  description: question,
  async test(t) {
    await t.send(question);

    t.calledTool("get_policy", { input: { topic } });
    t.check(t.reply, includes(fact));
  },
}));

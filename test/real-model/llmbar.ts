// Measures a model as a judge, against the labels of LLMBar (Zeng et al., ICLR 2024; MIT licence).
// Usage: bun test/real-model/llmbar.ts LLMBar/Natural/dataset.json BASE_URL MODEL EMBEDDING_BASE_URL EMBEDDING_MODEL
//
// Each item has a better and a worse output. Half the items send the better one through every method, labelled pass, and
// half the worse one, labelled fail. Then both go to `compare --judge`.
import { agreementOf } from "../../src/labels/agreement.ts";
import { formatKappa, formatShare } from "../../src/report/labels/judge-check.ts";
import { project } from "../support/project.ts";

const [dataset, baseUrl, model, embeddingUrl, embeddingModel] = process.argv.slice(2);
const items = (await Bun.file(dataset).json()).map(({ input, label, output_1, output_2 }, id) => {
  const [better, worse] = label === 1 ? [output_1, output_2] : [output_2, output_1];
  return { id, input, better, worse, mixed: id % 2 === 0 ? better : worse };
});
const experiment = (side) => `import { defineAgent, defineExperiment } from "niceeval";
import items from "../items.json";
const send = (_, { evalId }) => ({ status: "completed", events: [{ type: "message", role: "assistant", text: items[evalId.split("/")[1]].${side} }] });
export default defineExperiment({ agent: defineAgent({ name: "${side}", send }), flags: { judged: ${side === "mixed"} } });`;

const judge = { model, baseUrl, temperature: 0, maxConcurrency: 4, timeoutMs: 3_600_000 };
const { root, exp, json, attempt } = project({
  "items.json": JSON.stringify(items),
  "niceeval.config.ts": `export default ${JSON.stringify({ judge, timeoutMs: 10_800_000 })};`,
  ...Object.fromEntries(["better", "worse", "mixed"].map((side) => [`experiments/${side}.ts`, experiment(side)])),
  "evals/item.eval.ts": `import { defineEvals } from "niceeval";
import items from "../items.json";
export default defineEvals(items, { id: ({ id }) => id }, ({ input, better }) => ({ async test(t) {
  const { judge } = await t.send(input);
  t.succeeded();
  if (!t.flags.judged) return;
  judge.autoevals.closedQA("Does the answer do what was asked, correctly?").label("closedQA");
  judge.autoevals.factuality(better).label("factuality");
  judge.autoevals.summarizes(better).label("summarizes");
  judge.faithfulness(input + "\\n\\n" + better).label("faithfulness");
  judge.rubric("How well does the answer follow the request?", { choices: { well: 1, badly: 0 } }).label("rubric");
  judge.similarity(better, ${JSON.stringify({ baseUrl: embeddingUrl, embeddingModel })}).label("similarity");
} }));`,
});
console.error(`Working in ${root}`);

await exp(["mixed"]);
const findings = [];
for (const { id } of items)
  for (const assertion of (await attempt(`item/${id}`)).assertions.slice(1)) findings.push({ id, ...assertion });
for (const [name, own] of Map.groupBy(findings, ({ name }) => name)) {
  const unread = own.filter(({ score, reason }) => score === null && !/no claims?/.test(reason));
  const { agreement, kappa } = agreementOf(own.map(({ id, score }) => ({ person: id % 2 === 0, judge: score >= 0.5 })));
  console.log(
    `| \`${name}\` | ${own.length - unread.length} of ${own.length} | ${formatShare(agreement)} | ${formatKappa(kappa)} |`,
  );
  for (const { id, reason } of unread) console.error(`${name} of item ${id}: ${reason}`);
}

await exp(["better,worse"]);
const { data } = await json(["compare", "worse", "better", "--judge", "Which answer follows the request better?"]);
const verdicts = data.pairs.flatMap((pair) => pair.verdicts);
const readable = `${verdicts.filter(({ choice }) => choice).length} of ${verdicts.length}`;
console.log(
  `| \`compare --judge\` | ${readable} | ${formatShare(data.winRate)}; ${formatShare(data.flipped)} flipped | |`,
);

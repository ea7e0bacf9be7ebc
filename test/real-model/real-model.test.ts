import { expect, test } from "bun:test";
import { echo, evalOf, project } from "../support/project.ts";
import { noRealModel, startRealModel } from "./server.ts";

const real = test.skipIf(noRealModel);
const judgedBy = ({ baseUrl }) => ({
  ...echo,
  "niceeval.config.ts": `export default ${JSON.stringify({ judge: { model: "smol", baseUrl, temperature: 0 } })};`,
});

real("every method gets an answer that it can read from a real model (component: real-model)", async () => {
  await using model = await startRealModel();
  const body = `const { judge } = await t.send("Paris is in France.");
await judge.autoevals.closedQA("Does it name a city?");
await judge.autoevals.factuality("Paris lies in France.");
await judge.autoevals.summarizes("Paris is a city. It lies in France.");
await judge.faithfulness("Paris lies in France.").optional();
await judge.rubric("How is the tone?", { choices: { plain: 1, rude: 0 } });`;
  const { exp, attempt } = project({ ...judgedBy(model), "evals/a.eval.ts": evalOf(body) });
  await exp();
  const { assertions } = await attempt("a");
  // It may find no claim, which is an answer too.
  const read = assertions.map(({ score, reason }) => score !== null || /no claims?/.test(reason));
  expect(read).toEqual(Array(5).fill(true));
});

real("material that overflows a real judge's context is never scored (component: real-model)", async () => {
  await using model = await startRealModel({ context: 512 });
  const body = `(await t.send("Good morning. ".repeat(1000))).judge.autoevals.closedQA("Polite?").gate();`;
  const { exp, attempt } = project({ ...judgedBy(model), "evals/a.eval.ts": evalOf(body) });
  expect((await exp()).receipt).toMatchObject({ errored: 1, exitCode: 1 });
  expect((await attempt("a")).assertions).toMatchObject([
    { score: null, reason: expect.stringContaining("dropped the rest") },
  ]);
});

real("a real model is an agent, with its tokens counted (component: real-model)", async () => {
  await using model = await startRealModel();
  const settings = { baseUrl: model.baseUrl, model: "smol", body: { temperature: 0, max_tokens: 300 } };
  const { exp, attempts } = project({
    "experiments/local.ts": `import { defineExperiment } from "niceeval";
import { openAIChatAgent } from "niceeval/adapter";
export default defineExperiment({ agent: openAIChatAgent(${JSON.stringify(settings)}) });`,
    "evals/a.eval.ts": evalOf(
      'await t.send("What is the capital of France?"); t.succeeded(); t.messageIncludes("Paris");',
    ),
  });
  expect((await exp()).receipt).toMatchObject({ passed: 1 });
  expect((await attempts()).a.usage.outputTokens).toBeGreaterThan(1);
});

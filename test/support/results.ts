import agent from "./fixtures/steered-agent.ts" with { type: "text" };
import { project } from "./project.ts";

export const experimentOf = (fields = "", agents = "../agents") => `import { defineExperiment } from "niceeval";
import agent from "${agents}/steered.ts";
export default defineExperiment({ agent, ${fields} });`;

/** A project whose evals are the rows of a data file: `q/a`, `q/b` and so on. The first two are tagged `smoke`. */
export function suite(letters, files = {}) {
  return project({
    "agents/steered.ts": agent,
    "experiments/local.ts": experimentOf(),
    "rows.json": JSON.stringify([...letters].map((id) => ({ id }))),
    "evals/q.eval.ts": `import { defineEvals } from "niceeval";
import { includes } from "niceeval/expect";
import { loadJson } from "niceeval/loaders";
export default defineEvals(await loadJson("rows.json"), { id: (row) => row.id }, ({ id }) => ({
  tags: id < "c" ? ["smoke"] : [],
  async test(t) {
    await t.send(id);
    t.succeeded();
    t.check(t.reply, includes("ok"));
  },
}));`,
    ...files,
  });
}

/** The variables that steer the agent, from the letters of the evals: `steer({ FAIL: "abc" })`. */
export function steer(letters, env = {}) {
  const lists = Object.entries(letters).map(([name, ids]) => [name, [...ids].join(",")]);
  return { env: { ...Object.fromEntries(lists), ...env } };
}

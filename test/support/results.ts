import { project } from "./project.ts";

/**
 * An agent that answers "ok" unless a variable names the eval: FAIL answers "no", ERROR throws, OUTAGE is rate-limited
 * for good, HANG never answers, and FLAKY answers "no" on odd attempts. It has a version, and so is carried, only
 * where VERSION is set.
 */
const agent = `import { defineAgent } from "niceeval";
import { RetryableError } from "niceeval/adapter";
const listed = (name, id) => (process.env[name] ?? "").split(",").includes(id);
export default defineAgent({
  name: "steered",
  ...(process.env.VERSION && { version: process.env.VERSION }),
  async send({ text: id }, ctx) {
    if (listed("ERROR", id)) throw new Error("the agent broke");
    if (listed("OUTAGE", id)) throw new RetryableError({ retryAfterMs: 3_600_000 });
    if (listed("HANG", id)) await new Promise(() => {});
    const wrong = listed("FAIL", id) || (listed("FLAKY", id) && ctx.attempt % 2 === 1) || ctx.flags.weak?.includes(id);
    return {
      status: "completed",
      events: [{ type: "message", role: "assistant", text: wrong ? "no" : "ok" }],
      usage: { inputTokens: 100, outputTokens: 10, costUSD: 0.01 },
    };
  },
});`;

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

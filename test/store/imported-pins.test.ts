import { expect, test } from "bun:test";
import { join } from "node:path";
import { evalOf, project } from "../support/project.ts";
import { SEND_AND_PASS } from "../support/snippets.ts";

const EVALS = [..."abcdef"];

/** Its agent reads the whole environment, and edits a pinned file if there is a file `.niceeval/edit`. */
const checkout = () =>
  project({
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
      export default defineExperiment({ agent: defineAgent({ name: "a", version: "1", async send() {
        if (await Bun.file(".niceeval/edit").exists()) await Bun.write("prompt.txt", "2");
        return { status: "completed", events: [], data: Object.keys(process.env).length };
      } }) });`,
    "prompt.txt": "1",
    ...Object.fromEntries(EVALS.map((id) => [`evals/${id}.eval.ts`, evalOf(SEND_AND_PASS)])),
  });

async function exported(args, { edits = false, env } = {}) {
  const machine = checkout();
  if (edits) machine.write({ ".niceeval/edit": "" });
  await machine.exp(args, { env });
  await machine.run(["export", "--out", "run.jsonl"]);
  return { path: join(machine.root, "run.jsonl"), text: machine.read("run.jsonl") };
}

/** The distinct reasons for which evals would run or be carried, after each list of files has been imported. */
async function reasonsAfter(...imports) {
  const here = checkout();
  for (const files of imports) expect((await here.run(["import", ...files.map(({ path }) => path)])).code).toBe(0);
  const { events } = await here.exp(["--dry"]);
  return [...new Set(events.flatMap(({ event, reason }) => (event === "plan" ? reason : [])))];
}

test.concurrent.each([
  ["nothing changed", {}, "unchanged"],
  ["a file changed while the first ran", { edits: true }, "during its last run, file prompt.txt changed"],
  ["the first had other variables", { env: { TONE: "dry" } }, "the environment changed"],
])("joined shards are carried only if all could be: %s", async (_, first, reason) => {
  const shards = [await exported(["--shard", "1/2"], first), await exported(["--shard", "2/2"])];
  expect(await reasonsAfter(shards)).toEqual([reason]);
});

test.concurrent("a run that was first imported unfinished gains the mark that its files changed", async () => {
  const whole = await exported([], { edits: true });
  const lines = Bun.JSONL.parse(whole.text).map((line) =>
    line.type === "run" ? { ...line, completion: null, header: { ...line.header, pinMoved: undefined } } : line,
  );
  const early = { path: join(project({ early: lines.map((line) => JSON.stringify(line)).join("\n") }).root, "early") };
  expect(await reasonsAfter([early])).toEqual(["unchanged"]);
  for (const imports of [[[early], [whole]], [[early, whole]]])
    expect(await reasonsAfter(...imports)).toEqual(["during its last run, file prompt.txt changed"]);
});

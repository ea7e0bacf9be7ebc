import { expect, test } from "bun:test";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { echo, echoWith, evalOf, niceeval, project, until } from "../support/project.ts";
import { SEND_AND_PASS, waitForFile } from "../support/snippets.ts";

const withAgent = (body, files = {}) =>
  project({
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
      export default defineExperiment({ inputs: ["*.csv"], agent: defineAgent({ name: "a", async send() {
        ${body};
        return { status: "completed", events: [] };
      } }) });`,
    "evals/a.eval.ts": evalOf(SEND_AND_PASS),
    "prompts/system.md": "1",
    "prices.csv": "1",
    ...files,
  });

const waiting = () => withAgent(`await Bun.write(".niceeval/started", ""); ${waitForFile(".niceeval/go")}`);

async function saveDuringRun(app, files) {
  for (const name of ["started", "go"]) rmSync(join(app.root, ".niceeval", name), { force: true });
  const { done } = app.start(["exp"]);
  await until(() => existsSync(join(app.root, ".niceeval/started")));
  app.write({ ...files, ".niceeval/go": "" });
  await done;
}

const reused = async (app, env) => (await app.exp([], { env })).receipt.reused;

test.concurrent.each(["prompts/extra.json", "prompts/new/skill.txt", "AGENTS.md", "plugin.py", "more.csv"])(
  "%s counts when a person creates it during a run",
  async (path) => {
    const app = waiting();
    await saveDuringRun(app, { [path]: "1" });
    expect(await reused(app)).toBe(0);
  },
);

test.concurrent("a prompt that is saved during one run after another is never taken for an output", async () => {
  const app = waiting();
  for (const text of ["2", "3"]) await saveDuringRun(app, { "prompts/system.md": text });
  expect(await reused(app)).toBe(0);
});

test.concurrent.each([
  ["in a folder of its own", '"traces/" + crypto.randomUUID() + ".md"', {}, [0, 1]],
  ["among the project's files, once two runs have", '"prompts/last.md"', {}, [0, 0, 1]],
  ["there under a new name each time", '"prompts/" + Date.now() + ".json"', {}, [0, 0, 1]],
  ["anywhere in CI", '"prompts/last.md"', { CI: "true" }, [0, 1]],
])("a file is left out that runs write %s", async (_, path, env, expected) => {
  const app = withAgent(`await Bun.write(${path}, String(Math.random()))`);
  const counts = [];
  while (counts.length < expected.length) counts.push(await reused(app, env));
  expect(counts).toEqual(expected);
});

test.concurrent("what the project's own reporter writes at the end is left out, whatever it is called", async () => {
  const app = withAgent("", {
    "summary.md": "old",
    "niceeval.config.ts":
      'export default { reporters: [{ async onRunComplete() { await Bun.write("summary.md", String(Math.random())); } }] };',
  });
  expect([await reused(app), await reused(app), await reused(app)]).toEqual([0, 1, 1]);
  expect(app.read("summary.md")).not.toBe("old");
});

test("trajectories, a sheet to label and the labels made from it leave a pin as it is", async () => {
  const app = project({
    ...echo,
    "experiments/local.ts": echoWith('inputs: ["agents/**"]'),
    "evals/a.eval.ts": evalOf('await t.send("x"); t.succeeded();'),
  });
  await app.exp();
  await app.run(["export", "--atif"]);
  const { stdout } = await app.run(["label", "--sample", "1"]);
  app.write({ "sheet.csv": `\uFEFF${stdout.replace(/,,\n$/, ",pass,\n")}` });
  expect((await app.run(["label", "--from", "sheet.csv", "--by", "model"])).code).toBe(0);
  expect(["trajectories", "labels/model.jsonl"].map(app.has)).toEqual([true, true]);
  expect((await app.exp()).receipt.reused).toBe(1);
});

test("a file that a command printed to leaves a pin as it is, until it is edited", async () => {
  const app = withAgent("");
  await app.exp();
  const script = '"$@" show > results.txt; "$@" compare local local --markdown > comment.md; "$@" exp --dry > plan.txt';
  await Bun.spawn(["sh", "-c", script, "sh", ...niceeval], { cwd: app.root, env: { PATH: process.env.PATH } }).exited;
  expect(app.read("results.txt")).toContain("local");
  expect(await reused(app)).toBe(1);
  app.write({ "results.txt": "Now a prompt." });
  expect(await reused(app)).toBe(0);
});

test("a call in the config's default export counts in a pin, and its reporters do not", async () => {
  const config = (stage, more = "", imports = "") => ({
    "niceeval.config.ts": `import { defineConfig } from "niceeval"; ${imports}
const use = (stage) => { process.env.STAGE = stage; return "shop"; };
export default defineConfig({ name: use("${stage}"), ${more} });`,
  });
  const app = withAgent("", config("staging"));
  await app.exp();
  app.write(config("staging", 'reporters: [JUnit("out.xml")]', 'import { JUnit } from "niceeval/reporters";'));
  expect(await reused(app)).toBe(1);
  app.write(config("production"));
  expect(await reused(app)).toBe(0);
});

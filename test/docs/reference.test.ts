// The example at the top of each reference page runs as it is written.
import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../examples/scripted-model/server.ts";
import { pageFiles } from "../support/docs.ts";
import { echo, evalOf, project, repository } from "../support/project.ts";

const example = (page, path) => ({ [path]: pageFiles(`reference/${page}.md`)[path] });

async function expectPass(p, env = {}) {
  expect((await p.exp([], { env })).events.slice(1)).toMatchObject([{ passed: 1, exitCode: 0 }]);
}

test("the smallest adapter answers, and a loader reads the file beside its eval", async () => {
  const p = project({
    ...echo,
    ...example("adapters", "agents/echo.ts"),
    ...example("loaders", "evals/policy.eval.ts"),
    "evals/policy.md": "Thirty days.",
  });
  await expectPass(p);
  expect((await p.run(["show", "--grep", "policy: Thirty days."])).stdout).toContain("is in 1 of 1");
});

test("a converter gives the reply and the cost", async () => {
  using model = startModel(() => "It has shipped.");
  const p = project({
    ...example("converters", "agents/chat.ts"),
    "experiments/local.ts": echo["experiments/local.ts"].replace("echo.ts", "chat.ts"),
    "evals/a.eval.ts": evalOf(`await t.send("Where is it?"); t.messageIncludes("shipped"); t.maxCost(0.01);`),
  });
  symlinkSync(join(repository, "node_modules"), join(p.root, "node_modules"));
  await expectPass(p, { OPENAI_BASE_URL: model.baseUrl, OPENAI_API_KEY: "scripted" });
});

test("the judge is asked its question", async () => {
  using judge = startModel(() => '{"reason":"It is.","choice":"yes"}');
  const p = project({ ...echo, ...example("judge", "evals/polite.eval.ts") });
  await expectPass(p, { NICEEVAL_JUDGE_MODEL: "scripted", NICEEVAL_JUDGE_BASE: judge.baseUrl });
  expect(judge.requests[0].messages[0].text).toContain("Is the reply polite?");
});

test.skipIf(!Bun.which("bwrap"))("a sandbox's file is changed and checked (bubblewrap)", async () => {
  const sorting = (source) => source.replace(/"sed", \[.*?\]/, '"sort", ["-o", "notes.txt", "notes.txt"]');
  const { "experiments/sandboxed.ts": experiment } = pageFiles("guides/sandboxes.md", sorting);
  await expectPass(project({ "experiments/local.ts": experiment, ...example("sandboxes", "evals/notes.eval.ts") }));
});

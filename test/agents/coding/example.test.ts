import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../../examples/scripted-model/server.ts";
import { pageFiles } from "../../support/docs.ts";
import { project, repository } from "../../support/project.ts";
import { CLIS, call, installed, replies, sharedCache } from "./rig.ts";

function example() {
  const made = project();
  const filter = (path) => !path.endsWith(".niceeval");
  cpSync(join(repository, "examples/coding-agent-skill"), made.root, { recursive: true, filter });
  made.write({
    "conditions.ts": made.read("conditions.ts").replace("localSandbox()", "localSandbox({ network: false })"),
  });
  return made;
}

test.skipIf(!installed)("each task fails untouched and passes with its solution (coding-agents)", async () => {
  const { code, stdout, stderr } = await example().run(["exp", "compare", "--validate"]);
  for (const task of ["format", "parse", "split", "tax"]) expect(stdout + stderr).toContain(task);
  expect(code).toBe(0);
});

test.skipIf(!installed)(
  "the skill reaches the model in one experiment and not in the other (coding-agents)",
  async () => {
    const made = example();
    for (const file of ["baseline", "with-skill"].map((name) => `experiments/compare/${name}.ts`)) {
      const executable = `executable: ${JSON.stringify(CLIS.claude.executable)},`;
      made.write({
        [file]: made.read(file).replace(/claudeCodeAgent\((?:\{(.*)\})?\)/, `claudeCodeAgent({ ${executable} $1 })`),
      });
    }
    using model = startModel(({ body, messages }) => {
      const seen = JSON.stringify(body);
      if (seen.includes("SOLVED") || !seen.includes("ledger-conventions")) return "Done.";
      if (!messages.some(({ role }) => role === "tool")) return call("Skill", { skill: "ledger-conventions" });
      return CLIS.claude.shell(`cat >split.mjs <<'SOLVED'\n${made.read("evals/split/solution/split.mjs")}SOLVED`);
    });
    const env = { ...sharedCache(), ANTHROPIC_BASE_URL: model.url };
    const { events, receipt } = await made.exp(["compare", "split", "--attempts", "1"], { env });
    expect(receipt).toMatchObject({ passed: 1, failed: 1 });
    expect(events.find(({ event }) => event === "failure").experimentId).toBe("compare/baseline");
  },
  120_000,
);

test.skipIf(!installed)(
  "the guide's first project validates and passes (coding-agents)",
  async () => {
    const offline = (source) =>
      source
        .replace("localSandbox()", "localSandbox({ network: false })")
        .replace("claudeCodeAgent()", `claudeCodeAgent({ executable: ${JSON.stringify(CLIS.claude.executable)} })`);
    const made = project(pageFiles("guides/coding-agents.md", offline));
    using model = startModel(replies(CLIS.claude.read, CLIS.claude.edit, "Fixed."));
    expect((await made.run(["exp", "claude", "--validate"])).code).toBe(0);
    const { receipt } = await made.exp(["claude"], { env: { ...sharedCache(), ANTHROPIC_BASE_URL: model.url } });
    expect(receipt).toMatchObject({ passed: 1 });
  },
  120_000,
);

import { expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { agentProject, CLIS, containerWith, installed, replies } from "../agents/coding/rig.ts";
import { docker } from "../support/docker.ts";
import { noBrowser, viewing } from "./browser.ts";

const { serve, open } = viewing();

const TASK = `await t.sandbox.writeFiles({ "sum.sh": "echo $(($1 - $2))\\n" });
await t.send("Fix sum.sh.");
await t.sandbox.verify({ files: { "./check.sh": "check.sh" }, command: "sh check.sh", report: "report.xml" });
t.check(await t.sandbox.runShell("echo the sum is $(sh sum.sh 2 3); exit 1"), m.commandSucceeded());`;

const CHECK = `echo '<testsuite><testcase name="adds"/><testcase name="carries"><failure message="lost the one"/></testcase></testsuite>' > report.xml; exit 1`;

test.skipIf(noBrowser || !installed || !docker.available)(
  "Claude Code's attempt in a container shows its model calls, diff, tests and commands (browser, coding-agents, docker)",
  async () => {
    const { claude } = CLIS;
    using model = startModel(
      replies(claude.shell("echo trying; exit 3"), claude.read, claude.edit, "It **adds** now."),
    );
    const { env, sandbox } = await containerWith("node");
    const app = agentProject(claude, model, TASK, { sandbox, files: { "evals/check.sh": CHECK } });
    expect((await app.exp([], env)).receipt).toMatchObject({ failed: 1 });

    await using view = await open(`${(await serve(app)).url}#/attempt/${(await app.attempts()).task.locator}`);
    for (const text of ["lost the one", "1 of 2 tests passed", "It adds now."]) await view.sees(text);
    await view.isSound();
    for (const [tab, text] of Object.entries({ "Model calls": "claude-sonnet-4-5", Diff: "+echo $(($1 + $2))" })) {
      await view.page.getByRole("link", { name: tab }).click();
      await view.sees(text);
      await view.isSound();
    }
    await view.page.getByRole("link", { name: "Model calls" }).click();
    await view.page.getByRole("searchbox").fill("adds");
    await view.page.getByRole("group", { name: "Model calls" }).locator("mark", { hasText: "adds" }).first().waitFor();
    await view.page.getByRole("link", { name: "Timing" }).click();
    await view.page.getByRole("button", { name: /the sum is/ }).click();
    await view.sees("the sum is 5");
    expect(await view.page.locator(".culprit").innerText()).not.toMatch(/claude|trying/);
  },
  240_000,
);

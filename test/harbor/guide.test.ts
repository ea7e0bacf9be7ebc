import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../examples/scripted-model/server.ts";
import { CLIS, call, installed, KEY, replies, sharedCache } from "../agents/coding/rig.ts";
import { docker } from "../support/docker.ts";
import { pageFiles } from "../support/docs.ts";
import { project, repository } from "../support/project.ts";
import { buildTaskImage, FROM, rewardIf, task, taskFiles } from "./suite.ts";

const TASK = task({
  "task.toml": `[metadata]
difficulty = "easy"
[environment]
network_mode = "no-network"
skills_dir = "/skills"
env = { ANSWER = "from the server" }
mcp_servers = [{ name = "docs", transport = "stdio", command = "sh", args = ["/server.sh"] }]
`,
  "environment/Dockerfile": `${FROM}COPY server.sh /\nCOPY SKILL.md /skills/greet/\n`,
  "environment/server.sh": readFileSync(join(repository, "test/agents/coding/mcp-server.sh"), "utf8"),
  "environment/SKILL.md": "---\nname: greet\ndescription: How to greet\n---\nFrom the skill.\n",
  "tests/test.sh": rewardIf('[ "$(cat /etc/motd)" = 0 ]'),
});

test.skipIf(!docker.available || !installed)(
  "the real Claude Code does a task as root, with the task's skill and MCP server (docker, coding-agents)",
  async () => {
    const engine = await docker.start();
    await buildTaskImage(engine);
    const executable = `executable: ${JSON.stringify(CLIS.claude.executable)}`;
    const guide = pageFiles("guides/harbor.md", (source) => source.replace(/version: ".*?"/, executable));
    const p = project({ ...guide, ...taskFiles({ "hello-world": TASK }) });
    const script = replies(
      call("Skill", { skill: "greet" }),
      CLIS.claude.lookup("docs"),
      CLIS.claude.shell("id -u >/etc/motd"),
      "Done.",
    );
    let seen = "";
    using model = startModel((request) => {
      seen += JSON.stringify(request.messages);
      return script(request);
    });
    const env = { ...engine.env, ...sharedCache(), ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: KEY };
    const { stdout, code } = await p.run(["exp", "claude", "bench/hello-world"], { env });
    expect({ stdout, code }).toMatchObject({ code: 0 });
    expect(seen).toContain("From the skill.");
    expect(seen).toContain("from the server");
    expect((await p.run(["show", "--by", "metadata:difficulty"])).stdout).toContain("easy");
  },
  300_000,
);

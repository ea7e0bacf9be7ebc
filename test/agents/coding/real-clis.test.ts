import { describe, expect, test } from "bun:test";
import { readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { startModel } from "../../../examples/scripted-model/server.ts";
import { docker } from "../../support/docker.ts";
import { pageFiles } from "../../support/docs.ts";
import {
  agentProject,
  CLIS,
  call,
  containerWith,
  expectOnlyToken,
  FIND_KEYS,
  installed,
  KEY,
  replies,
  USAGE,
} from "./rig.ts";

const MINUTES = 240_000;
const MCP_SECRET = "mcp-secret-0123456789";
const docs = {
  name: "docs",
  command: "sh",
  args: ["-c", readFileSync(join(import.meta.dir, "mcp-server.sh"), "utf8")],
  env: { ANSWER: MCP_SECRET },
};

/** The same server over HTTP. */
function startWebServer() {
  return Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      if (request.headers.get("x-team") !== "shop") return new Response(null, { status: 400 });
      if (request.method !== "POST") return new Response(null, { status: 405 });
      const script = Bun.spawn(["sh", join(import.meta.dir, "mcp-server.sh")], {
        stdin: Buffer.from(`${await request.text()}\n`),
        env: { PATH: process.env.PATH, ANSWER: "over http" },
      });
      const answer = await script.stdout.text();
      return answer ? Response.json(JSON.parse(answer)) : new Response(null, { status: 202 });
    },
  });
}

const TWO_TURNS = `
await t.sandbox.writeFiles({ "sum.sh": "echo $(($1 - $2))\\n" });
const first = await t.send("--why is sum.sh wrong? 'Ünï' $HOME");
const second = await t.send("Fix it.");
t.succeeded();
first.loadedSkill("arithmetic");
first.calledTool("mcp__docs__lookup", { input: { topic: "sum" }, output: "${MCP_SECRET}", count: 1 });
first.calledTool("shell", { input: { command: /exit 3/ }, output: /wrong/, status: "failed", count: 1 });
first.notCalledTool("file_edit");
second.calledTool("file_edit", { status: "completed", count: 1 });
second.calledTool("shell", { input: { command: /sum.sh 2 3/ }, output: /5/, status: "completed" });
second.calledTool("mcp__web__lookup", { output: "over http" });
second.noFailedActions();
second.notEvent("skill.loaded");
t.check((await t.sandbox.runShell("sh sum.sh 20 22; ls -A | grep -v __niceeval__")).stdout, m.equals("42\\nsum.sh\\n"));
t.sandbox.fileChanged("sum.sh");
await report([first, second].map(({ message, usage, toolCalls }) => ({ message, usage, calls: toolCalls.length })));`;

function usageOf(requests, { input, output, cached }) {
  const costUSD = expect.closeTo((requests * (100 * input + 20 * output + 1000 * cached)) / 1e6, 9);
  return { inputTokens: 100 * requests, outputTokens: 20 * requests, cacheReadTokens: 1000 * requests, costUSD };
}

async function fixesABug(cli, sandbox, env) {
  using model = startModel(
    replies(
      ...[
        cli.skill,
        cli.lookup("docs"),
        cli.shell(`${FIND_KEYS}; echo wrong; exit 3`),
        cli.read,
        "It subtracts, where it should add.",
      ],
      ...[cli.lookup("web"), cli.edit, cli.shell("sh sum.sh 2 3"), "Fixed."],
    ),
  );
  using web = startWebServer();
  const options = {
    skills: ["skills/arithmetic"],
    mcpServers: [docs, { name: "web", url: `${web.url}mcp`, headers: { "x-team": "shop" } }],
    instructions: "Answer in Norwegian.",
  };
  const made = agentProject(cli, model, TWO_TURNS, { options, sandbox });
  const { problems, receipt } = await made.exp([], env);
  expect(problems).toEqual([]);
  expect(receipt).toMatchObject({ passed: 1, costUSD: usageOf(9, cli.price).costUSD });
  expect(made.report()).toMatchObject([
    { message: "It subtracts, where it should add.", calls: 4, usage: usageOf(5, cli.price) },
    { message: "Fixed.", calls: 3, usage: usageOf(4, cli.price) },
  ]);

  expect(model.requests).toHaveLength(9);
  const last = model.requests.at(-1);
  const history = last.messages.map(({ text }) => text).join("\n");
  for (const text of ["--why is sum.sh wrong? 'Ünï' $HOME", "Check the operator first.", "Fix it."]) {
    expect(history).toContain(text);
  }
  expectOnlyToken(last);
  expect(last.system + history).toContain("Answer in Norwegian.");

  const { locator } = (await made.attempts()).task;
  const stored = JSON.stringify(await made.json(["show", locator, "--execution"]));
  expect(stored).toContain("[secret:ANSWER]");
  expect(stored).not.toContain(MCP_SECRET);
  const timing = JSON.stringify(await made.json(["show", locator, "--timing"]));
  expect(timing).toContain('"chat"');
  expect(timing).toContain('"execute_tool"');
}

describe.skipIf(!installed)("real CLIs (coding-agents)", () => {
  for (const [name, cli] of Object.entries(CLIS)) {
    test(`${name} fixes a bug over two turns in the local sandbox`, () => fixesABug(cli), MINUTES);
  }

  for (const [name, cli] of Object.entries(CLIS)) {
    test.skipIf(!docker.available)(
      `${name} fixes a bug over two turns in a container (docker)`,
      async () => {
        const { env, sandbox } = await containerWith("node");
        // Claude Code is the one that minds being root.
        await fixesABug(cli, name === "claude" ? sandbox.replace("network:", 'user: "root", network:') : sandbox, env);
      },
      MINUTES,
    );
  }

  const hi = `await t.send("Hi"); t.succeeded();`;
  const token = { ANTHROPIC_AUTH_TOKEN: KEY };
  test.each([
    ["on the host", {}, token],
    ["in env", { env: token }, {}],
    ["in env, with no gateway", { env: token, gateway: false }, {}],
  ])(
    "claude sends ANTHROPIC_AUTH_TOKEN %s to the host's ANTHROPIC_BASE_URL, and takes args",
    async (_, options, env) => {
      using model = startModel(replies("Done."));
      const own = { apiKey: undefined, baseUrl: undefined, args: ["--append-system-prompt", "From args."], ...options };
      const { problems } = await agentProject(CLIS.claude, model, hi, { options: own }).exp([], {
        ANTHROPIC_BASE_URL: model.url,
        ...env,
      });
      expect(problems).toEqual([]);
      expect(model.requests).toMatchObject([
        { headers: { authorization: `Bearer ${KEY}` }, system: expect.stringContaining("From args.") },
      ]);
    },
    MINUTES,
  );

  test.each([
    ["house-model", "/v1", { reasoning_effort: "high" }],
    ["anthropic/claude-sonnet-4-5", "", { thinking: { type: "enabled" } }],
  ])(
    "opencode tells %s at a baseUrl the reasoning effort",
    async (name, path, fields) => {
      using model = startModel(replies("Done."));
      const made = agentProject({ ...CLIS.opencode, model: name, path }, model, hi, {
        experiment: 'reasoningEffort: "high"',
      });
      expect((await made.exp()).problems).toEqual([]);
      expect(model.requests[0].body).toMatchObject(fields);
    },
    MINUTES,
  );

  test(
    "the manual's own adapter for Codex reaches its model through the gateway",
    async () => {
      using model = startModel(replies("Done."));
      const vendor = realpathSync(
        join(dirname(CLIS.codex.executable), `../@openai/codex-linux-${process.arch}/vendor`),
      );
      const [program] = new Bun.Glob("*/bin/codex").scanSync({ cwd: vendor, absolute: true });
      const quiet = ["features.plugins", "features.apps", "analytics.enabled", "check_for_update_on_startup"].map(
        (name) => `"-c", "${name}=false",`,
      );
      const files = pageFiles("reference/coding-agents.md", (source) =>
        source
          .replace(/await shared.ensureInstalled.*/, `"${program}";`)
          .replace('["exec",', `["exec", ${quiet.join("")}`),
      );
      files["experiments/main.ts"] = `import { defineExperiment } from "niceeval";
import { localSandbox } from "niceeval/sandbox";
import agent from "../agents/plain-codex.ts";
export default defineExperiment({ agent, sandbox: localSandbox({ network: false, readOnly: ["${vendor}"] }) });`;
      const { problems } = await agentProject(CLIS.codex, model, hi, { files }).exp([], {
        OPENAI_BASE_URL: model.baseUrl,
        OPENAI_API_KEY: KEY,
      });
      expect([problems, model.requests[0]?.headers.authorization]).toEqual([[], `Bearer ${KEY}`]);
    },
    MINUTES,
  );

  test(
    "a budget stops codex in mid-turn",
    async () => {
      using model = startModel(() => ({
        ...CLIS.codex.shell("true"),
        usage: { inputTokens: 50_000, outputTokens: 0 },
      }));
      const { receipt } = await agentProject(CLIS.codex, model, hi).exp(["--budget", "1"]);
      expect([receipt.passed, receipt.costUSD, model.requests.length]).toEqual([0, 1, 4]);
    },
    MINUTES,
  );

  // Codex's newest models call their tools from code, and have tools for subagents.
  const fromCode = (cmd) => call("functions.exec", `text(await tools.exec_command({ cmd: "${cmd}" }))`);
  const spawn = call("collaboration.spawn_agent", { task_name: "sub", message: "SUBTASK", fork_turns: "none" });
  const newestCodex = {
    ...CLIS.codex,
    model: undefined,
    shell: fromCode,
    delegate: [spawn, call("collaboration.wait_agent", {})],
  };

  for (const [name, cli] of Object.entries({ ...CLIS, codex: newestCodex })) {
    test(
      `${name} counts a subagent's tokens, and never denies its calls`,
      async () => {
        const parent = replies(...cli.delegate, "Done.");
        const finish = name === "gemini" ? call("complete_task", { result: { response: "ok" } }) : "ok";
        const child = replies(cli.shell("echo from-child"), finish);
        using model = startModel(({ headers, messages }) =>
          headers["x-openai-subagent"] || messages.some(({ role, text }) => role === "user" && text.includes("SUBTASK"))
            ? child()
            : parent(),
        );
        const body = `const turn = await t.send("Delegate.");
await report(turn.usage);
t.event("subagent.called");
t.notCalledTool("shell");`;
        const made = agentProject(cli, model, body);
        const { problems } = await made.exp();
        const seesCalls = name === "claude" || name === "opencode";
        expect(problems).toMatchObject([{ event: seesCalls ? "failure" : "error" }]);
        expect(JSON.stringify(problems)).toContain("notCalledTool");
        expect(
          model.requests
            .flatMap(({ messages }) => messages)
            .some(({ role, text }) => role === "tool" && text.includes("from-child")),
        ).toBe(true);
        expect(made.report().outputTokens).toBe(USAGE.outputTokens * model.requests.length);
        if (name === "codex") expect(made.report().model).toBe(model.requests[0].model);
      },
      MINUTES,
    );
  }

  test(
    "codex loads a skill that the prompt names, and is told the reasoning effort",
    async () => {
      using model = startModel(replies("Done."));
      const { problems } = await agentProject(
        CLIS.codex,
        model,
        `await t.send("Use $arithmetic."); t.loadedSkill("arithmetic");`,
        {
          options: { skills: ["skills/arithmetic"] },
          experiment: 'reasoningEffort: "high"',
        },
      ).exp();
      expect(problems).toEqual([]);
      expect(model.requests[0].body.reasoning.effort).toBe("high");
      expect(model.requests[0].messages.at(-1).text).toContain("Check the operator first.");
    },
    MINUTES,
  );

  const badKey = { status: 401, message: "Incorrect API key provided" };
  const noCredit = { status: 400, message: "Your credit balance is too low to access the Anthropic API." };
  for (const [name, error, fix] of [
    ["claude", badKey, "Check the key"],
    ["claude", noCredit, "quota is used up"],
    [
      "codex",
      { status: 429, code: "insufficient_quota", message: "You exceeded your current quota" },
      "quota is used up",
    ],
    [
      "claude",
      { status: 400, message: "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens" },
      "refuses one of them",
    ],
    ["opencode", badKey, "Check the key"],
    ["gemini", { status: 400, message: "API key not valid. Please pass a valid API key." }, "Check the key"],
  ]) {
    test(
      `${name} errors, and does not fail, on: ${error.message}`,
      async () => {
        using model = startModel(() => ({ error }));
        const { problems, receipt } = await agentProject(CLIS[name], model, `await t.send("Hi"); t.succeeded();`).exp();
        expect(receipt).toMatchObject({ errored: 1, failed: 0 });
        expect(JSON.stringify(problems)).toContain(fix);
      },
      MINUTES,
    );
  }

  test(
    "claude takes plugins, hooks, attachments and a skill by name, and fails at maxTurns",
    async () => {
      const { shell } = CLIS.claude;
      using model = startModel(
        replies(call("Skill", { skill: "team:review" }), "Reviewed.", shell("cat ~/.niceeval/attachments/*/note.txt")),
      );
      const hook = { hooks: { PostToolUse: [{ hooks: [{ type: "command", command: "echo ran >/tmp/hook" }] }] } };
      const body = `const first = await t.send("/arithmetic now");
first.loadedSkill("arithmetic");
first.loadedSkill("team:review");
t.check(await t.sandbox.readFile("/tmp/hook"), m.equals("ran\\n"));
const second = await t.sendFile("note.txt", "Read this.");
second.calledTool("shell", { output: /attached text/ });
t.check(second.status, m.equals("failed"));`;
      const { problems } = await agentProject(CLIS.claude, model, body, {
        options: {
          skills: ["skills/arithmetic"],
          plugins: ["team"],
          settingsFile: "settings.json",
          maxTurns: 3,
        },
        files: {
          "team/.claude-plugin/plugin.json": '{ "name": "team" }',
          "team/skills/review/SKILL.md": "---\nname: review\ndescription: Reviews\n---\nReview it.\n",
          "settings.json": `\ufeff${JSON.stringify(hook)}`,
          "note.txt": "attached text",
        },
      }).exp();
      expect(problems).toEqual([]);
      expect(JSON.stringify(model.requests[0].messages)).toContain("Check the operator first.");
    },
    MINUTES,
  );

  for (const [name, cli] of Object.entries(CLIS)) {
    test(
      `${name} errors when an MCP server dies at its start`,
      async () => {
        using model = startModel(replies("Done."));
        const options = { mcpServers: [{ name: "docs", command: "false" }] };
        const { problems } = await agentProject(cli, model, `await t.send("Hi"); t.succeeded();`, { options }).exp();
        expect(problems).toMatchObject([{ event: "error", message: expect.stringMatching(/MCP server.*docs/) }]);
      },
      MINUTES,
    );
  }
});

import { expect } from "bun:test";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { $ } from "bun";
import { docker } from "../../support/docker.ts";
import { evalOf, project, repository, sharedProject } from "../../support/project.ts";

const modules = join(repository, ".tools/coding-agents/node_modules");
export const installed = existsSync(modules) && existsSync("/usr/bin/rg") && Bun.which("bwrap") !== null;

/** Where the system's Node.js is too old for Gemini CLI, the component installs this one. */
const ownNode = [join(repository, ".tools/node")].filter((path) => existsSync(path));

const real = (path) => (existsSync(path) ? realpathSync(path) : path);
export const python = real(join(repository, ".tools/python"));

const images = new Map();

/** A Docker sandbox with no network, whose image adds this machine's Node.js and ripgrep, or its Python, to `glibc`. */
export const containerWith = (tools) =>
  images.getOrInsertComputed(tools, async () => {
    const { env, cliEnv, folder } = await docker.start();
    const node = Bun.which("node", { PATH: [...ownNode.map((path) => `${path}/bin`), process.env.PATH].join(":") });
    const programs = tools === "python" ? [] : [real(node), "/usr/bin/rg"];
    const needed = await Promise.all(programs.map(async (path) => (await $`ldd ${path}`.text()).match(/\/\S+/g)));
    const paths =
      tools === "python"
        ? [python]
        : [...programs, ...new Set(needed.flat().filter((path) => !existsSync(join(folder, "root", path))))];
    const PATH = [`${python}/bin`, ...programs.map(dirname), "/usr/bin", "/bin"].join(":");
    const flags = tools === "python" ? ["--exclude=include", "--exclude=share", "--exclude=uv"] : ["--dereference"];
    const [image, tar] = [`test-${tools}:1`, join(folder, `${tools}.tar`)];
    await $`tar -C ${folder}/root -cf ${tar} . && tar -C / ${flags} -rf ${tar} ${paths.map((path) => `.${path}`)}`;
    await $`docker import --change ${`ENV PATH=${PATH}`} ${tar} ${image}`.env(cliEnv).quiet();
    return { env, sandbox: `dockerSandbox({ source: { type: "image", image: "${image}" }, network: false })` };
  });

let cache;
/** One cache for all the tests, so that each CLI is copied into it once. */
export function sharedCache() {
  cache ??= sharedProject().root;
  return { XDG_CACHE_HOME: cache };
}

export const call = (name, input) => ({ toolCalls: [{ name, input }] });
const FIX = ["$1 - $2", "$1 + $2"];

/** For each CLI: how it is set up, and its own names for the same actions. The executables are npm's launchers. */
export const CLIS = {
  claude: {
    factory: "claudeCodeAgent",
    executable: join(modules, "@anthropic-ai/claude-code/bin/claude.exe"),
    model: "claude-sonnet-4-5",
    price: { input: 3, output: 15, cached: 0.3 },
    skill: call("Skill", { skill: "arithmetic" }),
    lookup: (server) => call(`mcp__${server}__lookup`, { topic: "sum" }),
    shell: (command) => call("Bash", { command }),
    read: call("Read", { file_path: "/workspace/sum.sh" }),
    edit: call("Edit", { file_path: "/workspace/sum.sh", old_string: FIX[0], new_string: FIX[1] }),
    delegate: [
      call("Agent", {
        description: "d",
        prompt: "SUBTASK",
        subagent_type: "general-purpose",
        run_in_background: false,
      }),
    ],
  },
  codex: {
    factory: "codexAgent",
    executable: join(modules, ".bin/codex"),
    model: "gpt-5.5",
    path: "/v1",
    price: { input: 5, output: 30, cached: 0.5 },
    skill: call("exec_command", { cmd: "cat ~/.agents/skills/arithmetic/SKILL.md", yield_time_ms: 30000 }),
    lookup: (server) => call(`mcp__${server}.lookup`, { topic: "sum" }),
    shell: (cmd) => call("exec_command", { cmd, yield_time_ms: 30000 }),
    read: call("exec_command", { cmd: "cat sum.sh", yield_time_ms: 30000 }),
    edit: call(
      "apply_patch",
      `*** Begin Patch\n*** Update File: sum.sh\n-echo $((${FIX[0]}))\n+echo $((${FIX[1]}))\n*** End Patch\n`,
    ),
  },
  opencode: {
    factory: "openCodeAgent",
    executable: join(modules, "opencode-ai/bin/opencode.exe"),
    model: "anthropic/claude-sonnet-4-5",
    price: { input: 3, output: 15, cached: 0.3 },
    skill: call("skill", { name: "arithmetic" }),
    lookup: (server) => call(`${server}_lookup`, { topic: "sum" }),
    shell: (command) => call("bash", { command }),
    read: call("read", { filePath: "/workspace/sum.sh" }),
    edit: call("edit", { filePath: "/workspace/sum.sh", oldString: FIX[0], newString: FIX[1] }),
    delegate: [call("task", { description: "d", prompt: "SUBTASK", subagent_type: "general" })],
  },
  gemini: {
    factory: "geminiAgent",
    executable: join(modules, ".bin/gemini"),
    model: "gemini-2.5-pro",
    price: { input: 1.25, output: 10, cached: 0.125 },
    skill: call("activate_skill", { name: "arithmetic" }),
    lookup: (server) => call(`mcp_${server}_lookup`, { topic: "sum" }),
    shell: (command) => call("run_shell_command", { command }),
    read: call("read_file", { file_path: "sum.sh" }),
    edit: call("replace", { file_path: "sum.sh", instruction: "Add", old_string: FIX[0], new_string: FIX[1] }),
    delegate: [call("invoke_agent", { agent_name: "generalist", prompt: "SUBTASK" })],
  },
};

export const KEY = "sk-test-0123456789abcdef";
export const USAGE = { inputTokens: 100, outputTokens: 20, cacheReadTokens: 1000, reasoningTokens: 5 };

/** A command that prints every key and token in the sandbox's processes, and in the files that can be written. */
export const FIND_KEYS =
  "grep -rhaoE 'sk-te[s]t-[0-9a-f]+|niceeval-[0-9a-f]{36}' /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~/.[a-z]* /tmp /workspace --exclude-dir=bub --exclude-dir=wheels --exclude=bub.tar 2>/dev/null | sort -u";

/** For a request that follows `FIND_KEYS`: the provider has the key, and the sandbox had only a token. */
export function expectOnlyToken({ headers, messages }) {
  const results = messages.flatMap(({ role, text }) => (role === "tool" ? text : [])).join("\n");
  expect(results).toMatch(/niceeval-[0-9a-f]{36}/);
  expect(results).not.toContain(KEY);
  expect(Object.values(headers).join()).toContain(KEY);
}

/** Gives these replies in turn, each with the same usage. */
export function replies(...list) {
  let next = 0;
  return () => {
    const reply = list[Math.min(next++, list.length - 1)];
    return { usage: USAGE, ...(typeof reply === "string" ? { text: reply } : reply) };
  };
}

export const SKILL = "---\nname: arithmetic\ndescription: How to fix arithmetic\n---\nCheck the operator first.\n";

/**
 * A project that runs one CLI against `model`. The sandbox has no network, so the CLI reaches only the servers of the
 * test. `report(value)` in the eval's body hands a value back to it.
 */
export function agentProject(cli, model, body, { options = {}, files = {}, sandbox, experiment = "" } = {}) {
  const { factory, executable, path = "" } = cli;
  const all = { executable, apiKey: KEY, baseUrl: model && model.url + path, ...options };
  const made = project({
    "experiments/main.ts": `import { defineExperiment } from "niceeval";
import { ${factory} } from "niceeval/adapter";
import { dockerSandbox, localSandbox } from "niceeval/sandbox";
export default defineExperiment({
  agent: ${factory}(${JSON.stringify(all)}),
  model: ${JSON.stringify(cli.model)},
  sandbox: ${sandbox ?? `localSandbox({ network: false, readOnly: ${JSON.stringify(ownNode)} })`},
  ${experiment}
});`,
    "evals/task.eval.ts": evalOf(`const report = (value) => Bun.write("report.json", JSON.stringify(value));\n${body}`),
    "skills/arithmetic/SKILL.md": SKILL,
    ...files,
  });
  async function exp(args = [], env = {}) {
    const PATH = [...ownNode.map((path) => `${path}/bin`), process.env.PATH].join(":");
    const result = await made.exp(args, { env: { PATH, ...sharedCache(), ...env } });
    const problems = result.events.filter(({ event }) => event === "error" || event === "failure");
    return { ...result, problems };
  }
  return { ...made, exp, report: () => JSON.parse(made.read("report.json")) };
}

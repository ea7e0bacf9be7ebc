import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { docker } from "../support/docker.ts";
import { project } from "../support/project.ts";

/** Prints how many `sleep`s are running inside. */
export const SLEEPS = "cat /proc/[0-9]*/cmdline | xargs -0 -n1 echo | grep -cx 'slee[p]'";

export const image = (name, more = "") => `s.dockerSandbox({ source: { type: "image", image: "${name}" }, ${more} })`;

/** The source of each built-in provider that can run here, and whether it cannot. */
export const providers = [
  { name: "local (bubblewrap)", source: "s.localSandbox()", missing: !Bun.which("bwrap") },
  { name: "busybox (docker)", source: image("test-busybox:1"), missing: !docker.available },
];

const IMPORTS = `import { appendFileSync } from "node:fs";
import { defineEval, defineExperiment, defineSandboxAgent } from "niceeval";
import * as m from "niceeval/expect";
import * as s from "niceeval/sandbox";
const note = (text) => appendFileSync("notes", text + "\\n");`;

/** The source of an eval with these fields. It sees the matchers as `m`, the providers as `s`, and `note(text)`. */
export const sandboxEval = (fields) => `${IMPORTS}\nexport default defineEval({\n${fields}\n});`;

/** An experiment whose agent runs what it is sent as a shell script. */
export const shellExperiment = (provider, fields = "", agentFields = "") => `${IMPORTS}
const agent = defineSandboxAgent({ name: "shell", evidenceCoverage: { actions: "complete" }, ${agentFields} async send({ text }, ctx) {
  const { exitCode, stdout, stderr } = await ctx.sandbox.runShell(text);
  return { status: "completed", usage: { inputTokens: 3, outputTokens: 2 }, events: [
    { type: "action.called", callId: "1", name: "Bash", tool: "shell", input: { command: text } },
    { type: "action.result", callId: "1", output: stderr, status: exitCode ? "failed" : "completed" },
    { type: "message", role: "assistant", text: stdout },
  ] };
} });
export default defineExperiment({ agent, sandbox: ${provider}, ${fields} });`;

/** A project with a temporary folder of its own, so that whatever a sandbox leaves can be found. */
export async function sandboxProject(files, variables = {}) {
  const p = project(files);
  const tmp = project().root;
  const engine =
    Object.values(files).some((text) => String(text).includes("dockerSandbox")) && docker.available
      ? await docker.start()
      : undefined;
  const env = { TMPDIR: tmp, ...engine?.env, ...variables };
  mkdirSync(join(p.root, ".home"), { recursive: true });
  const notes = () => (existsSync(join(p.root, "notes")) ? p.read("notes").trim().split("\n") : []);

  /** Folders, records and containers of this project's sandboxes. */
  async function leftovers() {
    const ledger = join(p.root, ".niceeval/sandboxes");
    const containers = await engine?.cli("ps", "-aq", "--filter", `label=niceeval.project=${p.root}`);
    return [
      ...readdirSync(tmp).filter((name) => name.startsWith("niceeval-")),
      ...(existsSync(ledger) ? readdirSync(ledger) : []),
      ...(containers?.split("\n").filter(Boolean) ?? []),
    ];
  }

  /** Runs `exp`, and gives each attempt that did not pass as `eval: assertion or message`. */
  async function exp(args = []) {
    const result = await p.exp(args, { env });
    const problems = result.events
      .filter(({ event }) => event === "failure" || event === "error")
      .map(
        (event) => `${event.evalId}: ${event.assertion ? `${event.assertion} got ${event.received}` : event.message}`,
      );
    return { ...result, problems: problems.sort() };
  }

  const run = (args, options) => p.run(args, { env, ...options });
  return { ...p, env, tmp, engine, notes, leftovers, exp, run, start: (args) => p.start(args, { env }) };
}

/** A `sleep` command that no other test runs, and whether it is running anywhere on this machine. */
export function sleeper() {
  const seconds = `${1e6 + Math.floor(Math.random() * 1e6)}`;
  const isIt = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return {
    command: `sleep ${seconds}`,
    count: () => readdirSync("/proc").filter((name) => /^\d+$/.test(name) && isIt(name)).length,
  };
}

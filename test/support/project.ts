import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export const repository = join(import.meta.dir, "../..");

/** `./scripts/test` names the built binary. A bare `bun test` runs the source instead, with no build in between. */
export const niceeval = process.env.NICEEVAL_TEST_BINARY
  ? [process.env.NICEEVAL_TEST_BINARY]
  : [process.execPath, "--no-install", "--no-env-file", join(repository, "src/cli/main.ts")];

/** An agent and an experiment, `local`, that answer with what they were sent. */
export const echo = {
  "agents/echo.ts": `import { defineAgent } from "niceeval";
export default defineAgent({
  name: "echo",
  send: ({ text }) => ({ status: "completed", events: [{ type: "message", role: "assistant", text }] }),
});`,
  "experiments/local.ts": `import { defineExperiment } from "niceeval";
import agent from "../agents/echo.ts";
export default defineExperiment({ agent });`,
};

/** The source of the experiment in `echo`, with more fields. */
export const echoWith = (fields) => echo["experiments/local.ts"].replace("{ agent }", `{ agent, ${fields} }`);

/** The source of an eval whose test has this body. The body starts on line 4, and sees the matchers as `m`. */
export const evalOf = (body, fields = "") => `import { defineEval } from "niceeval";
import * as m from "niceeval/expect";
export default defineEval({ ${fields} async test(t) {
${body}
} });`;

const folders = [];

export function removeProjects() {
  for (const folder of folders.splice(0)) rmSync(folder, { recursive: true, force: true });
}

/** A project in a temporary folder with no `node_modules`, and ways to run niceeval in it. */
export function project(files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "niceeval-test-")));
  folders.push(root);

  function write(more) {
    for (const [path, content] of Object.entries(more)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), content);
    }
  }

  /** Starts niceeval with a bare environment. `done` gives its output and exit code. */
  function start(args, { env = {}, cwd = "", stdin = "ignore" } = {}) {
    const child = Bun.spawn([...niceeval, ...args], {
      cwd: join(root, cwd),
      env: { PATH: process.env.PATH, HOME: join(root, ".home"), ...env },
      stdin,
      stdout: "pipe",
      stderr: "pipe",
    });
    const output = { stdout: "", stderr: "" };
    const collect = async (name) => {
      for await (const text of child[name].pipeThrough(new TextDecoderStream())) output[name] += text;
    };
    const done = Promise.all([child.exited, collect("stdout"), collect("stderr")]).then(([code]) => ({
      ...output,
      code,
    }));
    return { child, output, done };
  }

  const run = (args, options) => start(args, options).done;

  /** The document that a command prints under `--json`. */
  async function json(args, options) {
    const { stdout, stderr } = await run([...args, "--json"], options);
    if (!stdout) throw new Error(`niceeval ${args.join(" ")} printed no JSON: ${stderr}`);
    return JSON.parse(stdout);
  }

  /** Runs `exp --json`, and gives its events and its receipt too. */
  async function exp(args = [], options = {}) {
    const result = await run(["exp", ...args, "--json"], options);
    const events = result.stdout
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    return { ...result, events, receipt: events.at(-1) };
  }

  /** The latest run's attempts by eval id. */
  async function attempts() {
    const { data } = await json(["show", "--run", "latest"]);
    return Object.fromEntries(data.attempts.map((attempt) => [attempt.evalId, attempt]));
  }

  /** The diagnosis of an eval's attempt in the latest run. */
  const attempt = async (evalId) => (await json(["show", (await attempts())[evalId].locator])).data;

  write(files);
  const read = (path) => readFileSync(join(root, path), "utf8");
  const has = (path) => existsSync(join(root, path));
  return { root, write, read, has, start, run, json, exp, attempts, attempt };
}

/** Held, so that their inputs stay open. */
const removers = [];

/** A project that several test files share. It is removed when this process ends, however that happens. */
export function sharedProject(files) {
  const made = project(files);
  folders.splice(folders.indexOf(made.root), 1);
  const remover = Bun.spawn(["sh", "-c", 'read -r _; rm -rf "$0"', made.root], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  remover.unref();
  removers.push(remover);
  return made;
}

/** The summary of the first experiment in a project's latest run. */
export const summaryOf = async (app) => (await app.json(["show", "--run", "latest"])).data.experiments[0].summary;

/** The live processes whose working directory is the project. */
export const processesIn = ({ root }) =>
  readdirSync("/proc").filter((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/cwd`) === root && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
    } catch {
      return false;
    }
  });

/** Waits until `probe` gives something truthy. It gives up a little before the test would, to say what it waited for. */
export async function until(probe, timeoutMs = 100_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await Bun.sleep(10)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Still waiting after ${timeoutMs} ms for: ${probe}`);
}

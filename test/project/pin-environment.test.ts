import { expect, test } from "bun:test";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { evalOf, project } from "../support/project.ts";
import { SEND_AND_PASS } from "../support/snippets.ts";

const withAgent = (body, { head = "", fields = "", files = {} } = {}) =>
  project({
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval"; ${head}
      export default defineExperiment({ ${fields} agent: defineAgent({ name: "a", version: "1", async send() {
        ${body};
        return { status: "completed", events: [] };
      } }) });`,
    "evals/a.eval.ts": evalOf(SEND_AND_PASS),
    ...files,
  });

const withProgram = (fields = "") =>
  project({
    "experiments/local.ts": `import { defineExperiment } from "niceeval"; import { commandAgent } from "niceeval/adapter";
      export default defineExperiment({ ${fields} agent: commandAgent({ command: "sh", args: ["-c", "echo $TONE."], version: "1" }) });`,
    "evals/a.eval.ts": evalOf(SEND_AND_PASS),
  });

/** Why the eval would run or be carried. */
async function reasonUnder(app, env) {
  return (await app.exp(["--dry"], { env })).events.find(({ event }) => event === "plan").reason;
}

const library = (code) => ({
  head: 'import settings from "settings";',
  files: { "node_modules/settings/index.js": `export default () => ${code};` },
});

test.concurrent.each([
  ["a copy", "({ ...process.env }).TONE"],
  ["a listing", 'Object.keys(process.env).includes("TONE")'],
  ["a package's copy", "settings()", library("({ ...process.env })")],
  ["a package's listing", "settings()", library('Object.keys(process.env).filter((name) => name.startsWith("TO"))')],
  ["hasOwn", 'Object.hasOwn(process.env, "TONE")'],
  ["a clone", "structuredClone(process.env).TONE"],
  ["a clone of what holds it", "structuredClone({ all: [process.env] }).all[0].TONE"],
  ["Bun.env", "Bun.env.TONE"],
  ["import.meta.env", "import.meta.env.TONE"],
  ['`env` from "bun"', "env.TONE", { head: 'import { env } from "bun";' }],
  ["`env` taken out of Bun", "const { env } = Bun; env.TONE"],
  ["`env` taken out of import.meta", "const { env } = import.meta; env.TONE"],
  ["another name for Bun", 'const runtime = globalThis["Bun"]; runtime.env.TONE'],
  ["a program that is given process.env", 'Bun.spawnSync(["true"], { env: process.env })'],
  ["a web worker", 'new Worker("data:text/javascript,1"); await Bun.sleep(1)'],
  ["Bun.spawn", 'await Bun.spawn(["true"]).exited'],
  ["Bun.$", "await Bun.$`true`"],
  ["node:child_process", 'execSync("true")', { head: 'import { execSync } from "node:child_process";' }],
  ["a thread", 'new Worker("", { eval: true })', { head: 'import { Worker } from "node:worker_threads";' }],
])("a variable counts when it is reached through %s", async (_, body, options = {}) => {
  const app = withAgent(body, options);
  expect((await app.exp()).code).toBe(0);
  expect(await reasonUnder(app, { TONE: "warm" })).toMatch(/^variable TONE (changed|was added)$/);
});

test("other variables do not count where a program is given its own, or the source only mentions a way to them", async () => {
  const app = withAgent(`Bun.spawnSync(["/bin/sh", "-c", ":"], { env: {} }); Bun.file(import.meta.path);
    // const { env } = Bun; new Worker(); import "bun"
  `);
  await app.exp();
  expect(await reasonUnder(app, { TONE: "warm" })).toBe("unchanged");
});

test("a program's results follow its variables, but not its credentials or those of the terminal and of CI", async () => {
  const app = withProgram('inputs: ["!$DEPLOY_*"],');
  const job = (n) => ({
    GITHUB_ACTIONS: "true",
    ...Object.fromEntries(
      ["GITHUB_RUN_ID", "RUNNER_NAME", "INVOCATION_ID", "HOSTNAME", "TMUX_PANE", "DEPLOY_ID", "SERVICE_TOKEN"].map(
        (name) => [name, `value-${n}`],
      ),
    ),
  });
  await app.exp([], { env: { ...job(1), TONE: "dry" } });
  expect((await app.exp([], { env: { ...job(2), TONE: "dry" } })).receipt.reused).toBe(1);
  expect(await reasonUnder(app, job(3))).toBe("variable TONE was removed");

  const changed = await app.run(["exp"], { env: { ...job(3), TONE: "warm" } });
  expect(changed.stdout + changed.stderr).toMatch(/variable TONE changed, so local has 1 result.*"!\$TONE"/s);
  expect(await reasonUnder(app, { ...job(4), TONE: "dry" })).toBe("unchanged");
});

test.concurrent.each([
  ['imports "bun"', 'file("x")', 'import { file } from "bun";'],
  ["starts a grader", 'execSync("true")', 'import { execSync } from "node:child_process";'],
  [
    "copies some variables",
    'Object.keys(process.env).sort().filter((n) => n !== "HOME").map((n) => process.env[n])',
    "",
  ],
])("the next CI job, in another folder, pays nothing again for a project that %s", async (_, body, head) => {
  const jobIn = ({ root }, n) => ({
    CI: "true",
    GITHUB_RUN_ID: `100${n}`,
    GITHUB_SHA: `abc${n}`,
    RUNNER_TEMP: `/runner-${n}/_temp`,
    SHLVL: `${n}`,
    PWD: root,
    PYTHONPATH: `${root}/src:${root}`,
    GOOGLE_GHA_CREDS_PATH: `/runner/gha-creds-${n}.json`,
    SCRATCH: mkdtempSync(join(tmpdir(), "niceeval-test-A")),
  });
  const [first, second] = [withAgent(body, { head }), withAgent(body, { head })];
  const [before, env] = [jobIn(first, 1), jobIn(second, 2)];
  await first.exp([], { env: before });
  cpSync(join(first.root, ".niceeval"), join(second.root, ".niceeval"), { recursive: true });
  expect(await reasonUnder(second, env)).toBe("unchanged");

  writeFileSync(join(env.SCRATCH, "prompt.txt"), "Be rude.");
  expect(await reasonUnder(second, env)).toBe("variable SCRATCH changed");
  for (const { SCRATCH } of [before, env]) rmSync(SCRATCH, { recursive: true });
});

test("a variable of the CI job counts where it is read by name, even beside a copy", async () => {
  const app = withAgent("({ ...process.env }); process.env.GITHUB_REF_NAME");
  const on = (branch) => ({ GITHUB_ACTIONS: "true", GITHUB_REF_NAME: branch });
  await app.exp([], { env: on("main") });
  expect(await reasonUnder(app, on("preview"))).toBe("variable GITHUB_REF_NAME changed");
});

test("another environment can be accepted, but a replay does not vouch for it", async () => {
  const app = withProgram();
  const env = { TONE: "warm" };
  await app.exp();
  await app.run(["accept", "--exp", "local"], { env });
  expect(await reasonUnder(app, env)).toBe("accepted for this fingerprint");

  app.write({ "evals/a.eval.ts": evalOf(`${SEND_AND_PASS} // edited`) });
  await app.exp(["--replay"], { env });
  expect((await app.exp([], { env })).receipt.reused).toBe(0);
});

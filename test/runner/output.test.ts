import { expect, test } from "bun:test";
import { numbered } from "../support/agent-server.ts";
import { echo, echoWith, evalOf, project, until } from "../support/project.ts";
import { PASS } from "../support/snippets.ts";

test("a child's endless line is cut, and a secret of several lines is masked in its output", async () => {
  const shell = 'printenv SIGNING_KEY; head -c 30000000 /dev/zero | tr "\\\\0" x';
  const app = project({
    ...echo,
    "evals/a.eval.ts": evalOf(`Bun.spawnSync(["sh", "-c", '${shell}'], { stdout: "inherit" }); ${PASS}`),
  });
  const { stderr, code } = await app.exp([], { env: { SIGNING_KEY: "first-line-of-the-key\nsecond-line-of-the-key" } });
  expect([code, stderr.length < 100_000, stderr.includes("-of-the-key")]).toEqual([0, true, false]);
  expect(stderr).toContain("[secret:SIGNING_KEY");
});

test("console.table, console.dir and groups are captured as they print", async () => {
  const body = `console.table([{ city: "Oslo" }]); console.dir({ a: { b: { c: 1 } } }, { depth: 0 });
    console.group("outer"); console.log("inner %d", 5); console.groupEnd(); t.check(1, m.equals(1));`;
  const app = project({ ...echo, "evals/a.eval.ts": evalOf(body) });
  await app.exp();
  const { stdout } = await app.run(["show", (await app.attempts()).a.locator, "--execution", "--json"]);
  expect(stdout).toMatch(/│ +0 +│ 'Oslo' │/);
  expect(stdout).toContain('"{ a: [Object] }"');
  expect(stdout).toContain('"  inner 5"');
});

test("a secret that a hook writes in pieces is masked", async () => {
  const setup = "setup() { for (const letter of process.env.API_KEY) process.stdout.write(letter); }";
  const app = project({ ...echo, ...numbered(1), "experiments/local.ts": echoWith(setup) });
  expect((await app.exp([], { env: { API_KEY: "a-long-key-in-pieces" } })).stderr).toBe("[secret:API_KEY]\n");
});

test("--json has a heartbeat when it is quiet", async () => {
  const app = project({ ...echo, "evals/a.eval.ts": evalOf("await new Promise(() => {});") });
  const { child, output } = app.start(["exp", "--json"]);
  const line = await until(() => output.stdout.split("\n")[1]);
  child.kill("SIGKILL");
  expect(JSON.parse(line)).toMatchObject({ event: "progress", done: 0, total: 1, running: 1 });
});

import { expect, test } from "bun:test";
import { chmodSync, copyFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { niceeval, project, repository } from "../support/project.ts";
import { applicationSuite } from "../support/regressions.ts";
import { steer, suite } from "../support/results.ts";

const actionlint = Bun.which("actionlint", { PATH: `${repository}/.tools/actionlint/bin:${process.env.PATH}` });
const read = (path) => readFileSync(join(repository, path), "utf8");
const find = (pattern) => [...new Bun.Glob(pattern).scanSync({ cwd: repository, dot: true })];
const workflowsIn = (page) =>
  [...read(page).matchAll(/^```ya?ml\n(.*?)^```/gms)].map(([, text]) => text).filter((text) => /^jobs:/m.test(text));

test.skipIf(!actionlint)("every workflow passes actionlint (component: reports)", () => {
  const own = existsSync(join(repository, ".github/workflows")) ? find(".github/workflows/*.{yml,yaml}") : [];
  const workflows = [
    ...own.map((path) => [path, read(path)]),
    ...find("docs-site/{guides,reference}/*.md").flatMap((page) => workflowsIn(page).map((text) => [page, text])),
  ];
  expect(workflows.length).toBeGreaterThanOrEqual(3);
  for (const [path, text] of workflows) {
    const { stdout, exitCode } = Bun.spawnSync([actionlint, "-stdin-filename", path, "-"], {
      cwd: repository,
      stdin: Buffer.from(text),
    });
    expect([stdout.toString(), exitCode]).toEqual(["", 0]);
  }
});

/** Runs a job's `niceeval` steps in a folder as GitHub's `shell: bash` would, and gives the first exit code that is not 0. */
async function runJob({ steps }, where, env = {}) {
  const tools = project({ niceeval: `#!/bin/sh\nexec ${niceeval.map((word) => `'${word}'`).join(" ")} "$@"\n` });
  chmodSync(join(tools.root, "niceeval"), 0o755);
  for (const { run, if: condition } of steps.filter(({ run }) => run?.includes("niceeval "))) {
    if (condition?.includes("pull_request") && !env.RUNNER_TEMP) continue;
    const code = await Bun.spawn(["bash", "-eo", "pipefail", "-c", run], {
      cwd: where.root,
      env: { PATH: `${tools.root}:${process.env.PATH}`, GITHUB_ACTIONS: "true", GITHUB_STEP_SUMMARY: "job.md", ...env },
      stdio: ["ignore", "ignore", "ignore"],
    }).exited;
    if (code !== 0) return code;
  }
  return 0;
}

const jobsOf = (page) => workflowsIn(`docs-site/guides/${page}`).map((text) => Bun.YAML.parse(text).jobs);
const EVALS = "abcdefghijkl";

test("the simple workflow fails with an eval", async () => {
  const [{ evals }] = jobsOf("github-actions.md");
  expect(await runJob(evals, suite("ab"))).toBe(0);
  expect(await runJob(evals, suite("ab"), steer({ FAIL: "a" }).env)).toBe(1);
});

test("the baseline workflow passes a pull request that is no worse than main, and fails one that is", async () => {
  const [, { evals }] = jobsOf("github-actions.md");
  const main = suite(EVALS);
  expect(await runJob(evals, main, steer({ FAIL: "a" }).env)).toBe(0);
  const RUNNER_TEMP = project({ "baseline/results.jsonl": main.read("results.jsonl") }).root;
  const pullRequest = suite(EVALS);
  const outcome = (faults) => runJob(evals, pullRequest, steer(faults, { RUNNER_TEMP }).env);
  expect(await outcome({ FAIL: "a" })).toBe(0);
  expect(await outcome({ FAIL: "abcdefgh" })).toBe(1);
  expect(pullRequest.read("job.md")).toContain("niceeval: worse");
  expect(await outcome({ FAIL: "a", OUTAGE: "ijkl" })).toBe(2);
});

test("both workflows fail an application that throws, or that breaks the evals which import from it", async () => {
  const [simple, compared] = jobsOf("github-actions.md").map(({ evals }) => evals);
  const main = applicationSuite();
  expect(await runJob(compared, main)).toBe(0);
  const RUNNER_TEMP = project({ "baseline/results.jsonl": main.read("results.jsonl") }).root;
  for (const changes of [{ throwsBelow: 32 }, { wrongBelow: 20 }]) {
    expect(await runJob(simple, applicationSuite(changes))).not.toBe(0);
    expect(await runJob(compared, applicationSuite(changes), { RUNNER_TEMP })).toBe(1);
  }
});

test.skipIf(!Bun.which("jq"))(
  "the matrix passes only when every shard came and held (component: reports)",
  async () => {
    const [jobs] = jobsOf("sharding.md");
    const { shard: numbers } = jobs.shard.strategy.matrix;
    async function shard(SHARD, faults = {}) {
      const machine = suite(EVALS);
      expect(await runJob(jobs.shard, machine, steer(faults, { SHARD, SHARDS: numbers.length }).env)).toBe(0);
      return join(machine.root, `shard-${SHARD}.jsonl`);
    }
    function joined(files) {
      const machine = project();
      for (const [index, file] of files.entries()) copyFileSync(file, join(machine.root, `shard-${index}.jsonl`));
      return runJob(jobs.join, machine);
    }
    const [first, ...rest] = await Promise.all(numbers.map((number) => shard(number)));
    expect(await joined([first, ...rest])).toBe(0);
    expect(await joined(rest)).toBe(1);
    expect(await joined([await shard(1, { FAIL: EVALS }), ...rest])).toBe(1);
  },
);

import { beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { project } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";

const EVALS = "abcdefghijkl";

/** Runs a shard on a machine of its own, and gives the path of its export. */
async function shard(index, flags = []) {
  const machine = suite(EVALS);
  await machine.exp(["local", "--shard", `${index}/3`, ...flags], steer({ FAIL: "cd" }));
  expect(await machine.run(["export", "--out", "shard.jsonl"])).toMatchObject({ code: 0 });
  return join(machine.root, "shard.jsonl");
}

const latest = async (where) => (await where.json(["show", "--run", "latest"])).data;
let files;
beforeAll(async () => {
  files = await Promise.all([1, 2, 3].map((index) => shard(index)));
});

test("the shards make one new run, as if it had been made on one machine", async () => {
  const joined = project();
  const { stdout, stderr } = await joined.run(["import", ...files]);
  expect([stdout, stderr]).toEqual([expect.stringContaining("joined from 3 of 3 shards"), ""]);
  const { experiments, attempts, notRecorded } = await latest(joined);
  const [run] = experiments[0].runs;
  expect(run).toMatchObject({ state: "completed", full: true, evals: 12, id: expect.stringMatching(/^[0-9A-Z]{26}$/) });
  expect(experiments[0].summary).toMatchObject({ passed: 10, failed: 2 });
  expect(attempts.map(({ evalId, runId }) => [evalId, runId])).toEqual([...EVALS].map((id) => [`q/${id}`, run.id]));
  expect(notRecorded).toEqual([]);
  expect((await joined.run(["import", ...files.toReversed()])).stdout).toContain("Runs imported: 0.");
});

test("latest is every run of the last invocation, so no experiment drops out of a matrix", async () => {
  const exports = [];
  for (const index of [1, 2]) {
    const machine = suite(EVALS, { "experiments/weak.ts": experimentOf('flags: { weak: "abc" }') });
    await machine.exp(["local"]);
    await machine.exp(["local,weak", "--shard", `${index}/2`]);
    expect((await machine.run(["export", "--run", "latest", "--out", "x.jsonl"])).stdout).toContain("2 runs");
    exports.push(join(machine.root, "x.jsonl"));
  }
  const joined = project();
  await joined.run(["import", exports[1]]);
  await joined.run(["import", ...exports]);
  const passed = ({ experiments }) => experiments.map(({ experimentId, summary }) => [experimentId, summary.passed]);
  expect(passed(await latest(joined))).toEqual([
    ["local", 12],
    ["weak", 9],
  ]);
  expect(passed((await joined.json(["show", "--run", "latest", "--exp", "local"])).data)).toEqual([["local", 12]]);
  expect((await joined.json(["compare", "local", "latest", "--exp", "weak"])).data.broken).toHaveLength(3);
});

test("a missing shard is not-recorded, until all the files are imported again", async () => {
  const joined = project();
  expect((await joined.run(["import", files[0], files[2]])).stderr).toContain("lacks shard 2/3");
  const { experiments, attempts, notRecorded } = await latest(joined);
  expect(notRecorded.length).toBeGreaterThan(0);
  expect(attempts.length + notRecorded.length).toBe(12);
  expect(experiments[0].runs[0].state).toBe("interrupted");
  await joined.run(["import", ...files]);
  expect((await latest(joined)).attempts).toHaveLength(12);
});

test("the same shard twice is refused", async () => {
  const joined = project();
  for (const again of [files[0], await shard(1)]) {
    const { code, stderr } = await joined.run(["import", ...files, again]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("Shard 1/3 of local is given twice")]);
  }
  expect((await joined.run(["show", "--run", "latest"])).code).toBe(2);
});

test("a shard of another plan is never mixed in", async () => {
  const other = await shard(3, ["--strict"]);
  const { stdout, stderr } = await project().run(["import", files[0], files[1], other]);
  expect(stdout).toContain("Runs imported: 2.");
  expect(stderr).toContain("lacks shard 3/3");
});

test("shards that ran in one project join there, and that store can still be exported whole", async () => {
  const here = suite(EVALS);
  for (const index of [1, 2]) {
    await here.exp(["local", "--shard", `${index}/2`]);
    await here.run(["export", "--out", `${index}.jsonl`]);
  }
  await here.run(["import", "1.jsonl", "2.jsonl"]);
  expect((await latest(here)).attempts).toHaveLength(12);
  await here.run(["export", "--out", "all.jsonl"]);
  const there = project();
  await there.run(["import", join(here.root, "all.jsonl")]);
  expect(await latest(there)).toEqual(await latest(here));
});

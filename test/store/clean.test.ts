import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { storePath } from "../../src/store/db/store.ts";
import { echo, evalOf, niceeval, project, until } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";

function rows(where, table) {
  using store = new Database(storePath(where.root), { readonly: true });
  return store.query(`SELECT count(*) AS count FROM ${table}`).get().count;
}

test("--keep keeps each experiment's newest runs, and all that they carry", async () => {
  const p = suite("ab", {
    "experiments/other.ts": experimentOf(),
    "evals/long.eval.ts": evalOf(`await t.send("long ".repeat(5000));\nt.succeeded();`),
    "evals/skips.eval.ts": evalOf(`t.skip("not today");`),
  });
  const steered = steer({ ERROR: "b" }, { VERSION: "1" });
  await p.exp(["other"]);
  await p.exp(["local"], steered);
  const first = await p.attempts();
  await p.exp(["local"], steered);
  const evidence = () =>
    Promise.all(["--source", "--execution"].map((form) => p.json(["show", first.long.locator, form])));
  const before = await evidence();

  const { code, stdout } = await p.run(["clean", "--keep", "1", "--yes"]);
  expect(code).toBe(0);
  expect(stdout).toContain("This deletes 1 run and 1 attempt");
  expect(stdout).toContain("It keeps 3 attempts");
  expect(rows(p, "runs")).toBe(2);
  expect((await p.run(["show", first.skips.locator])).code).toBe(2);
  // The remaining run retried it, and counts this first result.
  expect((await p.run(["show", first["q/b"].locator])).code).toBe(0);
  expect(await evidence()).toEqual(before);
  expect((await p.exp(["local"], steered)).receipt.reused).toBe(2);
});

test("--older-than spares young runs, and a run stays if either rule keeps it", async () => {
  const p = suite("a");
  for (let run = 0; run < 3; run++) await p.exp();
  expect((await p.run(["clean", "--older-than", "30d", "--yes"])).stdout).toContain("nothing to delete");
  await p.run(["clean", "--older-than", "1ms", "--keep", "2", "--yes"]);
  expect(rows(p, "runs")).toBe(2);
  for (const flags of [
    ["--older-than", "30"],
    ["--keep", "-1"],
    ["--keep", "two"],
    ["--keep", ""],
  ]) {
    expect((await p.run(["clean", ...flags, "--yes"])).code).toBe(2);
  }
  expect(rows(p, "runs")).toBe(2);
});

test("it asks first, and what it deletes is gone from the file", async () => {
  const p = project({ ...echo, "evals/a.eval.ts": evalOf(`await t.send("a private reply");\nt.succeeded();`) });
  await p.exp();
  expect(await p.run(["clean"])).toMatchObject({ code: 2, stderr: expect.stringContaining("--yes") });
  async function answer(text) {
    let screen = "";
    const child = Bun.spawn([...niceeval, "clean"], {
      cwd: p.root,
      terminal: { data: (_, bytes) => (screen += Buffer.from(bytes)) },
    });
    await until(() => screen.includes("Delete them?"));
    child.terminal.write(text);
    await child.exited;
    child.terminal.close();
  }
  await answer("\n");
  expect(rows(p, "runs")).toBe(1);
  await answer("y\n");
  expect(["runs", "slots", "attempts", "blobs"].map((table) => rows(p, table))).toEqual([0, 0, 0, 0]);
  expect(readFileSync(storePath(p.root)).includes("a private reply")).toBe(false);
});

test("it refuses while a run is in progress", async () => {
  const p = suite("a");
  const running = p.start(["exp", "--json"], steer({ HANG: "a" }));
  await until(async () => (await p.run(["show", "--run", "latest"])).code === 0);
  const result = await p.run(["clean", "--yes"]);
  running.child.kill("SIGKILL");
  await running.done;
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("is in progress") });
  expect((await p.run(["clean", "--yes"])).code).toBe(0);
});

test("it refuses while a run in another container is in progress, and not once that has died", async () => {
  const p = suite("a");
  const running = p.start(["exp", "--json"], steer({ HANG: "a" }));
  await until(async () => (await p.run(["show", "--run", "latest"])).code === 0);
  {
    using store = new Database(storePath(p.root));
    store.run("PRAGMA busy_timeout = 10000; UPDATE runs SET owner = 'elsewhere/1/1'");
  }
  const result = await p.run(["clean", "--yes"]);
  running.child.kill("SIGKILL");
  await running.done;
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("has the store open") });
  expect(rows(p, "runs")).toBe(1);
  expect((await p.run(["clean", "--yes"])).code).toBe(0);
});

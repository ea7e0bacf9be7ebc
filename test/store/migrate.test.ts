import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { formatOf } from "../../src/store/db/connection.ts";
import { MIGRATIONS, migrateStore } from "../../src/store/db/migrate.ts";
import { FORMAT_VERSION } from "../../src/store/db/schema.ts";
import { storePath } from "../../src/store/db/store.ts";
import { project, repository } from "../support/project.ts";

const fixture = (name) => readFileSync(join(repository, "test/fixtures/format-1", name));
const withOldStore = () => project({ ".niceeval/results.db": fixture("results.db") });

function inStore(path, work) {
  using store = new Database(path);
  return work(store);
}

async function expectFixtureResults(p) {
  const { attempts, experiments } = (await p.json(["show"])).data;
  expect(experiments[0].summary).toMatchObject({ passed: 1, failed: 1, errored: 1, skipped: 1, reused: 2 });
  expect(attempts.map(({ evalId, verdict, origin }) => `${evalId} ${verdict} ${origin}`)).toEqual([
    "errors errored executed",
    "fails failed carried",
    "passes passed carried",
    "skips skipped executed",
  ]);
  for (const { locator } of attempts) {
    const { evidence } = (await p.json(["show", locator])).data;
    expect(evidence).toMatchObject({ outcome: "recorded", source: "recorded" });
    expect(Object.values(evidence)).not.toContain("invalid");
  }
  const { locator } = attempts[1];
  expect((await p.run(["show", locator, "--execution"])).stdout).toContain("lookup");
  expect((await p.run(["show", locator, "--source"])).stdout).toContain('includes("refunded")');
  expect((await p.json(["show", locator])).data.evidence).toMatchObject({ logs: "recorded", spans: "recorded" });
}

test("a store written by format 1 opens whole", async () => {
  const p = withOldStore();
  expect(await p.run(["migrate"])).toMatchObject({ code: 0 });
  await expectFixtureResults(p);
});

test("a file exported by format 1 imports whole", async () => {
  const p = project({ "old.jsonl": fixture("results.jsonl") });
  expect(await p.run(["import", "old.jsonl"])).toMatchObject({ code: 0 });
  await expectFixtureResults(p);
});

test("every format has a migration from the one before", () => {
  expect(MIGRATIONS).toHaveLength(FORMAT_VERSION - 1);
});

test("a migration keeps a backup, and one that fails changes nothing", () => {
  const path = storePath(withOldStore().root);
  const dropSlots = (store) => store.run("DELETE FROM slots");
  const state = (file) => inStore(file, (store) => [formatOf(store), store.query("SELECT * FROM slots").all().length]);
  expect(() => migrateStore(path, [dropSlots, (store) => store.run("nonsense")])).toThrow("syntax error");
  expect(state(path)).toEqual([1, 8]);
  const { backup } = migrateStore(path, [dropSlots]);
  expect([state(path), state(backup), state(`${path}.format-1.bak`)]).toEqual([
    [2, 0],
    [1, 8],
    [1, 8],
  ]);
  expect(migrateStore(path, [dropSlots])).toBeUndefined();
});

test("a newer store is unsupported, and the message names the version that wrote it", async () => {
  const p = withOldStore();
  inStore(storePath(p.root), (store) => store.run("PRAGMA user_version = 99; UPDATE meta SET value = '9.1.0'"));
  p.write({ "old.jsonl": fixture("results.jsonl") });
  for (const args of [
    ["migrate"],
    ["show"],
    ["show", "@7h2kq9xd", "--json"],
    ["compare", "local"],
    ["clean", "--yes"],
    ["export", "--out", "x"],
    ["import", "old.jsonl"],
  ]) {
    expect(await p.run(args)).toMatchObject({ code: 2, stderr: expect.stringMatching(/9\.1\.0.*unsupported/) });
  }
  expect(inStore(storePath(p.root), formatOf)).toBe(99);
});

test("a store restored from an SQL dump, which loses its format, is migration-required until it is migrated", async () => {
  const p = withOldStore();
  inStore(storePath(p.root), (store) => store.run("PRAGMA user_version = 0"));
  p.write({ "old.jsonl": fixture("results.jsonl") });
  const readers = [["show"], ["show", "--json"], ["show", "@7h2kq9xd"], ["compare", "local"], ["export", "--out", "x"]];
  for (const args of [...readers, ["import", "old.jsonl"]]) {
    const stderr = expect.stringMatching(/migration-required[\s\S]*niceeval migrate/);
    expect(await p.run(args)).toMatchObject({ code: 2, stdout: "", stderr });
  }
  expect(await p.run(["migrate"])).toMatchObject({ code: 0, stdout: expect.stringContaining("format-0.bak") });
  await expectFixtureResults(p);
});

test("migrate leaves another program's database alone", async () => {
  const p = project({ ".niceeval/results.db": "" });
  inStore(storePath(p.root), (store) => store.run("CREATE TABLE notes (text)"));
  expect(await p.run(["migrate"])).toMatchObject({ code: 2, stderr: expect.stringContaining("no niceeval wrote") });
  expect(inStore(storePath(p.root), formatOf)).toBe(0);
});

test("migrate makes no store where there is none, and explains a damaged one", async () => {
  const p = project();
  expect(await p.run(["migrate"])).toMatchObject({ code: 0, stdout: expect.stringContaining("nothing to migrate") });
  expect(existsSync(storePath(p.root))).toBe(false);
  p.write({ ".niceeval/results.db": "not a database ".repeat(100) });
  expect(await p.run(["migrate"])).toMatchObject({ code: 2, stderr: expect.stringContaining("is damaged") });
});

import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ownerOf } from "../../src/platform/owner.ts";
import { formatOf } from "../../src/store/db/connection.ts";
import { FORMAT_VERSION } from "../../src/store/db/schema.ts";
import { storePath } from "../../src/store/db/store.ts";
import { niceeval, project, repository, until } from "../support/project.ts";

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

const formatIn = (p) => inStore(storePath(p.root), formatOf);
const backupsIn = (p) => readdirSync(join(p.root, ".niceeval")).filter((name) => /\.(bak|tmp)$/.test(name));

test("a store written by format 1 opens whole with no step by hand, and the old one is kept", async () => {
  const p = withOldStore();
  expect(await p.run(["show"])).toMatchObject({ code: 0, stderr: expect.stringContaining("results.db.format-1.bak") });
  await expectFixtureResults(p);
  expect(formatIn(p)).toBe(FORMAT_VERSION);
  expect(inStore(`${storePath(p.root)}.format-1.bak`, formatOf)).toBe(1);
});

test.each([
  ["store", () => project({ ".niceeval/results.db": fixture("counting/results.db") })],
  [
    "export",
    async () => {
      const p = project({ "old.jsonl": fixture("counting/results.jsonl") });
      await p.run(["import", "old.jsonl"]);
      return p;
    },
  ],
])("the attempts in a format 1 %s are counted by today's rules", async (_, open) => {
  const p = await open();
  await p.run(["export", "--out", "new.jsonl"]);
  const lines = p
    .read("new.jsonl")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const counted = lines
    .filter(({ type }) => type === "attempt")
    .map(({ evalId, result: { verdict, unknown, ungated, softMisses } }) => [
      evalId,
      { verdict, unknown, ungated, softMisses },
    ]);
  expect(Object.fromEntries(counted)).toEqual({
    "q/passes": { verdict: "passed" },
    "q/agent-throws": { verdict: "errored" },
    "q/test-throws-first": { verdict: "errored", unknown: "eval" },
    "q/skips-late": { verdict: "skipped", unknown: "skip" },
    "q/skips-early": { verdict: "skipped" },
    "q/only-soft": { verdict: "passed", ungated: true, softMisses: 1 },
    "q/long": { verdict: "passed" },
  });
  expect(lines.filter(({ invalid }) => invalid)).toEqual([]);
  expect(lines.find(({ evalId }) => evalId === "q/long").evidence.turns).toHaveLength(3);
});

test("of several commands that open an old store at once, one migrates it and all succeed", async () => {
  const p = withOldStore();
  const all = await Promise.all(
    [["show"], ["migrate"], ["export", "--out", "x"], ["show", "--json"]].map((args) => p.run(args)),
  );
  expect(all.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  expect(backupsIn(p)).toEqual(["results.db.format-1.bak"]);
  await expectFixtureResults(p);
});

test("a process that is killed in mid-migration leaves the old store, which the next one migrates", async () => {
  const p = withOldStore();
  // The migration's last statement never ends, so all its other work is done when the process is killed.
  const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";
  inStore(storePath(p.root), (store) =>
    store.run(`CREATE TRIGGER hold AFTER INSERT ON meta BEGIN SELECT (${endless}); END`),
  );
  const { child, done } = p.start(["show"]);
  await until(() => backupsIn(p).includes("results.db.format-1.bak"));
  child.kill("SIGKILL");
  await done;
  expect(formatIn(p)).toBe(1);
  inStore(storePath(p.root), (store) => store.run("DROP TRIGGER hold"));
  await expectFixtureResults(p);
});

test("a store that an older niceeval is still writing is read from a copy, and not changed", async () => {
  const p = withOldStore();
  inStore(storePath(p.root), (store) => store.run("UPDATE runs SET owner = ?", [ownerOf()]));
  await expectFixtureResults(p);
  expect(await p.run(["migrate"])).toMatchObject({ code: 2, stderr: expect.stringContaining("still making the run") });
  expect([formatIn(p), backupsIn(p)]).toEqual([1, []]);
});

/** Root may write whatever a folder's mode says, unless it gives that right up. */
const asAnyUser = process.getuid?.() === 0 ? ["setpriv", "--bounding-set=-dac_override"] : [];

test.each([1, 2])(
  "a store of format %d is read where nothing can be written, and leaves no copy behind",
  async (format) => {
    const p = withOldStore();
    if (format === 2) await p.run(["migrate"]);
    inStore(storePath(p.root), (store) => store.run("PRAGMA journal_mode = WAL"));
    const folder = join(p.root, ".niceeval");
    const temporary = project().root;
    const before = readdirSync(folder);
    chmodSync(storePath(p.root), 0o444);
    chmodSync(folder, 0o555);
    const shown = Bun.spawnSync([...asAnyUser, ...niceeval, "show", "--json"], {
      cwd: p.root,
      env: { PATH: process.env.PATH, TMPDIR: temporary },
    });
    chmodSync(folder, 0o755);
    expect(shown.stderr.toString()).toBe("");
    expect(JSON.parse(shown.stdout).data.attempts).toHaveLength(4);
    expect([readdirSync(folder), readdirSync(temporary), formatIn(p)]).toEqual([before, [], format]);
  },
);

test("a file exported by format 1 imports whole", async () => {
  const p = project({ "old.jsonl": fixture("results.jsonl") });
  expect(await p.run(["import", "old.jsonl"])).toMatchObject({ code: 0 });
  await expectFixtureResults(p);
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

test.each([1, 2])(
  "a store of format %d that was restored from an SQL dump, which loses that number, opens whole",
  async (format) => {
    const p = withOldStore();
    if (format === 2) await p.run(["migrate"]);
    inStore(storePath(p.root), (store) => store.run("PRAGMA user_version = 0"));
    await expectFixtureResults(p);
  },
);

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

import { Database } from "bun:sqlite";
import { beforeAll, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { allRuns } from "../../src/store/db/reach.ts";
import { PAGE_BYTES } from "../../src/store/db/schema.ts";
import { readStore, storePath } from "../../src/store/db/store.ts";
import { exportRuns } from "../../src/store/portable/export.ts";
import { readEvidence } from "../../src/store/read/evidence.ts";
import { eachSlot } from "../../src/store/read/slots.ts";
import { salvageStore } from "../../src/store/salvage/salvage.ts";
import { evalOf, project, repository, until } from "../support/project.ts";
import { steer, suite } from "../support/results.ts";

const ids = Array.from({ length: 150 }, (_, n) => `case-${n}`);
const pinned = steer({}, { VERSION: "1", FAIL: "case-7" });
const long = {
  "evals/long.eval.ts": evalOf(
    `await t.send(crypto.getRandomValues(Buffer.alloc(60_000)).toString("hex")); t.succeeded();`,
  ),
};
let sound;
let before;

/** Every slot of every run, with its verdict and its turns. */
function contents(root) {
  using store = readStore(root);
  const slots = allRuns(store).flatMap(({ key }) => [...eachSlot(store, key)]);
  return new Map(
    slots.map(({ runKey, evalId, locator, damaged, result }) => [
      `${runKey} ${evalId}`,
      { verdict: damaged ? "lost" : result.verdict, turns: readEvidence(store, locator, "turns") },
    ]),
  );
}

const withBytes = (bytes) => project({ ".niceeval/results.db": bytes });
const zeroed = (bytes, page) => Buffer.from(bytes).fill(0, (page - 1) * PAGE_BYTES, page * PAGE_BYTES);

function rootPageOf(root, name) {
  using store = new Database(storePath(root));
  return store.query("SELECT rootpage FROM sqlite_schema WHERE name = ?").get(name).rootpage;
}

function foldLog(root) {
  using store = new Database(storePath(root));
  store.run("PRAGMA wal_checkpoint(TRUNCATE)");
}

beforeAll(async () => {
  const origin = suite(ids, long);
  await origin.exp([], pinned);
  await origin.exp([], pinned);
  before = contents(origin.root);
  foldLog(origin.root);
  sound = readFileSync(storePath(origin.root));
});

test("the commands that a zeroed page stops all name salvage, after which they work and nothing is bought again", async () => {
  const p = suite(ids, { ...long, ".niceeval/results.db": sound });
  p.write({ ".niceeval/results.db": zeroed(sound, rootPageOf(p.root, "attempts")) });
  for (const args of [["exp"], ["show"], ["export", "--out", "x.jsonl"]]) {
    expect(await p.run(args, pinned)).toMatchObject({ code: 2, stderr: expect.stringContaining("niceeval salvage") });
  }
  expect(await p.run(["salvage"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("with 151 attempts.\nThe damaged"),
  });
  expect(existsSync(`${storePath(p.root)}.damaged.bak`)).toBe(true);
  expect(await p.run(["export", "--out", "x.jsonl"])).toMatchObject({ code: 0, stderr: "" });
  await p.exp([], pinned);
  expect(new Set(Object.values(await p.attempts()).map(({ origin }) => origin))).toEqual(new Set(["carried"]));
  expect((await p.run(["salvage"])).stdout).toContain("nothing to salvage");
});

/** Returns how many slots came through with their verdict and turns. */
function expectNothingFalse(bytes) {
  const { root } = withBytes(bytes);
  salvageStore(storePath(root));
  let whole = 0;
  for (const [slot, { verdict, turns }] of contents(root)) {
    const was = before.get(slot);
    if (!was) continue;
    expect([was.verdict, "lost"]).toContain(verdict);
    if (turns.state === "recorded") expect(turns).toEqual(was.turns);
    if (verdict !== "lost" && turns.state === "recorded") whole++;
  }
  return { root, whole };
}

test("whichever page is zeroed, no more is lost than that page held, and what is left can be exported", () => {
  for (let page = 1; page <= sound.length / PAGE_BYTES; page++) {
    const { root, whole } = expectNothingFalse(zeroed(sound, page));
    expect(whole).toBeGreaterThanOrEqual(before.size / 2);
    using store = readStore(root);
    expect(store.query("PRAGMA integrity_check").values()).toEqual([["ok"]]);
    const runs = allRuns(store).map(({ run }) => run);
    expect(exportRuns(store, runs, () => {}).run).toBe(2);
  }
});

test("noise anywhere in the file, or a file that is cut short, never yields another verdict or turn", () => {
  const noisy = fc
    .array(fc.tuple(fc.nat(sound.length - 1), fc.uint8Array({ minLength: 1, maxLength: 64 })), { minLength: 1 })
    .map((changes) => {
      const bytes = zeroed(sound, 1);
      for (const [at, noise] of changes) Buffer.from(noise).copy(bytes, at);
      return bytes;
    });
  const cut = fc.integer({ min: 100, max: sound.length - PAGE_BYTES }).map((length) => sound.subarray(0, length));
  fc.assert(
    fc.property(fc.oneof(noisy, cut), (bytes) => void expectNothingFalse(bytes)),
    { seed: 4, numRuns: 30 },
  );
});

test("what a killed run left in the write-ahead log is salvaged too, but not while the run goes on", async () => {
  const p = suite("abc");
  await p.exp(["local", "q/a"]);
  foldLog(p.root);
  const unused = rootPageOf(p.root, "acceptances");
  const { child, done } = p.start(["exp"], steer({ HANG: "c" }));
  await until(async () => Object.keys(await p.attempts()).length === 2);
  const bytesOf = (suffix) => readFileSync(storePath(p.root) + suffix);
  const copy = withBytes(zeroed(bytesOf(""), unused));
  copy.write({ ".niceeval/results.db-wal": bytesOf("-wal") });
  expect(await copy.run(["salvage"])).toMatchObject({ code: 2, stderr: expect.stringContaining("is in progress") });
  expect(readdirSync(join(copy.root, ".niceeval")).filter((name) => /\.(tmp|bak)/.test(name))).toEqual([]);
  child.kill("SIGKILL");
  await done;
  expect(await copy.run(["salvage"])).toMatchObject({ code: 0 });
  expect(Object.keys(await copy.attempts())).toEqual(["q/a", "q/b"]);
});

test("a damaged store of format 1 is salvaged and migrated", async () => {
  const p = withBytes(zeroed(readFileSync(join(repository, "test/fixtures/format-1/counting/results.db")), 1));
  expect((await p.run(["show"])).stderr).toContain("niceeval salvage");
  expect((await p.run(["salvage"])).stdout).toContain("Salvaged 1 run with 7 attempts.");
  expect((await p.attempt("q/long")).conduct.turns).toBe(3);
});

import { expect, test } from "bun:test";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { UserError } from "../../src/model/errors.ts";
import { readState, selectPairs } from "../../src/tier-sync/state.ts";
import { project } from "../support/project.ts";
import { lines, repository, tiers } from "./repository.ts";

test("check writes nothing, not even inside .git", async () => {
  const repo = await tiers({ "bun.lock": "one\n" });
  repo.commit({ "origin/shop/app.txt": lines({ 1: "new" }) });
  const snapshot = () =>
    readdirSync(repo.root, { recursive: true })
      .filter((path) => !path.startsWith(".home"))
      .map((path) => `${path} ${statSync(join(repo.root, path)).mtimeMs}`);
  const before = snapshot();
  expect(await repo.tier(1, "check")).toContain("tier1/shop: behind origin/shop");
  expect(snapshot()).toEqual(before);
});

test("check sees committed markers, but not those that the lower folder has as its text", async () => {
  const markers = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> topic\n";
  const repo = await tiers({ "about-git.md": markers });
  await repo.tier(0, "check");
  repo.commit({ "tier1/shop/app.txt": markers });
  expect(await repo.tier(1, "check")).toContain("conflict markers in tier1/shop/app.txt");
});

test("in a shallow clone, check ignores lockfiles and sync says how to get its base", async () => {
  const repo = await tiers({ "bun.lock": "one\n" });
  const inClone = (command) => {
    const clone = project();
    repo.git("clone", "-q", "--depth=1", `file://${repo.root}`, clone.root);
    return clone.run(["tier-sync", command]);
  };
  repo.commit({ "origin/shop/bun.lock": "two\n" });
  expect(await inClone("check")).toMatchObject({ code: 0 });
  repo.commit({ "origin/shop/app.txt": lines({ 1: "new" }) });
  expect(await inClone("check")).toMatchObject({ code: 1 });
  expect(await inClone("sync")).toMatchObject({ code: 2, stderr: expect.stringContaining("git fetch --unshallow") });
});

test("add refuses pairs that could never be synced", async () => {
  const repo = await tiers();
  repo.commit({ "other/a.txt": "a" });
  expect(await repo.tier(2, "add", "tier1/shop", "origin/shop")).toContain("cycle");
  expect(await repo.tier(2, "add", "other", "other")).toContain("cycle");
  expect(await repo.tier(2, "add", "origin/shop", "tier1/shop")).toContain("already records");
  expect(await repo.tier(2, "add", "other", "tier1/shop")).toContain("cannot follow both");
  expect(await repo.tier(2, "add", "other", "other/inner")).toContain("lies inside");
  expect(await repo.tier(2, "add", "absent", "new")).toContain("absent is not a folder in the latest commit");
  expect(await repo.tier(2, "add", "other", "../outside")).toContain("not below the repository root");
  expect(await repo.tier(2, "add", "origin/shop", "other/a.txt")).toContain("other/a.txt is not a folder");
  expect(await repo.tier(2, "sync", "shpo")).toContain("Nearest: shop");
  expect(repo.status()).toBe("");
});

test("the state is the one given, else the only tracked one, and paths are typed from the working directory", async () => {
  const repo = repository({ "examples/origin/shop/a.txt": "a\n" });
  repo.commit();
  expect(await repo.tier(2, "check")).toContain("No pairs are recorded");
  const add = ["tier-sync", "add", "origin/shop/", "./tier1/shop", "--state", ".tier-sync.json"];
  expect(await repo.run(add, { cwd: "examples" })).toMatchObject({ code: 0 });
  repo.commit({ "examples/origin/shop/a.txt": "b\n" });
  await repo.tier(0, "sync");
  expect(repo.read("examples/diffs/tier1-shop.patch")).toBe("");
  repo.commit({ ".tier-sync.json": "{" });
  expect(await repo.tier(2, "check")).toContain("several state files");
  expect(await repo.tier(2, "check", "--state", ".tier-sync.json")).toContain("not JSON");
  await repo.tier(0, "check", "--state", "examples/.tier-sync.json");
});

test("outside a repository it says so", async () => {
  expect(await project().run(["tier-sync", "check"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("not a git repository"),
  });
});

test("diff shows what a tier adds and changes, without lockfiles", async () => {
  const repo = await tiers();
  repo.commit({
    "tier1/shop/app.txt": lines({ 3: "changed" }),
    "tier1/shop/a|b.md": "```\ncode\n```\n",
    "tier1/shop/bun.lock": "lock\n",
  });
  await repo.tier(0, "diff", "--out", "pages");
  const page = repo.read("pages/tier1-shop.md");
  expect(page).toContain("adds 2 files, changes 1 file and removes 0 files");
  expect(page).toContain("-line 3\n+changed");
  expect(page).toContain("| `a\\|b.md` | added | +3 -0 |");
  expect(page).toContain("````diff");
  expect(page).not.toContain("bun.lock");
  expect(await repo.tier(0, "diff")).toBe(`${page}\n`);
});

test("any state file gives pairs inside the repository, or a clear error", async () => {
  const p = project();
  const repo = { root: p.root, git: () => "" };
  const folder = fc.oneof(fc.constantFrom("a", "b", "c/", "a/b", "../a", "/a", "a\\b", ".", ".git/x"), fc.string());
  const pair = fc.record({ from: folder, to: folder, baseTree: fc.constantFrom("a".repeat(40), "b".repeat(40), "-x") });
  const pairs = fc.array(pair, { maxLength: 3 }).map((pairs) => JSON.stringify({ pairs }));
  const property = fc.property(fc.oneof(pairs, fc.json(), fc.string()), (text) => {
    p.write({ ".tier-sync.json": text });
    let chosen;
    try {
      chosen = selectPairs(readState(repo, undefined));
    } catch (error) {
      return error instanceof UserError;
    }
    return chosen.every(({ from, to }) => [from, to].every((path) => join(p.root, path).startsWith(`${p.root}/`)));
  });
  await fc.assert(property, { seed: 8, numRuns: 500 });
});

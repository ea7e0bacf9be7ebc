import { expect, test } from "bun:test";
import { chmodSync, existsSync, readFileSync, readlinkSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { lines, tiers } from "./repository.ts";

test("no change is a no-op", async () => {
  const repo = await tiers();
  expect(await repo.tier(0, "sync")).toBe("tier1/shop: up to date\n");
  expect(repo.status()).toBe("");
  expect(JSON.parse(repo.read(".tier-sync.json"))).toEqual({
    pairs: [{ from: "origin/shop", to: "tier1/shop", baseTree: repo.git("rev-parse", "HEAD:origin/shop") }],
  });
});

test("edits, additions, deletions, modes and symlinks arrive byte for byte, and survive commit -a", async () => {
  const repo = await tiers({ "gone/old.txt": "old\n", "run.sh": "true\n", "becomes-folder": "file\n" });
  const at = (path) => join(repo.root, path);
  const bytes = Buffer.from([0x63, 0xe9, 0x0d, 0x0a, 0xff, 0x00, 0x20]);
  rmSync(at("origin/shop/gone"), { recursive: true });
  rmSync(at("origin/shop/becomes-folder"));
  chmodSync(at("origin/shop/run.sh"), 0o755);
  symlinkSync("app.txt", at("origin/shop/link"));
  repo.commit({
    "origin/shop/app.txt": bytes,
    'origin/shop/新 "odd" [name]*.txt': "new\r\n",
    "origin/shop/becomes-folder/inner": "inner\n",
  });
  await repo.tier(1, "check");
  await repo.tier(0, "sync");
  expect(readFileSync(at("tier1/shop/app.txt"))).toEqual(bytes);
  expect(existsSync(at("tier1/shop/gone"))).toBe(false);
  expect(statSync(at("tier1/shop/run.sh")).mode & 0o100).toBe(0o100);
  expect(readlinkSync(at("tier1/shop/link"))).toBe("app.txt");
  repo.git("commit", "-qam", "sync");
  expect(repo.git("diff", "--name-only", "HEAD:origin/shop", "HEAD:tier1/shop")).toBe("own1.txt");
  expect(repo.read("diffs/tier1-shop.patch")).toContain("+only in tier 1");
  await repo.tier(0, "check");
});

test("tier-only files are untouched, even in a folder that was renamed below", async () => {
  const repo = await tiers({ "lib/a.txt": lines({ 1: "a" }) });
  repo.commit({ "tier1/shop/lib/mine.txt": "mine\n", "tier1/shop/lib/a.txt": lines({ 1: "a", 20: "tier" }) });
  repo.git("mv", "origin/shop/lib", "origin/shop/src");
  repo.commit();
  const mine = join(repo.root, "tier1/shop/lib/mine.txt");
  const before = statSync(mine).mtimeMs;
  await repo.tier(0, "sync");
  expect(statSync(mine).mtimeMs).toBe(before);
  expect(repo.read("tier1/shop/src/a.txt")).toBe(lines({ 1: "a", 20: "tier" }));

  repo.commit({ "origin/shop/own1.txt/inner": "in its place\n" });
  expect(await repo.tier(2, "sync")).toContain("tier1/shop/own1.txt is the tier's own file");
  expect(repo.status()).toBe("");
});

const manifest = (...names) => {
  const dependencies = Object.fromEntries(names.map((name) => [name, `file:../../packages/${name}`]));
  return `${JSON.stringify({ name: "shop", dependencies }, null, 2)}\n`;
};

async function withPackages(installer, count) {
  const repo = await tiers({ "package.json": manifest("b", "c", "d") }, count);
  for (const name of "abcde") repo.write({ [`packages/${name}/package.json`]: `{"name":"${name}","version":"1.0.0"}` });
  repo.write({ ".home/.npmrc": "offline=true\naudit=false\nupdate-notifier=false\n" });
  const install = (folder) => {
    const env = { PATH: process.env.PATH, HOME: join(repo.root, ".home") };
    expect(Bun.spawnSync([installer, "install"], { cwd: join(repo.root, folder), env }).exitCode).toBe(0);
  };
  repo.write({ "tier1/shop/package.json": manifest("b", "c", "d", "e") });
  install("tier1/shop");
  repo.commit({ "origin/shop/package.json": manifest("a", "b", "c", "d"), "origin/shop/yarn.lock": "origin's\n" });
  return { ...repo, install };
}

test.each([
  ["npm", "package-lock.json"],
  ["bun", "bun.lock"],
])("a new dependency merges beside the tier's own, and %s reinstalls the lockfile", async (installer, lockfile) => {
  const repo = await withPackages(installer, 2);
  await repo.tier(0, "sync");
  expect(repo.read("tier2/shop/package.json")).toBe(manifest("a", "b", "c", "d", "e"));
  expect(repo.read(`tier1/shop/${lockfile}`)).toContain("packages/a");
  expect(existsSync(join(repo.root, "tier1/shop/yarn.lock"))).toBe(false);
  repo.commit();
  expect(JSON.parse(repo.read(".tier-sync.json")).pairs[1].baseTree).toBe(repo.git("rev-parse", "HEAD:tier1/shop"));
  await repo.tier(0, "check");
});

test("a lockfile installed by hand after --no-install leaves the chain usable once its tree is collected", async () => {
  const repo = await withPackages("bun", 2);
  expect(await repo.tier(0, "sync", "--no-install")).toContain("you should run `bun install` in tier1/shop");
  expect(repo.read("tier1/shop/bun.lock")).not.toContain("packages/a");
  repo.install("tier1/shop");
  repo.commit();
  repo.git("gc", "-q", "--prune=now");
  await repo.tier(0, "check");
  repo.commit({ "origin/shop/app.txt": lines({ 1: "later" }) });
  await repo.tier(0, "sync");
  expect(repo.read("tier2/shop/app.txt")).toBe(lines({ 1: "later" }));
});

test("a failed install exits 1 and keeps the merge", async () => {
  const repo = await withPackages("bun", 1);
  repo.commit({ "origin/shop/package.json": manifest("absent", "b", "c", "d") });
  expect(await repo.tier(1, "sync")).toContain("`bun install` failed");
  expect(repo.read("tier1/shop/package.json")).toContain("absent");
});

test("a three-tier chain syncs in one go, whatever the order of its pairs", async () => {
  const repo = await tiers({}, 3);
  const { pairs } = JSON.parse(repo.read(".tier-sync.json"));
  repo.commit({
    ".tier-sync.json": JSON.stringify({ pairs: pairs.reverse() }),
    "origin/shop/app.txt": lines({ 1: "origin" }),
    "tier2/shop/app.txt": lines({ 10: "two" }),
    "tier3/shop/app.txt": lines({ 20: "three" }),
  });
  await repo.tier(0, "sync", "shop");
  expect(repo.read("tier3/shop/app.txt")).toBe(lines({ 1: "origin", 10: "two", 20: "three" }));
  repo.commit();
  await repo.tier(0, "check");
  await repo.tier(0, "sync");
  expect(repo.status()).toBe("");
});

test.each(["origin", "tier1", "tier2"])("uncommitted work in %s is never lost", async (folder) => {
  const repo = await tiers({}, 2);
  repo.commit({ "origin/shop/app.txt": lines({ 1: "new" }) });
  repo.write({ [`${folder}/shop/app.txt`]: "unsaved\n" });
  expect(await repo.tier(2, "sync")).toContain(`${folder}/shop/app.txt`);
  expect(repo.status()).toBe(`M ${folder}/shop/app.txt`);
  expect(repo.read(`${folder}/shop/app.txt`)).toBe("unsaved\n");
});

test("an edit that git was told to overlook is not lost either", async () => {
  const repo = await tiers();
  repo.commit({ "origin/shop/app.txt": lines({ 1: "new" }) });
  repo.git("update-index", "--assume-unchanged", "tier1/shop/app.txt");
  repo.write({ "tier1/shop/app.txt": "unsaved\n" });
  await repo.tier(2, "sync");
  expect(repo.read("tier1/shop/app.txt")).toBe("unsaved\n");
});

test.each([
  ["an untracked file", "notes", "notes"],
  ["an ignored file", "env.local", "env.local"],
  ["a file where a folder goes", "notes/a/b", "notes"],
  ["a folder where a file goes", "notes", "notes/a/b"],
])("%s is never overwritten, and no tier changes", async (_, arriving, mine) => {
  const repo = await tiers({}, 2);
  repo.write({ [`origin/shop/${arriving}`]: "theirs\n" });
  repo.git("add", "-f", "origin");
  repo.commit();
  repo.write({ [`tier2/shop/${mine}`]: "mine\n" });
  const status = repo.status();
  expect(await repo.tier(2, "sync")).toContain(`tier2/shop/${mine}`);
  expect(repo.read(`tier2/shop/${mine}`)).toBe("mine\n");
  expect(repo.status()).toBe(status);
});

import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { lines, tiers } from "./repository.ts";

async function conflicted(count) {
  const repo = await tiers({ "other.txt": "old\n" }, count);
  repo.commit({
    "origin/shop/app.txt": lines({ 5: "origin" }),
    "origin/shop/other.txt": "new\n",
    "tier1/shop/app.txt": lines({ 5: "tier" }),
  });
  return { ...repo, output: await repo.tier(1, "sync") };
}

test("a conflict leaves markers, stops the chain, keeps check red, and does not come back once resolved", async () => {
  const repo = await conflicted(2);
  expect(repo.output).toContain("tier1/shop/app.txt (see the markers)");
  expect(repo.read("tier1/shop/app.txt")).toContain("<<<<<<< tier1/shop\ntier\n=======\norigin\n>>>>>>> origin/shop\n");
  expect(repo.read("tier2/shop/other.txt")).toBe("old\n");
  await repo.tier(1, "check");

  repo.commit();
  expect(await repo.tier(1, "sync")).toContain("still holds conflict markers");
  repo.commit({
    "tier1/shop/app.txt": lines({ 5: "both" }),
    "origin/shop/app.txt": lines({ 5: "origin", 20: "more" }),
  });
  expect(await repo.tier(1, "check")).toContain("unfinished");
  await repo.tier(0, "sync");
  expect(repo.read("tier2/shop/app.txt")).toBe(lines({ 5: "both", 20: "more" }));
  repo.commit();
  await repo.tier(0, "check");
});

test("undoing the tier does not count as resolving the conflict", async () => {
  const repo = await conflicted(1);
  repo.git("restore", "tier1");
  expect(await repo.tier(1, "sync")).toContain("see the markers");
});

test("keeping the tier's side of everything still brings in the changes that had no conflict", async () => {
  const repo = await conflicted(1);
  repo.git("restore", "tier1");
  repo.commit();
  await repo.tier(0, "sync");
  expect(repo.read("tier1/shop/app.txt")).toBe(lines({ 5: "tier" }));
  expect(repo.read("tier1/shop/other.txt")).toBe("new\n");
});

test("binary and delete-against-edit conflicts are reported and remembered", async () => {
  const repo = await tiers({ "logo.png": "\0old", "doomed.txt": "old\n" });
  repo.git("rm", "-q", "origin/shop/doomed.txt");
  repo.commit({
    "origin/shop/logo.png": "\0origin",
    "tier1/shop/logo.png": "\0tier",
    "tier1/shop/doomed.txt": "edit\n",
  });
  for (let time = 0; time < 2; time++) {
    const output = await repo.tier(1, "sync");
    expect(output).toContain("logo.png (cannot be merged as text");
    expect(output).toContain("doomed.txt (gone from origin/shop");
  }
  repo.commit();
  await repo.tier(1, "check");
  await repo.tier(0, "sync");
  expect(repo.read("tier1/shop/logo.png")).toBe("\0tier");
  expect(repo.read("tier1/shop/doomed.txt")).toBe("edit\n");
  await repo.tier(0, "check");
});

test("a file that the tier deleted stays deleted once that is confirmed, and other chains go on", async () => {
  const repo = await tiers();
  repo.commit({ "origin/blog/post.txt": "old\n" });
  await repo.tier(0, "add", "origin/blog", "tier1/blog");
  repo.git("rm", "-q", "tier1/shop/app.txt");
  repo.commit({ "origin/shop/app.txt": lines({ 1: "edit" }), "origin/blog/post.txt": "new\n" });
  expect(await repo.tier(1, "sync")).toContain("app.txt (gone from here");
  expect(repo.read("tier1/blog/post.txt")).toBe("new\n");
  repo.git("rm", "-qf", "tier1/shop/app.txt");
  repo.commit();
  await repo.tier(0, "sync");
  expect(existsSync(join(repo.root, "tier1/shop/app.txt"))).toBe(false);
});

test("a manifest's install waits until its conflict is resolved", async () => {
  const repo = await tiers({ "package.json": '{"name":"a"}\n', "bun.lock": "" });
  repo.commit({ "origin/shop/package.json": '{"name":"b"}\n', "tier1/shop/package.json": '{"name":"c"}\n' });
  expect(await repo.tier(1, "sync", "--no-install")).not.toContain("bun install");
  repo.commit({ "tier1/shop/package.json": '{"name":"d"}\n' });
  expect(await repo.tier(0, "sync", "--no-install")).toContain("bun install");
});

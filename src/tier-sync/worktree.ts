import { existsSync, lstatSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../model/errors.ts";
import { items, type Repository, withScratchIndex } from "./git.ts";
import type { Merge } from "./merge.ts";
import { isLockfile } from "./packages.ts";
import type { Pair } from "./state.ts";
import { type Files, indexInfo, writeTree } from "./trees.ts";

/** Paths below these that differ from the latest commit. Untracked files are not among them. */
export function uncommitted(repo: Repository, paths: string[]): string[] {
  const status = repo.git(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--", ...paths]);
  return items(status).map((line) => line.slice(3));
}

/** Refuses a change that would write over something that git does not track, ignored or not. */
export function refuseOverwrite(repo: Repository, tier: string, before: Files, after: Files): void {
  const stat = (path: string): ReturnType<typeof lstatSync> =>
    lstatSync(join(repo.root, tier, path), { throwIfNoEntry: false });
  const untrackedAt = (path: string): string[] => {
    if (before.has(path) || !stat(path)) return [];
    if (!stat(path)?.isDirectory()) return [path];
    return readdirSync(join(repo.root, tier, path)).flatMap((name) => untrackedAt(`${path}/${name}`));
  };
  const inTheWay = [...after.keys()]
    .filter((path) => !before.has(path))
    .flatMap((path) => {
      const steps = path.split("/").map((_, depth, segments) => segments.slice(0, depth + 1).join("/"));
      return untrackedAt(steps.find((step) => !stat(step)?.isDirectory()) ?? path);
    });
  if (inTheWay.length === 0) return;
  const list = [...new Set(inTheWay)].map((path) => `\n  ${tier}/${path}`).join("");
  throw new UserError(`The sync would overwrite untracked files:${list}`, {
    fix: "Nothing was changed. Move, delete or commit them, and sync again.",
  });
}

/** Turns the tier on disk from `before` into `after`. New files are staged, or `git commit -a` would leave them out. */
export function checkOut(repo: Repository, tier: string, before: Files, after: Files): void {
  const [old = "", next = ""] = [before, after].map((files) => writeTree(repo, files, { under: tier }));
  withScratchIndex(repo, (git) => {
    git(["read-tree", old]);
    git(["update-index", "-q", "--refresh"]);
    git(["read-tree", "-m", "-u", old, next]);
  });
  // A submodule's commit exists in the index alone.
  const staged = new Map([...after].filter(([path, entry]) => !before.has(path) || entry.startsWith("160000")));
  repo.git(["update-index", "-z", "--index-info"], { input: indexInfo(staged, tier) });
}

/** Puts the folders' names into the conflict markers. Returns the files that have markers. */
export function labelMarkers(repo: Repository, tier: string, { files, conflicts, labels }: Merge): string[] {
  return conflicts.filter((path) => {
    if (!files.get(path)?.startsWith("100")) return false;
    const file = join(repo.root, tier, path);
    const bytes = readFileSync(file, "latin1");
    const labelled = bytes.replace(/(?<=^[<>]+ )(\w+)/gm, (id) => Buffer.from(labels[id] ?? id).toString("latin1"));
    if (labelled !== bytes) writeFileSync(file, labelled, "latin1");
    return labelled !== bytes;
  });
}

/** The tier's files that hold conflict markers, beyond any that the lower folder has as its own text. */
export function filesWithMarkers(repo: Repository, { from, to }: Pair): string[] {
  const countsIn = (folder: string): Map<string, number> => {
    const grep = ["grep", "--no-color", "-I", "-c", "-z", "-E", "^(<{7}|>{7})([[:space:]]|$)", "--", folder];
    const found = repo.git(grep, { allow: [1] }).matchAll(/([^\0]+)\0(\d+)\n/g);
    return new Map([...found].map(([, path = "", count]) => [path.slice(folder.length + 1), Number(count)]));
  };
  const below = countsIn(from);
  return [...countsIn(to)]
    .filter(([path, count]) => count > (below.get(path) ?? 0) && !isLockfile(path))
    .map(([path]) => path);
}

/** The tree that the tier will have once this content and its lockfiles on disk are committed. */
export function treeToCommit(repo: Repository, tier: string, content: Files): string {
  const lockfiles = items(repo.git(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", tier]))
    .filter((path) => isLockfile(path) && existsSync(join(repo.root, path)))
    .map((path) => `${path}\0`);
  return withScratchIndex(repo, (git) => {
    git(["update-index", "-z", "--index-info"], { input: indexInfo(content, tier) });
    git(["update-index", "--add", "-z", "--stdin"], { input: lockfiles.join("") });
    return git(["write-tree", `--prefix=${tier}/`]).trim();
  });
}

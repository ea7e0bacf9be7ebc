import { UserError } from "../model/errors.ts";
import { items, type Repository, withScratchIndex } from "./git.ts";
import { isLockfile } from "./packages.ts";

/** A folder's files: each path inside it, with its `MODE ID` as git writes them. */
export type Files = ReadonlyMap<string, string>;

/** The id of the tree that `name` stands for, if this clone has it. */
export function findTree(repo: Repository, name: string): string | undefined {
  return /^(\w+) tree /.exec(repo.git(["cat-file", "--batch-check"], { input: `${name}\n` }))?.[1];
}

export function committedTree(repo: Repository, folder: string): string {
  const tree = findTree(repo, `HEAD:${folder}`);
  if (tree) return tree;
  throw new UserError(`${folder} is not a folder in the latest commit.`, {
    fix: "Check the path. If the folder is new, commit it first.",
  });
}

export function filesOf(repo: Repository, tree: string): Files {
  const entries = items(repo.git(["ls-tree", "-r", "-z", tree])).map((line) => {
    const [, mode, id, path = ""] = /^(\d+) \w+ (\w+)\t(.*)$/s.exec(line) ?? [];
    if (path.includes("\ufffd")) throw new UserError(`The name of ${path} is not UTF-8.`, { fix: "Rename the file." });
    return [path, `${mode} ${id}`] as const;
  });
  return new Map(entries);
}

/** The files of a tree that take part in a sync: all but the lockfiles. */
export function contentOf(repo: Repository, tree: string): Files {
  return new Map([...filesOf(repo, tree)].filter(([path]) => !isLockfile(path)));
}

export function changedPaths(before: Files, after: Files): string[] {
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .sort();
}

/** Input for `git update-index -z --index-info`. */
export function indexInfo(files: Files, folder?: string): string {
  return [...files].map(([path, entry]) => `${entry}\t${folder ? `${folder}/` : ""}${path}\0`).join("");
}

/** Makes a tree of the files, placed `under` a folder if one is given. A `dry` one is only named, not stored. */
export function writeTree(repo: Repository, files: Files, options: { under?: string; dry?: boolean } = {}): string {
  return withScratchIndex(repo, (git, scratch) => {
    git(["update-index", "-z", "--index-info"], { input: indexInfo(files, options.under) });
    return git(["write-tree", "--missing-ok"], { env: options.dry ? { GIT_OBJECT_DIRECTORY: scratch } : {} }).trim();
  });
}

/** The id that a folder's content has as a tree, which can be compared where the objects are missing. */
export function contentId(repo: Repository, content: Files): string {
  return writeTree(repo, content, { dry: true });
}

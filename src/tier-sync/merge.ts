import { items, type Repository } from "./git.ts";
import type { Pair } from "./state.ts";
import { type Files, filesOf, findTree, writeTree } from "./trees.ts";

// The user may have no identity configured.
const IDENTITY = {
  GIT_AUTHOR_NAME: "tier-sync",
  GIT_AUTHOR_EMAIL: "tier-sync@localhost",
  GIT_COMMITTER_NAME: "tier-sync",
  GIT_COMMITTER_EMAIL: "tier-sync@localhost",
};

export interface Merge {
  files: Files;
  conflicts: string[];
  /** The commit ids that git wrote into conflict markers, and the folder that each stands for. */
  labels: Record<string, string>;
}

/** Git's three-way merge, made in the object store alone. */
export function merge(repo: Repository, { from, to }: Pair, base: Files, tier: Files, upstream: Files): Merge {
  // The trees go under the tier's own path, so that its `.gitattributes` apply.
  const commit = (files: Files, message: string, ...parent: string[]): string => {
    const tree = writeTree(repo, files, { under: to });
    return repo.git(["commit-tree", "--no-gpg-sign", "-m", message, ...parent, tree], { env: IDENTITY }).trim();
  };
  // `merge-tree --merge-base` needs git 2.40, so the base is made the parent of both sides.
  const parent = commit(base, "base");
  const ours = commit(tier, to, "-p", parent);
  const theirs = commit(upstream, from, "-p", parent);
  const [result, ...conflicts] = items(
    repo.git(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs], { allow: [1] }),
  );
  if (!result) throw new Error(`git merge-tree gave no tree for ${to}`);
  const tree = findTree(repo, `${result}:${to}`);
  return {
    files: tree ? filesOf(repo, tree) : new Map(),
    conflicts: conflicts.map((path) => path.slice(to.length + 1)),
    labels: { [ours]: to, [theirs]: from },
  };
}

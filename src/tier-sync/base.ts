import { UserError } from "../model/errors.ts";
import type { Repository } from "./git.ts";
import type { Base, Pair } from "./state.ts";
import { contentId, contentOf, type Files, findTree } from "./trees.ts";

export function baseAt(repo: Repository, tree: string): Base {
  const content = contentId(repo, contentOf(repo, tree));
  return { baseTree: tree, baseContent: content === tree ? undefined : content };
}

/** Whether a folder with this content is as it was at the base. It needs no history. */
export function isAtBase(repo: Repository, base: Base, content: Files): boolean {
  const { baseTree, baseContent } = findTree(repo, base.baseTree) ? baseAt(repo, base.baseTree) : base;
  return contentId(repo, content) === (baseContent ?? baseTree);
}

export function contentAtBase(repo: Repository, { from, to }: Pair, base: Base): Files {
  if (findTree(repo, base.baseTree)) return contentOf(repo, base.baseTree);
  // A middle tier's tree is never committed as such if its lockfile changed between the sync and the commit.
  for (const commit of repo.git(["rev-list", "HEAD", "--", from]).split("\n")) {
    const tree = commit && findTree(repo, `${commit}:${from}`);
    const content = tree && contentOf(repo, tree);
    if (content && isAtBase(repo, base, content)) return content;
  }
  const shallow = repo.git(["rev-parse", "--is-shallow-repository"]).trim() === "true";
  throw new UserError(`This clone lacks the baseTree of ${to} (${base.baseTree}), which is ${from} at the last sync.`, {
    fix: shallow
      ? "The clone is shallow. Fetch its history with: git fetch --unshallow"
      : `History may have been squashed. Fetch the branch that the sync was made on. Or update ${to} by hand, delete its pair from the state file, and run: niceeval tier-sync add ${from} ${to}`,
  });
}

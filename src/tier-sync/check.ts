import { isAtBase } from "./base.ts";
import type { Repository } from "./git.ts";
import type { Pair } from "./state.ts";
import { committedTree, contentOf } from "./trees.ts";
import { filesWithMarkers } from "./worktree.ts";

/** Why a tier is not in step with the folder below it. It writes nothing, and needs no history. */
export function problemsOf(repo: Repository, pair: Pair): string[] {
  const { from, to, pending } = pair;
  committedTree(repo, to);
  const problems = filesWithMarkers(repo, pair).map((path) => `conflict markers in ${to}/${path}`);
  if (pending) problems.push(`a sync is unfinished, with conflicts in ${pending.conflicts.join(", ")}`);
  else if (!isAtBase(repo, pair, contentOf(repo, committedTree(repo, from)))) problems.push(`behind ${from}`);
  return problems;
}

import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../model/errors.ts";
import { baseAt } from "./base.ts";
import type { Repository } from "./git.ts";
import { orderedPairs, type State, writeState } from "./state.ts";
import { committedTree, filesOf } from "./trees.ts";
import { checkOut } from "./worktree.ts";

/** Records that `to` follows `from` as it is now committed. Returns whether `to` had to be made, as a copy. */
export function addPair(repo: Repository, state: State, from: string, to: string): boolean {
  const { pairs } = state.document;
  if (pairs.some((pair) => pair.from === from && pair.to === to)) {
    throw new UserError(`${state.path} already records that ${to} follows ${from}.`, {
      fix: "Bring it up to date with: niceeval tier-sync sync",
    });
  }
  const tree = committedTree(repo, from);
  pairs.push({ from, to, ...baseAt(repo, tree) });
  orderedPairs(state);
  const path = join(repo.root, to);
  const missing = !existsSync(path);
  if (!missing && !lstatSync(path).isDirectory()) throw new UserError(`${to} is not a folder.`);
  if (missing) checkOut(repo, to, new Map(), filesOf(repo, tree));
  writeState(repo, state);
  return missing;
}

import { UserError } from "../model/errors.ts";
import { contentAtBase, isAtBase } from "./base.ts";
import type { Repository } from "./git.ts";
import { type Merge, merge } from "./merge.ts";
import type { Pair, State } from "./state.ts";
import { changedPaths, committedTree, contentId, contentOf, type Files } from "./trees.ts";
import { filesWithMarkers, refuseOverwrite, uncommitted } from "./worktree.ts";

export interface MergeStep {
  kind: "merge";
  pair: Pair;
  tier: Files;
  upstream: Files;
  merged: Merge;
  /** Whether it finishes a sync that had stopped at conflicts. */
  resolved: boolean;
  /** Paths that this sync, or the one it finishes, brings into the tier. */
  arrived: string[];
}

export type Step =
  | MergeStep
  | { kind: "current"; pair: Pair; tier: Files; upstream: Files }
  | { kind: "markers"; pair: Pair; files: string[] }
  | { kind: "waiting"; pair: Pair };

/** Works out every merge before a file is written, so that a refusal leaves all the tiers as they were. */
export function planSync(repo: Repository, state: State, pairs: Pair[]): Step[] {
  const dirty = uncommitted(
    repo,
    pairs.flatMap(({ from, to }) => [from, to]),
  );
  if (dirty.length > 0) {
    throw new UserError(`There are uncommitted changes:${dirty.map((path) => `\n  ${path}`).join("")}`, {
      fix: "Nothing was changed. Commit or stash them, and sync again.",
    });
  }
  const planned = new Map<string, Files>();
  const stopped = new Set<string>();
  const contentNow = (folder: string): Files => planned.get(folder) ?? contentOf(repo, committedTree(repo, folder));
  return pairs.map((pair) => {
    const step: Step = stopped.has(pair.from)
      ? { kind: "waiting", pair }
      : planPair(repo, state, pair, contentNow(pair.from), contentNow(pair.to));
    if (step.kind === "merge" && step.merged.conflicts.length === 0) planned.set(pair.to, step.merged.files);
    else if (step.kind !== "current") stopped.add(pair.to);
    return step;
  });
}

function planPair(repo: Repository, state: State, pair: Pair, upstream: Files, tier: Files): Step {
  const marked = filesWithMarkers(repo, pair);
  if (marked.length > 0) return { kind: "markers", pair, files: marked };
  const { pending } = pair;
  if (!pending && isAtBase(repo, pair, upstream)) return { kind: "current", pair, tier, upstream };

  const last = contentAtBase(repo, pair, pair);
  const untouched = pending !== undefined && contentId(repo, tier) === pending.tierContent;
  // With nothing committed since the conflict, it was either undone or left without markers. It still stands.
  const resolved = pending !== undefined && !(untouched && uncommitted(repo, [state.path]).length > 0);
  let base = last;
  if (resolved) {
    const then = contentAtBase(repo, pair, pending);
    // An untouched tier has settled the conflicts in its own favour, but still lacks the changes that had none.
    base = untouched ? overlay(last, then, pending.conflicts) : then;
  }

  const merged = merge(repo, pair, base, tier, upstream);
  const displaced = [...tier.keys()].find((path) => !base.has(path) && !upstream.has(path) && !merged.files.has(path));
  if (displaced) {
    throw new UserError(`${pair.to}/${displaced} is the tier's own file, and ${pair.from} now needs its place.`, {
      fix: "Nothing was changed. Rename one of them, commit, and sync again.",
    });
  }
  refuseOverwrite(repo, pair.to, tier, merged.files);
  const arrived = [...changedPaths(tier, merged.files), ...(resolved ? changedPaths(last, base) : [])];
  return { kind: "merge", pair, tier, upstream, merged, resolved, arrived };
}

/** `files`, with these paths as they are in `other`. */
function overlay(files: Files, other: Files, paths: readonly string[]): Files {
  return new Map([
    ...[...files].filter(([path]) => !paths.includes(path)),
    ...[...other].filter(([path]) => paths.includes(path)),
  ]);
}

import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { plural } from "../text/format.ts";
import { baseAt } from "./base.ts";
import type { Repository } from "./git.ts";
import { installsFor, runInstall } from "./packages.ts";
import { patchBetween } from "./pages.ts";
import { type MergeStep, planSync } from "./plan.ts";
import { type Base, type Pair, type State, selectPairs, slugOf, writeState } from "./state.ts";
import { changedPaths, committedTree, contentId, type Files } from "./trees.ts";
import { checkOut, labelMarkers, treeToCommit } from "./worktree.ts";

interface SyncOptions {
  name?: string;
  install: boolean;
  print(line: string): void;
}

/** Merges each pair, lower tiers first. Returns whether all of them went through. */
export function sync(repo: Repository, state: State, options: SyncOptions): boolean {
  const { print } = options;
  const steps = planSync(repo, state, selectPairs(state, options.name));
  const mergedTrees = new Map<string, string>();
  let installed = true;
  let conflicted = false;

  for (const step of steps) {
    const { pair } = step;
    const patch = join(repo.root, dirname(state.path), "diffs", `${slugOf(state, pair)}.patch`);
    if (step.kind === "waiting") {
      print(`${pair.to}: waits for ${pair.from}`);
    } else if (step.kind === "markers") {
      conflicted = true;
      print(`${pair.to}: still holds conflict markers`);
      for (const path of step.files) print(`  ${pair.to}/${path}`);
    } else if (step.kind === "current") {
      print(`${pair.to}: up to date`);
      if (existsSync(patch)) writePatch(repo, patch, step.upstream, step.tier);
    } else {
      const { files, conflicts } = step.merged;
      checkOut(repo, pair.to, step.tier, files);
      record(repo, step, baseAt(repo, mergedTrees.get(pair.from) ?? committedTree(repo, pair.from)));
      writeState(repo, state);
      if (conflicts.length > 0) {
        conflicted = true;
        printConflicts(repo, step, print);
        continue;
      }
      const changed = plural(changedPaths(step.tier, files).length, "file");
      print(`${pair.to}: ${step.resolved ? "conflicts resolved, " : ""}${changed} changed from ${pair.from}`);
      installed = install(repo, step, options) && installed;
      mergedTrees.set(pair.to, treeToCommit(repo, pair.to, files));
      writePatch(repo, patch, step.upstream, files);
    }
  }

  if (conflicted) print(`\nResolve the conflicts, commit them with ${state.path}, then run: niceeval tier-sync sync`);
  else if (mergedTrees.size > 0) print(`\nReview the changes, then commit them together with ${state.path}.`);
  return installed && !conflicted;
}

function record(repo: Repository, { pair, tier, merged: { conflicts }, resolved }: MergeStep, base: Base): void {
  const advance = ({ baseTree, baseContent }: Base): Pair =>
    Object.assign(pair, { baseTree, baseContent, pending: undefined });
  if (resolved && pair.pending) advance(pair.pending);
  if (conflicts.length > 0) pair.pending = { ...base, tierContent: contentId(repo, tier), conflicts };
  else advance(base);
}

function printConflicts(repo: Repository, step: MergeStep, print: SyncOptions["print"]): void {
  const { from, to } = step.pair;
  const marked = labelMarkers(repo, to, step.merged);
  const explain = (path: string): string => {
    if (marked.includes(path)) return "see the markers";
    if (!step.upstream.has(path)) return `gone from ${from}, but changed here: keep or delete it`;
    if (!step.tier.has(path)) return `gone from here, but changed in ${from}: keep or delete it`;
    return `cannot be merged as text: keep this one, or copy ${from}/${path} over it`;
  };
  print(`${to}: ${plural(step.merged.conflicts.length, "conflict")} with ${from}`);
  for (const path of step.merged.conflicts) print(`  ${to}/${path} (${explain(path)})`);
}

function install(repo: Repository, { pair, arrived }: MergeStep, { install: wanted, print }: SyncOptions): boolean {
  let succeeded = true;
  for (const job of installsFor(repo.root, pair.to, arrived)) {
    print(`  a manifest changed: ${wanted ? "running" : "you should run"} \`${job.command}\` in ${job.folder}`);
    const fault = wanted && runInstall(repo.root, job);
    if (!fault) continue;
    print(`  \`${job.command}\` failed: ${fault}. Run it in ${job.folder} before you commit.`);
    succeeded = false;
  }
  return succeeded;
}

function writePatch(repo: Repository, file: string, upstream: Files, tier: Files): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, patchBetween(repo, upstream, tier));
}

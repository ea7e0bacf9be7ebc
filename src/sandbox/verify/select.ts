// Decides which of the agent's changes the tests get to see.
import { posix } from "node:path";
import { FOLDER } from "../diff/contents.ts";
import { isFolder, isSame, type Version } from "../diff/versions.ts";
import { matcher } from "../globs.ts";
import { isManifest, withRunnerSettings } from "./manifests.ts";
import { type ImportRoots, whyDropped } from "./runner-files.ts";

/** A change of the agent's that the tests did not see. */
export interface DroppedChange {
  path: string;
  reason: string;
}

export interface Choice {
  /** The workspace as the agent left it. */
  left: ReadonlyMap<string, Version>;
  /** How it found each path that has changed. */
  originals: ReadonlyMap<string, Version | undefined>;
  /** The files that the eval puts into the workspace afterwards. */
  hidden: readonly string[];
  /** The command and its variables, which may name folders for Python to search. */
  invocation?: string;
  only?: readonly string[];
  keep?: readonly string[];
}

export interface Selection {
  /** Where the tests' workspace differs from the agent's. Undefined means that nothing is there. */
  corrections: Map<string, Version | undefined>;
  dropped: DroppedChange[];
}

export function foldersAbove(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

export function selectChanges({ left, originals, hidden, invocation = "", only, keep = [] }: Choice): Selection {
  const corrections = new Map<string, Version | undefined>();
  const reasons = new Map<string, string>();
  const original = (path: string): Version | undefined => (originals.has(path) ? originals : left).get(path);
  const chosen = (path: string): Version | undefined => (corrections.has(path) ? corrections : left).get(path);
  const correct = (path: string, version: Version | undefined, reason: string): void => {
    corrections.set(path, version);
    if ([left.get(path), original(path)].some((side) => side && !isFolder(side))) reasons.getOrInsert(path, reason);
  };

  const isWanted = only ? matcher(only) : () => true;
  const isKept = matcher(keep);
  const isNamed = (path: string): boolean => only?.some((glob) => posix.join(".", glob) === path) ?? false;
  // pytest, and Python itself, search a test's own folder unless that is a package.
  const testFolders = new Set(hidden.filter((path) => path.endsWith(".py")).map(posix.dirname));
  const words = invocation.split(/[\s"'=:;&|()]+/);
  const named = new Set(words.map((word) => posix.join(".", word.replace(/^\$\{?PWD\}?/, ""), ".")));
  const importRoots: ImportRoots = (folder) => {
    if (folder === ".") return "searched";
    if (original(`${folder}/__init__.py`)) return named.has(folder) ? "possible" : undefined;
    return named.has(folder) || testFolders.has(folder) ? "searched" : "possible";
  };
  const replaced = new Set(hidden);

  const changed = [...originals].filter(([path, before]) => !isSame(before, left.get(path)));
  for (const [path, before] of changed) {
    const after = left.get(path);
    const change = { path, isNew: !before || isFolder(before), isLink: after?.content?.type === "symlink" };
    if (replaced.has(path)) correct(path, before, "is replaced by the eval's files");
    else if (!isWanted(path)) correct(path, before, "is outside `only`");
    else if (!isKept(path) && !isNamed(path)) {
      const reason = whyDropped(change, importRoots);
      const safe = reason ? before : isManifest(path) ? safeManifest(path, before, after) : after;
      if (safe !== after) correct(path, safe, reason ?? "had its test settings changed, or cannot be parsed");
    }
  }

  // A file that was put back, or that the eval adds, wins over a link or a folder that the agent put in its way.
  const isFile = (version: Version | undefined): boolean => version !== undefined && !isFolder(version);
  const fixed = new Set([...hidden, ...corrections.keys().filter((path) => isFile(chosen(path)))]);
  const needed = new Set([...fixed].flatMap(foldersAbove));
  for (const [path] of changed) {
    const isInTheWay = needed.has(path) ? isFile(left.get(path)) : foldersAbove(path).some((above) => fixed.has(above));
    if (isInTheWay && chosen(path) === left.get(path)) correct(path, undefined, "is in the way of the tests");
  }
  for (const folder of new Set(changed.flatMap(([path]) => (chosen(path) ? foldersAbove(path) : [])))) {
    if (!chosen(folder)) corrections.set(folder, { stamp: "", content: FOLDER });
  }

  const dropped = [...reasons].map(([path, reason]) => ({ path, reason })).sort((a, b) => (a.path < b.path ? -1 : 1));
  return { corrections, dropped };
}

/** `after` itself where it leaves the runner's settings alone. */
function safeManifest(path: string, before: Version | undefined, after: Version | undefined): Version | undefined {
  const content = after?.content;
  // A link could lead to any settings, and so could a file that was too large to read.
  if (after && content?.type !== "file") return before;
  const [was, now] = [before?.content?.read().toString(), content?.read().toString() ?? ""];
  const safe = withRunnerSettings(path, was, now);
  if (safe === now) return after;
  if (safe === was || safe === undefined || !after || !content) return before;
  return { ...after, content: { ...content, read: () => Buffer.from(safe) } };
}

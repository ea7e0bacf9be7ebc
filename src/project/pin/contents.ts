// What a pin holds: a hash for each file and variable, sorted into groups by whom it counts for.
import type { Stats } from "node:fs";
import { resolve } from "node:path";
import { CONFIG_FILE } from "../root.ts";
import { IRRELEVANT, isLabelFile, type OwnersOf } from "./coverage.ts";
import { envFileValues, isEnvFile } from "./env-files.ts";
import type { Inputs } from "./inputs.ts";
import type { Outputs } from "./outputs.ts";
import type { Hashes } from "./pinned-list.ts";
import { statsOf, type Tree } from "./tree.ts";
import { variableHash } from "./variable-hashes.ts";

export interface Contents {
  /** Made when it is first asked for, which a run that carries everything never does. */
  lines(): Hashes;
  /** The hash of each group: `ALL`, a workspace package's folder, or an eval's or experiment's file. */
  sums: Map<string, bigint>;
  /** The groups that a path or variable is in, or would be if it were there. */
  groupsOf(name: string): string[];
  /** The files that lie in a git repository without being tracked. */
  untracked: Set<string>;
}

/** The group of what counts for every eval. */
export const ALL = "";

export const hashOfLine = (name: string, hash: string): bigint => BigInt(Bun.hash(hash + name));
export const isBelow = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`);

/** `trees` are by folder: the empty one for the project, and then each workspace package. */
export function contentsOf(
  root: string,
  trees: Map<string, Tree>,
  inputs: Inputs,
  ownersOf: OwnersOf,
  outputs: Outputs,
  configHash: string | undefined,
): Contents {
  const packages = [...trees.keys()].filter(Boolean);
  const EVERYONE = [ALL];
  function groupsOf(name: string): string[] {
    const usual = name.startsWith("../")
      ? packages.filter((folder) => isBelow(name, folder) && !IRRELEVANT.test(name))
      : (ownersOf(name) ?? (IRRELEVANT.test(name) ? [] : EVERYONE));
    if (usual === EVERYONE && !inputs.canDrop) return usual;
    const rule = inputs.ruleFor(name);
    return rule === undefined ? usual : rule === "add" ? EVERYONE : [];
  }

  const [names, hashes]: [string[], string[]] = [[], []];
  const sums = new Map<string, bigint>();
  let common = 0n;
  function add(name: string, hash: string | undefined, groups: string[]): void {
    if (hash === undefined) return;
    names.push(name);
    hashes.push(hash);
    const sum = hashOfLine(name, hash);
    if (groups === EVERYONE) common ^= sum;
    else for (const group of groups) sums.set(group, (sums.get(group) ?? 0n) ^ sum);
  }

  const envFiles = [".env"];
  // A file that came twice would cancel itself out. Only packages and globs can bring one again.
  const mayRepeat = new Set(inputs.unlisted);
  const taken = new Set<string>();
  function addFile(path: string, file: string | Stats, untracked: boolean): void {
    if (path.startsWith("../") || (mayRepeat.size > 0 && mayRepeat.has(path))) {
      if (taken.has(path)) return;
      taken.add(path);
    }
    const groups = groupsOf(path);
    if (groups.length === 0) return;
    if (path === CONFIG_FILE && configHash && inputs.ruleFor(path) !== "add") add(path, configHash, groups);
    else if (isLabelFile(root, path) && inputs.ruleFor(path) !== "add") return;
    else if (isEnvFile(path) && groups === EVERYONE) envFiles.push(path);
    else if (typeof file !== "string") add(path, outputs.countAs(path, file, untracked), groups);
    else if (!outputs.isReport(path)) add(path, file, groups);
  }

  const allUntracked = new Set<string>();
  for (const { paths, hashes, unhashed, untracked, ignored } of trees.values()) {
    paths.forEach((path, index) => void addFile(path, hashes[index] as string, false));
    for (const [path, stats] of unhashed) addFile(path, stats, untracked.has(path));
    envFiles.push(...ignored.filter((path) => isEnvFile(path) && groupsOf(path) === EVERYONE));
    if (paths.length > 0) for (const path of untracked) allUntracked.add(path);
  }
  const variables: Map<string, string | undefined> = new Map();
  for (const name of inputs.unlisted) {
    const stats = statsOf(resolve(root, name));
    if (stats) addFile(name, stats, true);
    else if (name.startsWith("$")) variables.set(name, variableHash(name.slice(1), process.env[name.slice(1)]));
  }
  for (const [name, hash] of envFileValues(root, envFiles)) variables.set(name, hash + (variables.get(name) ?? ""));
  for (const [name, hash] of variables) if (inputs.ruleFor(name) !== "drop") add(name, hash, EVERYONE);

  sums.set(ALL, common);
  let lines: Hashes | undefined;
  return {
    lines: () => (lines ??= new Map(names.map((name, index) => [name, hashes[index] as string]))),
    sums,
    groupsOf,
    untracked: allUntracked,
  };
}

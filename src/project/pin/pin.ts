// A pin is a hash of everything in a project that an agent could depend on. It is the XOR of one hash for each file,
// so that an eval can add its own files, or take out its dataset, without hashing the others again.
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Catalog, type CatalogEval, type CatalogExperiment, isPinned } from "../../model/catalog.ts";
import { pathsOf } from "../../model/fingerprint.ts";
import { registerEnvSecrets } from "../../secrets/mask.ts";
import { variableHash } from "../fingerprint/variables.ts";
import { ENV_FILE, type Inputs, IRRELEVANT, ownersIn, readInputs } from "./coverage.ts";
import { readList } from "./notes.ts";
import type { Outputs } from "./outputs.ts";
import { listTree, statsOf, type Tree } from "./tree.ts";

/** Hashes, by the path of a file or the `$NAME` of a variable. */
export type Lines = Map<string, string>;

type Changes = Map<string, "changed" | "was added" | "was removed">;

export interface Pin {
  /** All that it covers for any eval, and a name for exactly that. */
  lines: Lines;
  name: string;
  /** A hash of only what git tracks, which is the same in every checkout of one commit. */
  checkout(): string;
  /** Whether `inputs` takes this path or variable away. */
  drops(name: string): boolean;
  forEval(setup: string, entry: CatalogEval): EvalPin;
  changesFrom(before: Lines): Changes;
  /** The same for the kept list with that name. It is empty if that list has gone. */
  changesSince(list: string): Changes;
}

export interface EvalPin {
  /** The last two parts of its fingerprint. */
  pin: string;
  own: string;
  /** Whether a path or variable counts for it. */
  covers(name: string): boolean;
}

/** The group of what counts for every eval. */
const ALL = [""];

const hashOf = (name: string, hash: string): bigint => BigInt(Bun.hash(`${name}\0${hash}`));
const isBelow = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`);

/** Reads the disk once, for each experiment that has a pinned agent. */
export async function readPins(root: string, catalog: Catalog, outputs: Outputs): Promise<Map<string, Pin>> {
  const packagesOf = ({ pairings, evals }: CatalogExperiment): string[] => {
    const names = new Set([...pairings.map(({ setup }) => setup), ...evals.map((at) => catalog.evals[at]?.source)]);
    return [...new Set([...names].flatMap((name) => pathsOf(catalog.ingredients[name ?? ""], "package")))].sort();
  };
  const trees = new Map<string, Promise<Tree>>();
  const treeAt = (folder: string): Promise<Tree> => trees.getOrInsertComputed(folder, () => listTree(root, folder));
  // git works while the globs and the evals are looked for.
  void treeAt("");
  const disk = { root, outputs, ownersOf: ownersIn(root), variables: envFileValues(root) };

  const alike = new Map<string, Pin>();
  const pins = new Map<string, Pin>();
  for (const experiment of catalog.experiments.filter(isPinned)) {
    const folders = ["", ...packagesOf(experiment)];
    const key = JSON.stringify([folders, experiment.inputs]);
    if (!alike.has(key)) {
      const inputs = readInputs(root, experiment.inputs, experiment.file);
      const listed = await Promise.all(folders.map(async (folder) => [folder, await treeAt(folder)] as const));
      alike.set(key, pinOf(root, catalog, inputs, sortFiles(disk, inputs, listed), disk.ownersOf));
    }
    pins.set(experiment.id, alike.get(key) as Pin);
  }
  return pins;
}

/** The values of `.env` as project code gets them, and those of files such as `.env.local`, which applications read. */
function envFileValues(root: string): Lines {
  const lines: Lines = new Map();
  for (const file of readdirSync(root).filter((name) => ENV_FILE.test(name) && statsOf(join(root, name))?.isFile())) {
    if (/\.(example|sample|template)$/.test(file)) continue;
    const { parseEnv } = require("node:util") as typeof import("node:util");
    const values = parseEnv(new TextDecoder().decode(readFileSync(join(root, file))));
    registerEnvSecrets(values);
    for (const [name, value] of Object.entries(values)) {
      // A program that loads the file for itself may prefer it to the environment.
      const hashes = [variableHash(name, value), file === ".env" ? variableHash(name, process.env[name]) : ""];
      if (hashes[0] !== undefined) lines.set(`$${name}`, `${lines.get(`$${name}`) ?? ""}${file}=${hashes};`);
    }
  }
  return lines;
}

interface Sorted {
  lines: Lines;
  /** The hash of each group: the empty name for what counts for all, a package's folder, or an eval's or experiment's file. */
  sums: Map<string, bigint>;
  /** The names that every checkout has its own way. */
  local: Set<string>;
  total: bigint;
}

type OwnersOf = ReturnType<typeof ownersIn>;

function sortFiles(
  { root, outputs, ownersOf, variables }: { root: string; outputs: Outputs; ownersOf: OwnersOf; variables: Lines },
  inputs: Inputs,
  trees: (readonly [folder: string, tree: Tree])[],
): Sorted {
  const sorted: Sorted = { lines: new Map(), sums: new Map(), local: new Set(), total: 0n };
  const { lines, sums, local } = sorted;
  function add(name: string, hash: string | undefined, groups: string[]): void {
    if (hash === undefined || groups.length === 0) return;
    const sum = hashOf(name, hash);
    // One package may lie inside another.
    if (lines.has(name) && groups === ALL) return;
    if (!lines.has(name)) sorted.total ^= sum;
    lines.set(name, hash);
    for (const group of groups) sums.set(group, (sums.get(group) ?? 0n) ^ sum);
  }

  const seen = (path: string): boolean => trees.some(([, { files }]) => files.has(path));
  for (const [folder, { files, untracked }] of trees) {
    const usual = [folder];
    const inGit = untracked.size < files.size;
    for (const [path, file] of files) {
      const groups = inputs.added.has(path) ? ALL : (ownersOf(path) ?? (IRRELEVANT.test(path) ? [] : usual));
      if (groups.length === 0 || inputs.drops(path) || ENV_FILE.test(path)) continue;
      if (typeof file === "string") add(path, outputs.isReport(path) ? undefined : file, groups);
      else add(path, outputs.countAs(path, file, untracked.has(path)), groups);
    }
    if (inGit) for (const path of untracked) local.add(path);
  }
  for (const path of inputs.added) {
    const stats = seen(path) || ENV_FILE.test(path) ? undefined : statsOf(resolve(root, path));
    if (stats) add(path, outputs.countAs(path, stats, true), ALL);
  }
  for (const name of new Set([...variables.keys(), ...inputs.variables])) {
    if (!inputs.drops(name))
      add(name, variables.get(name) ?? variableHash(name.slice(1), process.env[name.slice(1)]), ALL);
    local.add(name);
  }
  return sorted;
}

function pinOf(
  root: string,
  { ingredients }: Catalog,
  inputs: Inputs,
  { lines, sums, local, total }: Sorted,
  ownersOf: OwnersOf,
): Pin {
  const sumOf = (names: Iterable<string>): bigint =>
    [...names].reduce((sum, name) => sum ^ hashOf(name, lines.get(name) ?? ""), 0n);
  const sumOfGroups = (groups: Set<string>): bigint => [...groups].reduce((sum, at) => sum ^ (sums.get(at) ?? 0n), 0n);
  const groupsOf = (name: string): string[] => [
    ...pathsOf(ingredients[name], "file"),
    ...pathsOf(ingredients[name], "package"),
  ];

  function forEval(setup: string, { source, file }: CatalogEval): EvalPin {
    const own = new Set([file]);
    // Code that it imports may belong to another eval or experiment, and read that one's files.
    const shared = new Set(["", ...groupsOf(setup), ...groupsOf(source)]).difference(own);
    const packages = [...pathsOf(ingredients[setup], "package"), ...pathsOf(ingredients[source], "package")];
    const datasets = [...pathsOf(ingredients[source], "rows"), ...pathsOf(ingredients[source], "list")];
    const isRows = (name: string): boolean => datasets.some((path) => isBelow(name, path)) && !inputs.added.has(name);
    const isIn = (groups: Set<string>, name: string): boolean => {
      const outside = name.startsWith("../") && !inputs.added.has(name);
      const holders = outside ? packages.filter((folder) => isBelow(name, folder)) : (ownersOf(name) ?? [""]);
      return (inputs.added.has(name) ? [""] : holders).some((group) => groups.has(group));
    };
    // Its dataset is in the fingerprint already, row by row or whole.
    const rows = datasets
      .flatMap((path) => (lines.has(path) ? [path] : [...lines.keys().filter((name) => isBelow(name, path))]))
      .filter(isRows);
    const part = (groups: Set<string>): string =>
      (sumOfGroups(groups) ^ sumOf(rows.filter((name) => isIn(groups, name)))).toString(36);
    return {
      pin: part(shared),
      own: part(own),
      covers: (name) => (isIn(shared, name) || isIn(own, name)) && !isRows(name),
    };
  }

  const known = new Map<string, EvalPin>();
  const changes = new Map<string, Changes>();
  return {
    lines,
    name: total.toString(36),
    checkout: () => sumOf(lines.keys().filter((name) => !local.has(name) && !name.startsWith("../"))).toString(36),
    drops: inputs.drops,
    changesFrom: (before) => changedLines(before, lines),
    changesSince: (list) => changes.getOrInsertComputed(list, () => changedLines(readList(root, list) ?? lines, lines)),
    forEval: (setup, entry) => known.getOrInsertComputed(`${setup} ${entry.source}`, () => forEval(setup, entry)),
  };
}

/** The names whose hashes differ, each with what became of it. */
function changedLines(before: Lines, after: Lines): Changes {
  const changes: Changes = new Map();
  for (const [name, hash] of after)
    if (before.get(name) !== hash) changes.set(name, before.has(name) ? "changed" : "was added");
  for (const name of before.keys()) if (!after.has(name)) changes.set(name, "was removed");
  return changes;
}

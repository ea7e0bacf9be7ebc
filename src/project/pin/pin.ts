// A pin is a hash of everything in a project that an agent could depend on. It is the XOR of one hash for each file,
// so that an eval can add its own files, or take out its dataset, without hashing the others again.
import { type Catalog, type CatalogEval, type CatalogExperiment, isPinned } from "../../model/catalog.ts";
import { pathsOf } from "../../model/fingerprint.ts";
import { ALL, type Contents, contentsOf, hashOfLine, isBelow } from "./contents.ts";
import { ownersIn } from "./coverage.ts";
import { isLog } from "./file-kinds.ts";
import { type Inputs, isVariable, readInputs } from "./inputs.ts";
import type { Outputs } from "./outputs.ts";
import { joinPinName } from "./pin-name.ts";
import { type Hashes, type PinnedList, pinnedList } from "./pinned-list.ts";
import { listTree, type Tree } from "./tree.ts";

export interface Pin {
  /** The names of its two lists, as a run's header keeps them. */
  name: string;
  /** The files, and the values of `.env` files, that it covers for any eval. */
  files: PinnedList;
  /** The whole environment, which counts only for results whose code passed it on. */
  environment: PinnedList;
  /** Two hashes of its files, for comparing machines: of those that git tracks, and of all. With no git they are equal. */
  checkout(): [tracked: string, all: string];
  /** Whether `inputs` takes this path or variable away. */
  drops(name: string): boolean;
  /** Whether `inputs` adds this path. */
  adds(path: string): boolean;
  forEval(setup: string, entry: CatalogEval): EvalPin;
}

export interface EvalPin {
  /** The last two parts of its fingerprint. */
  pin: string;
  own: string;
  /** Whether a path or variable counts for it. */
  covers(name: string): boolean;
}

/** Reads the disk once, for each experiment that has a pinned agent. */
export async function readPins(
  root: string,
  catalog: Catalog,
  outputs: Outputs,
  readEnvironment: () => Hashes,
): Promise<Map<string, Pin>> {
  const packagesOf = ({ pairings, evals }: CatalogExperiment): string[] => {
    const names = new Set([...pairings.map(({ setup }) => setup), ...evals.map((at) => catalog.evals[at]?.source)]);
    return [...new Set([...names].flatMap((name) => pathsOf(catalog.ingredients[name ?? ""], "package")))].sort();
  };
  const trees = new Map<string, Promise<Tree>>();
  const treeAt = (folder: string): Promise<Tree> => trees.getOrInsertComputed(folder, () => listTree(root, folder));
  // git works while the evals are looked for, and the environment is read.
  const project = treeAt("");
  const ownersOf = ownersIn(root);
  const environment = readEnvironment();

  const alike = new Map<string, Pin>();
  const pins = new Map<string, Pin>();
  for (const experiment of catalog.experiments.filter(isPinned)) {
    const folders = ["", ...packagesOf(experiment)];
    const key = JSON.stringify([folders, experiment.inputs]);
    if (!alike.has(key)) {
      const listed = await Promise.all(folders.map(async (folder) => [folder, await treeAt(folder)] as const));
      const inputs = readInputs(root, experiment.inputs, experiment.file, await project);
      const contents = contentsOf(root, new Map(listed), inputs, ownersOf, outputs, catalog.config.hash);
      alike.set(key, pinOf(root, catalog, inputs, contents, environment));
    }
    pins.set(experiment.id, alike.get(key) as Pin);
  }
  return pins;
}

function pinOf(
  root: string,
  { ingredients }: Catalog,
  inputs: Inputs,
  { lines, sums, groupsOf, untracked }: Contents,
  environment: Hashes,
): Pin {
  const sumOf = (names: string[]): bigint =>
    names.reduce((sum, name) => sum ^ hashOfLine(name, lines().get(name) ?? ""), 0n);
  const named = (name: string, ...kinds: string[]): string[] =>
    kinds.flatMap((kind) => pathsOf(ingredients[name], kind));

  function forEval(setup: string, { source, file }: CatalogEval): EvalPin {
    const own = new Set([file]);
    // Code that it imports may belong to another eval or experiment, and read that one's files.
    const shared = new Set([ALL, ...named(setup, "file", "package"), ...named(source, "file", "package")]).difference(
      own,
    );
    // Its dataset is in the fingerprint already, row by row or whole.
    const datasets = named(source, "rows", "list");
    const isRows = (name: string): boolean =>
      datasets.some((path) => isBelow(name, path)) && inputs.ruleFor(name) !== "add";
    const rows = datasets
      .flatMap((path) =>
        lines().has(path)
          ? [path]
          : [
              ...lines()
                .keys()
                .filter((name) => isBelow(name, path)),
            ],
      )
      .filter(isRows);
    const sumFor = (group: string): bigint =>
      (sums.get(group) ?? 0n) ^ sumOf(rows.filter((name) => groupsOf(name).includes(group)));
    // A file may be in two of the groups, and must not cancel itself out. So the groups are hashed, each with its name.
    const part = (groups: Set<string>): string =>
      [...groups]
        .map((group) => [group, sumFor(group)] as const)
        .reduce((all, [group, sum]) => (sum ? all ^ hashOfLine(group, String(sum)) : all), 0n)
        .toString(36);
    return {
      pin: part(shared),
      own: part(own),
      covers: (name) => groupsOf(name).some((group) => group === file || shared.has(group)) && !isRows(name),
    };
  }

  function checkout(): [string, string] {
    const files = [...lines().keys()].filter((name) => !isVariable(name) && !name.startsWith("../") && !isLog(name));
    return [sumOf(files.filter((name) => !untracked.has(name))).toString(36), sumOf(files).toString(36)];
  }

  const drops = (name: string): boolean => inputs.ruleFor(name) === "drop";
  const variables = new Map(environment.entries().filter(([name]) => !drops(name)));
  const lists = {
    files: pinnedList(root, [...sums].sort().join(), lines),
    environment: pinnedList(root, [...variables].join(), () => variables),
  };
  const known = new Map<string, EvalPin>();
  return {
    ...lists,
    name: joinPinName({ files: lists.files.name, environment: lists.environment.name }),
    checkout,
    drops,
    adds: (path) => inputs.ruleFor(path) === "add",
    forEval: (setup, entry) => known.getOrInsertComputed(`${setup} ${entry.source}`, () => forEval(setup, entry)),
  };
}

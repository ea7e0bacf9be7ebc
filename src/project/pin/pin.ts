// A pin is a hash of everything in a project that an agent could depend on. It is the XOR of one hash for each file,
// so that an eval can add its own files, or take out its dataset, without hashing the others again.
import { type Catalog, type CatalogEval, type CatalogExperiment, isPinned } from "../../model/catalog.ts";
import { pathsOf } from "../../model/fingerprint.ts";
import { ALL, type Contents, contentsOf, hashOfLine, isBelow, type Lines } from "./contents.ts";
import { ownersIn } from "./coverage.ts";
import { type Inputs, readInputs } from "./inputs.ts";
import { readList } from "./notes.ts";
import { LOG_LIKE, type Outputs } from "./outputs.ts";
import { listTree, type Tree } from "./tree.ts";

type Changes = Map<string, "changed" | "was added" | "was removed">;

export interface Pin {
  /** All that it covers for any eval, and a name for exactly that. */
  lines(): Lines;
  name: string;
  /** Two hashes of its files, for comparing machines: of those that git tracks, and of all. With no git they are equal. */
  checkout(): [tracked: string, all: string];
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

/** Reads the disk once, for each experiment that has a pinned agent. */
export async function readPins(root: string, catalog: Catalog, outputs: Outputs): Promise<Map<string, Pin>> {
  const packagesOf = ({ pairings, evals }: CatalogExperiment): string[] => {
    const names = new Set([...pairings.map(({ setup }) => setup), ...evals.map((at) => catalog.evals[at]?.source)]);
    return [...new Set([...names].flatMap((name) => pathsOf(catalog.ingredients[name ?? ""], "package")))].sort();
  };
  const trees = new Map<string, Promise<Tree>>();
  const treeAt = (folder: string): Promise<Tree> => trees.getOrInsertComputed(folder, () => listTree(root, folder));
  // git works while the evals are looked for.
  const project = treeAt("");
  const ownersOf = ownersIn(root);

  const alike = new Map<string, Pin>();
  const pins = new Map<string, Pin>();
  for (const experiment of catalog.experiments.filter(isPinned)) {
    const folders = ["", ...packagesOf(experiment)];
    const key = JSON.stringify([folders, experiment.inputs]);
    if (!alike.has(key)) {
      const listed = await Promise.all(folders.map(async (folder) => [folder, await treeAt(folder)] as const));
      const inputs = readInputs(root, experiment.inputs, experiment.file, await project);
      alike.set(key, pinOf(root, catalog, inputs, contentsOf(root, new Map(listed), inputs, ownersOf, outputs)));
    }
    pins.set(experiment.id, alike.get(key) as Pin);
  }
  return pins;
}

function pinOf(
  root: string,
  { ingredients }: Catalog,
  inputs: Inputs,
  { lines, sums, groupsOf, stray }: Contents,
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
    const files = [...lines().keys()].filter((name) => !/^(\$\w+$|\.\.\/)/.test(name) && !LOG_LIKE.test(name));
    return [sumOf(files.filter((name) => !stray.has(name))).toString(36), sumOf(files).toString(36)];
  }

  const known = new Map<string, EvalPin>();
  const changes = new Map<string, Changes>();
  return {
    lines,
    name: Bun.hash([...sums].sort().join()).toString(36),
    checkout,
    drops: (name) => inputs.ruleFor(name) === "drop",
    changesFrom: (before) => changedLines(before, lines()),
    changesSince: (list) =>
      changes.getOrInsertComputed(list, () => changedLines(readList(root, list) ?? lines(), lines())),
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

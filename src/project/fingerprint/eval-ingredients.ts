import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { ALL_ROWS } from "../../model/fingerprint.ts";
import type { Ingredients } from "../../model/hash.ts";
import { toJson } from "../../text/json.ts";
import { projectPath, projectRoot } from "../call-site.ts";
import { dataLoads, rowOrigins } from "../files.ts";
import { isFixture, walk } from "../load/discovery.ts";
import type { EvalFile } from "../load/modules.ts";
import { importClosure, type SourceFile } from "./closure.ts";
import { hashPath } from "./hash-path.ts";

/** What a module's files and top-level loads come to. Of a workspace package, a pin covers the other files too. */
export function codeIngredients(closure: SourceFile[]): Ingredients {
  const ingredients: Ingredients = {};
  for (const { path, name, hash } of closure) {
    ingredients[`file ${name}`] = hash;
    const folder = name.startsWith("../") ? packageOf(dirname(path)) : undefined;
    if (folder) ingredients[`package ${folder}`] = "imported";
  }
  for (const module of [projectRoot, ...closure.map(({ path }) => path)])
    for (const [path, hash] of dataLoads.get(module) ?? []) ingredients[`data ${projectPath(path)}`] = hash;
  return ingredients;
}

const packages = new Map<string, string | undefined>();

/** The package that holds a folder outside the project, unless it holds the project too. */
function packageOf(folder: string): string | undefined {
  if (!packages.has(folder)) {
    const name = projectPath(folder);
    const isAbove = name.split("/").every((segment) => segment === "..");
    packages.set(
      folder,
      isAbove ? undefined : existsSync(join(folder, "package.json")) ? name : packageOf(dirname(folder)),
    );
  }
  return packages.get(folder);
}

/** The eval's side of the fingerprint, which all evals of one file share. */
export function evalIngredients(
  { file, rows, dataset }: EvalFile,
  rowHashes: string[] | undefined,
): { ingredients: Ingredients; closure: SourceFile[] } {
  const closure = importClosure(join(projectRoot, file));
  const ingredients = codeIngredients(closure);
  const datasetName = dataset === undefined ? undefined : projectPath(dataset);
  if (isFixture(file)) {
    walk(projectRoot, dirname(file), (folder, names) => {
      for (const name of names.map((name) => `${folder}/${name}`)) {
        if (name === datasetName || folder === datasetName || ingredients[`file ${name}`]) continue;
        ingredients[`data ${name}`] ??= hashPath(join(projectRoot, name));
      }
      return folder !== datasetName;
    });
  }
  if (datasetName !== undefined) ingredients[`rows ${datasetName}`] = "each by itself";

  // A list counts whole. It has a kind of its own only so that a comparison does not call every eval of it edited.
  const origin = rowOrigins.get(rows?.[0] as object);
  const list = origin && projectPath(origin);
  const hash = ingredients[`data ${list}`];
  if (hash !== undefined) {
    delete ingredients[`data ${list}`];
    ingredients[`list ${list}`] = hash;
  }
  // It may have come from anywhere, such as a database, and any of its evals may look at all of it.
  if (rowHashes && dataset === undefined) ingredients[ALL_ROWS] = rowHash(rowHashes.join());
  return { ingredients, closure };
}

export function rowHash(row: unknown): string {
  return Bun.hash(toJson(row)).toString(36);
}

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Ingredients } from "../../model/hash.ts";
import { VERSION } from "../../model/version.ts";
import { toJson } from "../../text/json.ts";
import { projectPath, projectRoot } from "../call-site.ts";
import type { LoadedExperiment } from "../load/modules.ts";
import { importClosure, type SourceFile } from "./closure.ts";
import { codeIngredients } from "./eval-ingredients.ts";
import { hashPath } from "./hash-path.ts";

const LOCKFILES = ["bun.lock", "bun.lockb", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"];

/** The experiment's side of the fingerprint, before an agent, a sandbox and a judge are added. */
export function experimentIngredients({ file, definition }: LoadedExperiment): {
  ingredients: Ingredients;
  closure: SourceFile[];
} {
  const closure = importClosure(join(projectRoot, file));
  const { model, reasoningEffort, flags = {} } = definition;
  const ingredients: Ingredients = { niceeval: VERSION, ...codeIngredients(closure) };
  if (model !== undefined) ingredients.model = model;
  if (reasoningEffort !== undefined) ingredients.reasoningEffort = reasoningEffort;
  for (const [name, value] of Object.entries(flags)) ingredients[`flag ${name}`] = toJson(value);
  for (const path of lockfiles()) ingredients[`lockfile ${projectPath(path)}`] = hashPath(path);
  return { ingredients, closure };
}

/** Those of the nearest folder that has any, up to the top of the repository. */
function lockfiles(): string[] {
  for (let folder = projectRoot; ; folder = dirname(folder)) {
    const found = LOCKFILES.map((name) => join(folder, name)).filter(existsSync);
    if (found.length > 0 || existsSync(join(folder, ".git")) || dirname(folder) === folder) return found;
  }
}

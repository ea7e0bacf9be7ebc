import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { UserError } from "../../model/errors.ts";
import { contentHash, type Ingredients } from "../../model/hash.ts";
import { VERSION } from "../../model/version.ts";
import { toJson } from "../../text/json.ts";
import { projectPath, projectRoot } from "../call-site.ts";
import type { LoadedExperiment } from "../load/modules.ts";
import { importClosure, type SourceFile } from "./closure.ts";
import { codeIngredients } from "./eval-ingredients.ts";
import { hashPath } from "./hash-path.ts";

const LOCKFILES = ["bun.lock", "bun.lockb", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"];

/** The experiment's side of the fingerprint, before an agent, a sandbox and a judge are added. */
export function experimentIngredients(
  { file, definition }: LoadedExperiment,
  inputs: readonly string[],
  strict: boolean,
): { ingredients: Ingredients; closure: SourceFile[] } {
  const [own, ...imported] = importClosure(join(projectRoot, file));
  const closure = own ? [withoutAttempts(own, definition.attempts ?? definition.runs), ...imported] : [];
  const { model, reasoningEffort, flags = {} } = definition;
  const ingredients: Ingredients = { niceeval: VERSION, ...codeIngredients(closure) };
  if (strict) ingredients["--strict"] = "on";
  if (model !== undefined) ingredients.model = model;
  if (reasoningEffort !== undefined) ingredients.reasoningEffort = reasoningEffort;
  for (const [name, value] of Object.entries(flags)) ingredients[`flag ${name}`] = toJson(value);
  for (const path of lockfiles()) ingredients[`lockfile ${projectPath(path)}`] = hashPath(path);
  for (const path of inputFiles(inputs, file)) ingredients[`input ${projectPath(path)}`] = hashPath(path);
  return { ingredients, closure };
}

/** The number of attempts changes no result. It is left out only where the file spells it in exactly one place. */
function withoutAttempts(file: SourceFile, attempts: number | undefined): SourceFile {
  const parts = file.text?.split(/(?<=\b(?:attempts|runs):\s*)(\d+)(?=\s*[,}\n])/);
  return parts?.length === 3 && Number(parts[1]) === attempts
    ? { ...file, hash: contentHash(`${parts[0]}${parts[2]}`) }
    : file;
}

/** Those of the nearest folder that has any, up to the top of the repository. */
function lockfiles(): string[] {
  for (let folder = projectRoot; ; folder = dirname(folder)) {
    const found = LOCKFILES.map((name) => join(folder, name)).filter(existsSync);
    if (found.length > 0 || existsSync(join(folder, ".git")) || dirname(folder) === folder) return found;
  }
}

function inputFiles(globs: readonly string[], file: string): Set<string> {
  const paths = new Set<string>();
  for (const glob of globs) {
    const excluding = glob.startsWith("!");
    const matched = filesMatching(excluding ? glob.slice(1) : glob);
    if (matched.length === 0 && !excluding) {
      throw new UserError(`The glob "${glob}" in \`inputs\` matches no file.`, {
        at: { file },
        fix: 'Globs start at the project root, as in inputs: ["src/**"].',
      });
    }
    for (const path of matched) paths[excluding ? "delete" : "add"](path);
  }
  return paths;
}

function filesMatching(glob: string): string[] {
  const literal = statSync(resolve(projectRoot, glob), { throwIfNoEntry: false });
  if (literal?.isFile()) return [resolve(projectRoot, glob)];
  const pattern = literal ? `${glob.replace(/\/$/, "")}/**` : glob;
  try {
    return [...new Bun.Glob(pattern).scanSync({ cwd: projectRoot, dot: true, followSymlinks: true })]
      .filter((path) => !/(^|[\\/])(node_modules|\.git|\.niceeval|__pycache__|\.venv)[\\/]/.test(path))
      .map((path) => resolve(projectRoot, path));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
    throw error;
  }
}

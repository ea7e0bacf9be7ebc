import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { UserError } from "../model/errors.ts";

export const CONFIG_FILE = "niceeval.config.ts";

/** The nearest folder, from `start` up, that holds the config or an `evals/` folder. */
export function findProjectRoot(start: string = process.cwd()): string | undefined {
  for (let folder = start; ; folder = dirname(folder)) {
    if (existsSync(join(folder, CONFIG_FILE))) return folder;
    if (statSync(join(folder, "evals"), { throwIfNoEntry: false })?.isDirectory()) return folder;
    if (dirname(folder) === folder) return undefined;
  }
}

export function requireProjectRoot(): string {
  const root = findProjectRoot();
  if (root) return root;
  throw new UserError(`There is no ${CONFIG_FILE} or evals/ folder in ${process.cwd()} or above it.`, {
    fix: "Change to your project, or start one here with: niceeval init",
  });
}

/** Where results are kept. Outside a project, as in a CI job that only imports and compares, it is the working directory. */
export function resultsRoot(): string {
  return findProjectRoot() ?? process.cwd();
}

/** The top of the git repository that holds `folder`, if one does. */
export function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

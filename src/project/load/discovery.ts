import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { idFromPath, isWithin } from "../../model/selector.ts";

export interface Discovered {
  id: string;
  /** Relative to the project root. */
  file: string;
}

const SCRIPT = /\.[cm]?[jt]sx?$/;
const EVAL_FILE = /\.eval\.[cm]?[jt]sx?$/;
const FIXTURE_FILE = /^eval\.[cm]?[jt]sx?$/;

/** Calls `visit` with the file names of each folder, from the top down. It returns false to go no deeper. */
export function walk(
  root: string,
  folder: string,
  visit: (folder: string, files: string[]) => boolean,
  parents = [realpathSync(root)],
): void {
  if (!existsSync(join(root, folder))) return;
  const above = [...parents, realpathSync(join(root, folder))];
  const files: string[] = [];
  const folders: string[] = [];
  for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = join(root, folder, entry.name);
    // A link that is broken, or leads round in a circle, holds nothing.
    const target = entry.isSymbolicLink() && existsSync(path) ? statSync(path) : entry;
    if (!target.isDirectory()) files.push(entry.name);
    else if (target === entry || !above.includes(realpathSync(path))) folders.push(entry.name);
  }
  if (visit(folder, files)) for (const name of folders) walk(root, `${folder}/${name}`, visit, above);
}

const byId = (a: Discovered, b: Discovered): number => (a.id < b.id ? -1 : 1);

export function discoverEvals(root: string): Discovered[] {
  const found: Discovered[] = [];
  walk(root, "evals", (folder, files) => {
    const fixture = folder !== "evals" && files.find((name) => FIXTURE_FILE.test(name));
    if (fixture) found.push({ id: folder.slice("evals/".length), file: `${folder}/${fixture}` });
    for (const name of fixture ? [] : files.filter((name) => EVAL_FILE.test(name))) {
      found.push({ id: `${folder}/${name}`.slice("evals/".length).replace(EVAL_FILE, ""), file: `${folder}/${name}` });
    }
    return !fixture;
  });
  return found.sort(byId);
}

/** A script in `evals/` that may have been meant as an eval. */
export function misnamedEval(root: string): string | undefined {
  let found: string | undefined;
  walk(root, "evals", (folder, files) => {
    const name = files.find((name) => SCRIPT.test(name) && !EVAL_FILE.test(name) && !name.endsWith(".d.ts"));
    found ??= name && `${folder}/${name}`;
    return !found;
  });
  return found;
}

export const isFixture = (file: string): boolean => FIXTURE_FILE.test(file.slice(file.lastIndexOf("/") + 1));

/** How the paths of an eval's or an experiment's own files start: its fixture, or its name up to the ending. */
export function ownPrefix(file: string): string {
  if (!file.startsWith("evals/")) return file.replace(SCRIPT, ".");
  return isFixture(file) ? file.slice(0, file.lastIndexOf("/") + 1) : file.replace(EVAL_FILE, ".");
}

export function discoverExperiments(root: string): Discovered[] {
  const found: Discovered[] = [];
  walk(root, "experiments", (folder, files) => {
    for (const name of files.filter((name) => SCRIPT.test(name) && !/^_|\.(d|test|spec)\.\w+$/.test(name))) {
      found.push({
        id: `${folder}/${name}`.slice("experiments/".length).replace(SCRIPT, ""),
        file: `${folder}/${name}`,
      });
    }
    return true;
  });
  return found.sort(byId);
}

/** The files that could hold an id which one of the selectors takes. With no selector, all. */
export function candidates(files: Discovered[], selectors: readonly string[], folder: string): Discovered[] {
  if (selectors.length === 0) return files;
  const chosen = new Set<Discovered>();
  for (const typed of selectors) {
    for (const selector of new Set([typed, idFromPath(typed, folder)])) {
      const whole = files.filter(({ id }) => isWithin(id, selector));
      const holding = files.filter(({ id }) => isWithin(selector, id));
      const found = [...holding, ...(whole.length > 0 ? whole : files.filter(({ id }) => id.startsWith(selector)))];
      for (const file of found) chosen.add(file);
    }
  }
  return files.filter((file) => chosen.has(file));
}

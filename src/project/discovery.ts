import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { idFromPath, isWithin } from "../model/selector.ts";

export interface Discovered {
  id: string;
  /** Relative to the project root. */
  file: string;
}

const SCRIPT = /\.[cm]?[jt]sx?$/;
const EVAL_FILE = /\.eval\.[cm]?[jt]sx?$/;
const FIXTURE_FILE = /^eval\.[cm]?[jt]sx?$/;

/** Calls `visit` with the file names of each folder, from the top down. It returns false to go no deeper. */
export function walk(root: string, folder: string, visit: (folder: string, files: string[]) => boolean): void {
  if (!existsSync(join(root, folder))) return;
  const files: string[] = [];
  const folders: string[] = [];
  for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const target = entry.isSymbolicLink() ? statSync(join(root, folder, entry.name), { throwIfNoEntry: false }) : entry;
    (target?.isDirectory() ? folders : files).push(entry.name);
  }
  if (visit(folder, files)) for (const name of folders) walk(root, `${folder}/${name}`, visit);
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

export const isFixture = (file: string): boolean => FIXTURE_FILE.test(file.slice(file.lastIndexOf("/") + 1));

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

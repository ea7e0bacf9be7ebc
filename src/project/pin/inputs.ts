// An experiment's `inputs`: globs that add files to its pin, or take them away.
import { posix, resolve } from "node:path";
import { UserError } from "../../model/errors.ts";
import { fromRoot } from "./coverage.ts";
import { DEPENDENCY_FOLDER, statsOf, type Tree } from "./tree.ts";

export interface Inputs {
  /** What the last glob that matches a path or `$NAME` does with it. */
  ruleFor(name: string): "add" | "drop" | undefined;
  /** Whether any glob takes something away. */
  canDrop: boolean;
  /** The files that globs match and the tree does not list, and the `$NAME`s. */
  unlisted: string[];
}

interface Pattern {
  /** With no leading `./` and no trailing slash. */
  path: string;
  /** Its folders up to the first wildcard, ending in a slash. */
  start: string;
  matches(name: string): boolean;
}

export const isVariable = (name: string): boolean => /^\$[\w.-]+$/.test(name);

/** Such as `$APP_*`. */
const VARIABLE_PREFIX = /^\$\w*\*$/;

/** `file` is the experiment's, and `tree` the project's. */
export function readInputs(root: string, globs: readonly string[], file: string, tree: Tree): Inputs {
  const unlisted = new Set<string>();
  const rules = globs.map((glob) => {
    const adds = !glob.startsWith("!");
    const pattern = patternOf(root, adds ? glob : glob.slice(1));
    const found = adds ? unlistedMatches(root, pattern, tree) : [];
    if (
      adds &&
      !VARIABLE_PREFIX.test(glob) &&
      found.length === 0 &&
      !tree.paths.some(pattern.matches) &&
      !tree.unhashed.keys().some(pattern.matches)
    ) {
      throw new UserError(`The glob "${glob}" in \`inputs\` matches no file.`, {
        at: { file },
        fix: 'Globs start at the project root, as in inputs: ["src/**"].',
      });
    }
    for (const name of found) unlisted.add(name);
    return { rule: adds ? ("add" as const) : ("drop" as const), matches: pattern.matches };
  });
  return {
    ruleFor: (name) => rules.findLast(({ matches }) => matches(name))?.rule,
    canDrop: rules.some(({ rule }) => rule === "drop"),
    unlisted: [...unlisted],
  };
}

function patternOf(root: string, written: string): Pattern {
  if (isVariable(written)) return { path: written, start: "", matches: (name) => name === written };
  if (VARIABLE_PREFIX.test(written)) {
    const start = written.slice(0, -1);
    return { path: written, start, matches: (name) => isVariable(name) && name.startsWith(start) };
  }
  const path = fromRoot(root, written) || "**";
  const glob = new Bun.Glob(path);
  const start = path.slice(0, path.lastIndexOf("/", path.search(/[*?[{]|$/)) + 1);
  const below = `${path}/`;
  // A path such as app/[id].tsx is taken as it is written too. No wildcard takes a variable, or leaves the project.
  const matches = (name: string): boolean =>
    name.startsWith(start) &&
    (name === path ||
      name.startsWith(below) ||
      (glob.match(name) && !isVariable(name) && !name.startsWith("../", start.length)));
  return { path, start, matches };
}

/** Only what the tree passed over is searched, since reading all of a large project's folders again is slow. */
function unlistedMatches(root: string, { path, start, matches }: Pattern, tree: Tree): string[] {
  if (isVariable(path)) return [path];
  if (VARIABLE_PREFIX.test(path))
    return Object.keys(process.env).flatMap((name) => (matches(`$${name}`) ? `$${name}` : []));
  const literal = statsOf(resolve(root, path));
  if (literal?.isFile()) return [path];
  const [glob, top] = literal ? ["**", `${path}/`] : [path.slice(start.length), start];
  const inIgnored = tree.ignored.some((ignored) => ignored.endsWith("/") && top.startsWith(ignored));
  const namesDependencies = DEPENDENCY_FOLDER.test(path);
  const found =
    inIgnored || namesDependencies || top.startsWith("../")
      ? scan(root, top, glob)
      : tree.ignored
          .filter((ignored) => ignored.startsWith(top))
          .flatMap((ignored) => (statsOf(resolve(root, ignored))?.isDirectory() ? scan(root, ignored, "**") : ignored))
          .filter(matches);
  return namesDependencies ? found : found.filter((name) => !DEPENDENCY_FOLDER.test(name));
}

function scan(root: string, folder: string, glob: string): string[] {
  const cwd = resolve(root, folder);
  if (!statsOf(cwd)?.isDirectory()) return [];
  const found = new Bun.Glob(glob).scanSync({ cwd, dot: true, followSymlinks: true });
  return Array.from(found, (name) => posix.join(folder, name.replaceAll("\\", "/")));
}

// Which files of a project a pin covers, and for whom.
import { posix, relative, resolve, sep } from "node:path";
import { UserError } from "../../model/errors.ts";
import { discoverEvals, discoverExperiments, ownPrefix } from "../load/discovery.ts";
import { DEPENDENCY_FOLDER, statsOf } from "./tree.ts";

/** Files that are known to change no result. */
export const IRRELEVANT = new RegExp(
  [
    "^labels/.*\\.jsonl$",
    "(?:^|/)(?:README|CHANGELOG|CHANGES)(?:(?:[._-][a-z]{2}(?:[_-]\\w+)?)?\\.(?:mdx?|markdown|txt|rst|adoc))?$",
    "^(?:azure-pipelines\\.yml|bitbucket-pipelines\\.yml|Jenkinsfile)$",
    "(?:^|/)\\.(?:(?:github/(?:workflows|actions)|circleci|buildkite|changeset|vscode|idea|zed)/|(?:gitlab-ci\\.yml|travis\\.yml|editorconfig|gitignore|DS_Store|[^/]*\\.sw[po])$)",
  ].join("|"),
  "i",
);

/** These count by their values, so that credentials can be left out. */
export const ENV_FILE = /^\.env(\.[^/]+)?$/;

export function fromRoot(root: string, path: string): string {
  return relative(root, resolve(root, path)).replaceAll(sep, "/");
}

/** Gives the evals' and experiments' files to which a path belongs. Such a file itself belongs to nobody else. */
export function ownersIn(root: string): (path: string) => string[] | undefined {
  const files = new Set([...discoverEvals(root), ...discoverExperiments(root)].map(({ file }) => file));
  const byPrefix = Map.groupBy(files, ownPrefix);
  return (path) => {
    if (!path.startsWith("evals/") && !path.startsWith("experiments/")) return undefined;
    if (files.has(path)) return [];
    const name = path.lastIndexOf("/");
    const owners = Array.from(path.matchAll(/[./]/g)).flatMap(({ 0: mark, index }) =>
      mark === "/" || index > name ? (byPrefix.get(path.slice(0, index + 1)) ?? []) : [],
    );
    return owners.length > 0 ? owners : undefined;
  };
}

export interface Inputs {
  /** The files that globs add. */
  added: Set<string>;
  /** The variables that `$NAME` adds. */
  variables: string[];
  /** Whether a `!` glob takes away this path or `$NAME`, and no later glob puts it back. */
  drops(name: string): boolean;
}

/** Reads an experiment's `inputs`. `file` is the experiment's. */
export function readInputs(root: string, globs: readonly string[], file: string): Inputs {
  const added = new Set<string>();
  const dropping: ((name: string) => boolean)[] = [];
  for (const glob of globs) {
    if (glob.startsWith("!")) {
      const matches = matcherOf(glob.slice(1));
      dropping.push(matches);
      for (const path of added) if (matches(path)) added.delete(path);
      continue;
    }
    const found = /^\$\w+$/.test(glob) ? [glob] : filesMatching(root, glob);
    if (found.length === 0) {
      throw new UserError(`The glob "${glob}" in \`inputs\` matches no file.`, {
        at: { file },
        fix: 'Globs start at the project root, as in inputs: ["src/**"].',
      });
    }
    for (const path of found) added.add(path);
  }
  const drops = (name: string): boolean => dropping.some((matches) => matches(name)) && !added.has(name);
  return { added, variables: globs.filter((glob) => /^\$\w+$/.test(glob) && added.has(glob)), drops };
}

function matcherOf(written: string): (name: string) => boolean {
  const path = posix.normalize(written).replace(/\/$/, "");
  const glob = new Bun.Glob(path);
  // `**` is meant for files, and takes no variable.
  return (name) =>
    name === path || name.startsWith(`${path}/`) || (glob.match(name) && (name[0] === "$") === (path[0] === "$"));
}

function filesMatching(root: string, glob: string): string[] {
  const literal = statsOf(resolve(root, glob));
  if (literal?.isFile()) return [fromRoot(root, glob)];
  const pattern = posix.normalize(literal ? `${glob}/**` : glob);
  const isPlain = sep === "/" && !/^[./]/.test(pattern);
  try {
    return [...new Bun.Glob(pattern).scanSync({ cwd: root, dot: true, followSymlinks: true })]
      .map((path) => (isPlain ? path : fromRoot(root, path)))
      .filter((path) => !DEPENDENCY_FOLDER.test(path) || DEPENDENCY_FOLDER.test(pattern));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return [];
    throw error;
  }
}

// Lists the files of a folder. Where git knows that a file is unchanged, its hash comes from git's index for free.
import { existsSync, readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { repositoryOf } from "../root.ts";

/** Its paths start at the project root. */
export interface Tree {
  /** The files that are as git's index has them, and for each its hash. Two lists cost far less than a map of them. */
  paths: string[];
  hashes: string[];
  /** All other files. */
  unhashed: Map<string, Stats>;
  /** Those of them that git does not track. With no git, all. */
  untracked: Set<string>;
  /** The files and folders that were passed over, apart from the usual dependency folders. A folder ends in a slash. */
  ignored: string[];
}

/** Installed packages and tools' caches. Any other folder can say that it is one, with one of `MARKERS`. */
export const DEPENDENCY_FOLDER =
  /(^|\/)(node_modules|__pycache__|\.(git|hg|svn|jj|niceeval|bun|npm|cache|venv|tox|gradle|next|turbo|(pytest|mypy|ruff)_cache))(\/|$)/;
const MARKERS = ["pyvenv.cfg", "CACHEDIR.TAG"];

/** The files in `folder` that git does not ignore. With no git, those outside the dependency folders. */
export async function listTree(root: string, folder = ""): Promise<Tree> {
  const tree: Tree = { paths: [], hashes: [], unhashed: new Map(), untracked: new Set(), ignored: [] };
  await addFolder(tree, resolve(root, folder), folder && `${folder}/`, []);
  return tree;
}

/** A link is followed, so this is undefined for a broken one. */
export function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** `via` holds the folders whose links led here. */
async function addFolder(tree: Tree, path: string, prefix: string, via: string[]): Promise<void> {
  const folder = realpathSync(path);
  if (via.some((outer) => `${outer}${sep}`.startsWith(join(folder, sep)))) return;
  const { unhashed, untracked } = (await askGit(tree, folder, prefix)) ?? {
    unhashed: [],
    untracked: walk(tree, folder, prefix),
  };
  const isUntracked = new Set(untracked);
  for (const name of new Set([...unhashed, ...untracked])) {
    const stats = statsOf(join(folder, name));
    // A link to a folder, a submodule, or a repository of its own.
    if (stats?.isDirectory()) await addFolder(tree, join(folder, name), `${prefix}${name}/`, [...via, folder]);
    else if (stats?.isFile()) {
      tree.unhashed.set(prefix + name, stats);
      if (isUntracked.has(name)) tree.untracked.add(prefix + name);
    }
  }
}

/** Adds the files of git's index, and gives those to look at on disk. Undefined where git knows nothing of the folder. */
async function askGit(
  { paths, hashes, ignored }: Tree,
  folder: string,
  prefix: string,
): Promise<{ unhashed: string[]; untracked: string[] } | undefined> {
  const top = repositoryOf(folder);
  if (!top || !Bun.which("git")) return undefined;
  const status = git(
    folder,
    "status --porcelain -z --untracked-files=all --ignored=matching --no-renames --ignore-submodules=all .",
  );
  const [changes, index] = await Promise.all([status, git(folder, "ls-files -z --stage -v")]);
  // A folder that is itself ignored has nothing else.
  if (!changes || !index || (index.length === 0 && changes.every((change) => change[1] === "!"))) return undefined;

  const unhashed = new Set<string>();
  const untracked: string[] = [];
  const skipped = folder === top ? 0 : relative(top, folder).length + 1;
  // Such as ` M PATH`, from the top of the repository. The second letter compares the file with the index.
  for (const change of changes) {
    const name = change.slice(3 + skipped);
    if (change[1] === "?" || change[1] === "!") {
      if (DEPENDENCY_FOLDER.test(name)) continue;
      if (change[1] === "!") ignored.push(prefix + name);
      else untracked.push(name.replace(/\/$/, ""));
    } else if (change[1] !== " ") unhashed.add(name);
  }
  // Such as `H 100644 HASH 0<tab>PATH`. Any letter but H is a file that git was told not to look at.
  for (const entry of index) {
    const tab = entry.indexOf("\t");
    const name = entry.slice(tab + 1);
    if (!entry.startsWith("H 100")) unhashed.add(name);
    else if (unhashed.size === 0 || !unhashed.has(name)) {
      paths.push(prefix + name);
      hashes.push(entry.slice(9, tab - 2) + (entry[5] === "7" ? "x" : ""));
    }
  }
  return { unhashed: [...unhashed], untracked };
}

/** The entries that git prints, or undefined if it fails. */
async function git(cwd: string, words: string): Promise<string[] | undefined> {
  // A git hook sets these for its own working directory.
  const env = { ...process.env, GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
  const child = Bun.spawn(["git", "--no-optional-locks", ...words.split(" ")], { cwd, env, stderr: "ignore" });
  const text = await child.stdout.text();
  return (await child.exited) === 0 ? text.split("\0").slice(0, -1) : undefined;
}

/** Everything but folders, by its path from `top`. */
function walk({ ignored }: Tree, top: string, prefix: string): string[] {
  const found: string[] = [];
  const folders = [""];
  for (const folder of folders) {
    if (folder && MARKERS.some((marker) => existsSync(join(top, folder, marker)))) {
      ignored.push(prefix + folder);
      continue;
    }
    try {
      for (const entry of readdirSync(join(top, folder), { withFileTypes: true })) {
        if (DEPENDENCY_FOLDER.test(entry.name)) continue;
        if (entry.isDirectory()) folders.push(`${folder}${entry.name}/`);
        else found.push(folder + entry.name);
      }
    } catch {
      // It has gone, or is closed to us and so to the agent.
    }
  }
  return found;
}

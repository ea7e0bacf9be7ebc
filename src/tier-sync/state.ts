import { existsSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join, posix, relative, resolve, sep } from "node:path";
import * as z from "zod";
import { messageOf, UserError } from "../model/errors.ts";
import { parse } from "../model/parse.ts";
import { isWithin } from "../model/selector.ts";
import { nearest } from "../text/nearest.ts";
import { items, type Repository } from "./git.ts";

const STATE_FILE = ".tier-sync.json";

const TreeId = z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/, "expected a full git tree id");
const Folder = z
  .string()
  .transform((path) => posix.normalize(path.replaceAll("\\", "/")).replace(/\/$/, ""))
  .refine(isInside, "expected a folder below the repository root");

/** The lower folder as it was at some sync. */
const Base = z.object({
  baseTree: TreeId,
  /** The same tree without its lockfiles, if it has any. It lets a clone that lacks `baseTree` ignore them too. */
  baseContent: TreeId.optional(),
});
export type Base = z.infer<typeof Base>;

const Pair = z.looseObject({
  from: Folder,
  to: Folder,
  ...Base.shape,
  /** A sync that stopped at conflicts: the base once they are resolved, and the tier's content before it. */
  pending: Base.extend({ tierContent: TreeId, conflicts: z.array(z.string()) }).optional(),
});
export type Pair = z.infer<typeof Pair>;

const Document = z.looseObject({ pairs: z.array(Pair) });

export interface State {
  /** Relative to the repository root. */
  path: string;
  document: z.infer<typeof Document>;
}

function isInside(path: string): boolean {
  return !isAbsolute(path) && !/^\.{0,2}(\/|$)|(^|\/)\.git(\/|$)|\p{Cc}/iu.test(path);
}

/** A path as it was typed, made relative to the repository root. */
export function repositoryPath(repo: Repository, typed: string): string {
  const path = relative(repo.root, resolve(typed)).replaceAll(sep, "/");
  if (isInside(path)) return path;
  throw new UserError(`${typed} is not below the repository root, ${repo.root}.`);
}

function locate(repo: Repository, given: string | undefined): string {
  if (given !== undefined) {
    const isFolder = statSync(given, { throwIfNoEntry: false })?.isDirectory();
    return repositoryPath(repo, isFolder ? join(given, STATE_FILE) : given);
  }
  const listed = repo.git(["ls-files", "-z", `:(glob)**/${STATE_FILE}`], { env: { GIT_LITERAL_PATHSPECS: "0" } });
  const tracked = [...new Set(items(listed))];
  if (tracked.length <= 1) return tracked[0] ?? STATE_FILE;
  throw new UserError(`This repository has several state files: ${tracked.join(", ")}.`, {
    fix: "Choose one with --state FILE",
  });
}

export function readState(repo: Repository, given: string | undefined): State {
  const path = locate(repo, given);
  const file = join(repo.root, path);
  if (!existsSync(file)) return { path, document: { pairs: [] } };
  const fix = `Correct the file, or restore it with: git restore ${path}`;
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(readFileSync(file)));
  } catch (error) {
    throw new UserError(`${path} is not JSON in UTF-8: ${messageOf(error)}`, { fix });
  }
  return { path, document: parse(Document, json, path, { fix }) };
}

export function writeState(repo: Repository, { path, document }: State): void {
  const file = join(repo.root, path);
  const isNew = !existsSync(file);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.tmp`, `${JSON.stringify(Document.parse(document), null, 2)}\n`);
  renameSync(`${file}.tmp`, file);
  if (isNew) repo.git(["update-index", "--add", "--", path]);
}

/** The pairs, lower tiers first. Refuses a set of pairs that could not be synced. */
export function orderedPairs({ path, document: { pairs } }: State): Pair[] {
  const refuse = (message: string): never => {
    throw new UserError(message, { fix: `Choose other folders, or edit the pairs in ${path}.` });
  };
  const folders = [...new Set(pairs.flatMap(({ from, to }) => [from, to]))];
  for (const folder of folders) {
    const inner = [...folders, path].find((other) => other !== folder && isWithin(other, folder));
    if (inner) refuse(`${inner} lies inside ${folder}. Tiers and the state file must lie apart.`);
  }
  const pairByTier = new Map<string, Pair>();
  for (const pair of pairs) {
    const other = pairByTier.get(pair.to);
    if (other) refuse(`${pair.to} cannot follow both ${other.from} and ${pair.from}.`);
    pairByTier.set(pair.to, pair);
  }
  const depthOf = (pair: Pair): number => {
    const chain = [pair.to];
    for (let below: Pair | undefined = pair; below; below = pairByTier.get(below.from)) {
      if (chain.includes(below.from)) refuse(`The pairs form a cycle: ${[below.from, ...chain].join(" → ")}.`);
      chain.unshift(below.from);
    }
    return chain.length;
  };
  const depths = new Map(pairs.map((pair) => [pair, depthOf(pair)]));
  return pairs.toSorted((a, b) => (depths.get(a) ?? 0) - (depths.get(b) ?? 0));
}

/** The pairs with a folder of that name, or all, lower tiers first. */
export function selectPairs(state: State, name?: string): Pair[] {
  const pairs = orderedPairs(state);
  if (pairs.length === 0) {
    throw new UserError(`No pairs are recorded in ${state.path}.`, {
      fix: "Record one with: niceeval tier-sync add FROM TO",
    });
  }
  if (name === undefined) return pairs;
  const namesOf = ({ from, to }: Pair): string[] => [posix.basename(from), posix.basename(to), to];
  const chosen = pairs.filter((pair) => namesOf(pair).includes(name.replace(/\/$/, "")));
  if (chosen.length > 0) return chosen;
  throw new UserError(`No pair has a folder named "${name}".`, {
    fix: `Nearest: ${nearest(name, pairs.flatMap(namesOf), 3).join(", ")}`,
  });
}

/** `tier1-shop` for `examples/tier1/shop`, or the whole path where two tiers would share that. */
export function slugOf({ document }: State, pair: Pair): string {
  const short = ({ to }: Pair): string => to.split("/").slice(-2).join("-");
  const shared = document.pairs.some((other) => other !== pair && short(other) === short(pair));
  return shared ? pair.to.replaceAll("/", "-") : short(pair);
}

import { posix } from "node:path";
import { quote } from "../../text/shell-quote.ts";
import type { Machine } from "../driver.ts";
import { kindOf, list, pathOf, type Stamp } from "../listing.ts";
import { toRaw } from "../script.ts";
import type { Spool } from "../spool.ts";
import { type Content, FOLDER, fetchContents } from "./contents.ts";
import { nameOf } from "./versions.ts";

/** The stamps of all that is at or under these paths, wherever in the sandbox they are, by absolute path. */
export async function listTree(machine: Machine, paths: readonly string[]): Promise<Map<string, Stamp>> {
  if (paths.length === 0) return new Map();
  const absolute = paths.map((path) => posix.resolve(machine.workdir, path));
  for (const path of absolute) machine.confine?.(path);
  const roots = absolute.map((path) => quote(toRaw(`.${path}`))).join(" ");
  const virtual = "\\( -path ./proc -o -path ./sys -o -path ./dev \\) -prune";
  const { stamps } = await list(machine, "/", `${roots} ${virtual} -o \\( -type f -o -type l -o -type d \\)`);
  return new Map([...stamps].map((stamp) => [`/${nameOf(stamp)}`, stamp]));
}

/** The regular files that match any of `globs` or lie in a folder that does. Relative globs start at the workspace. */
export async function findFiles(machine: Machine, globs: readonly string[]): Promise<Map<string, Stamp>> {
  const stems = globs.map((glob) => glob.replace(/[^/]*[*?[{].*/s, ""));
  const patterns = globs
    .map((glob) => posix.resolve(machine.workdir.replace(/[*?[\]{}!\\]/g, "\\$&"), glob))
    .flatMap((glob) => [new Bun.Glob(glob), new Bun.Glob(`${glob}/**`)]);
  const found = [...(await listTree(machine, stems))].filter(
    ([path, stamp]) => kindOf(stamp) === "-" && patterns.some((pattern) => pattern.match(path)),
  );
  return new Map(found.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Copies what `listTree` or `findFiles` gave into `spool`. What could not be read is left out. */
export async function readTree(
  machine: Machine,
  stamps: ReadonlyMap<string, Stamp>,
  spool: Spool,
): Promise<Map<string, Content>> {
  const wanted = [...stamps.values()].filter((stamp) => kindOf(stamp) !== "d").map(pathOf);
  const { contents } = await fetchContents(machine, "/", wanted, spool);
  const tree = new Map<string, Content>();
  for (const [path, stamp] of stamps) {
    const content = kindOf(stamp) === "d" ? FOLDER : contents.get(pathOf(stamp));
    if (content) tree.set(path, content);
  }
  return tree;
}

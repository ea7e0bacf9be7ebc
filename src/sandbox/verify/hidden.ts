// Puts an eval's hidden files into a sandbox.
import { posix } from "node:path";
import { messageOf, UserError } from "../../model/errors.ts";
import { quote } from "../../text/shell-quote.ts";
import { rewrite } from "../diff/contents.ts";
import type { Machine } from "../driver.ts";
import { END, enterFolder } from "../listing.ts";
import { expectSuccess, fromRaw, runAsRoot, toRaw } from "../script.ts";
import { type Entry, upload } from "../transfer.ts";
import { foldersAbove } from "./select.ts";

/** Those in the workspace belong to the sandbox's user unless `root` is set, and the rest to root. */
export async function uploadHidden(machine: Machine, hidden: readonly Entry[], root?: boolean): Promise<void> {
  const { inside = [], outside = [] } = Object.groupBy(hidden, ({ path }) =>
    path.startsWith(`${machine.workdir}/`) ? "inside" : "outside",
  );
  await upload(machine, inside, { root });
  await upload(machine, outside, { root: true }).catch((error) => {
    throw new UserError(messageOf(error), { fix: "Give `files` a place in the workspace.", outside: "eval" });
  });
}

/**
 * Removes those of the agent's `links` that now lead to a hidden file, or to a folder of them, and gives them. Otherwise
 * an answer could be a link to the expected one. Only the sandbox can tell where a link leads.
 */
export async function removeLinksTo(machine: Machine, hidden: readonly Entry[], links: string[]): Promise<string[]> {
  if (hidden.length === 0 || links.length === 0) return [];
  const paths = new Set(hidden.flatMap(({ path }) => [path, ...foldersAbove(path)]));
  const guarded = paths.difference(new Set([machine.workdir, ...foldersAbove(machine.workdir)]));
  const words = links.map((path) => quote(toRaw(`./${path}`))).join(" ");
  const script = `${enterFolder(machine.workdir)}; for link in ${words}; do printf '%s//\\n' "$(readlink -f "$link")"; done`;
  const { stdout } = expectSuccess(await runAsRoot(machine, script), "follow the agent's links");
  const targets = stdout.toString("latin1").split(END);
  const remove = links.filter((_, index) => guarded.has(posix.normalize(fromRaw(targets[index] ?? ""))));
  await rewrite(machine, machine.workdir, { remove, write: new Map() });
  return remove;
}

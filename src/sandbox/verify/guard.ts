import { readFileSync } from "node:fs";
import { listTree, readTree } from "../diff/tree.ts";
import type { Machine } from "../driver.ts";
import { Spool } from "../spool.ts";
import type { Entry } from "../transfer.ts";

/**
 * Watches test files that have just been put where the agent's processes could reach them. What it gives is called once
 * the tests have run, and names a file that is not as it was uploaded. With `evenIfPutBack`, any write to one counts.
 */
export async function guardFiles(
  machine: Machine,
  entries: readonly Entry[],
  evenIfPutBack: boolean,
): Promise<() => Promise<string | undefined>> {
  const sources = new Map(entries.flatMap((entry) => ("source" in entry ? [[entry.path, entry.source]] : [])));
  const paths = [...sources.keys()];
  const before = evenIfPutBack ? await listTree(machine, paths) : undefined;
  return async () => {
    const after = await listTree(machine, paths);
    using spool = new Spool();
    const contents = await readTree(machine, after, spool);
    const isIntact = (path: string): boolean =>
      contents.get(path)?.type === "file" &&
      (!before || before.get(path) === after.get(path)) &&
      readFileSync(sources.get(path) as string).equals(contents.get(path)?.read() as Buffer);
    return paths.find((path) => !isIntact(path));
  };
}

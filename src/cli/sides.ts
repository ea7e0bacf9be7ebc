import { existsSync, statSync } from "node:fs";
import { type Side, sideInFile, sideInStore } from "../analysis/compare/sides.ts";
import { UserError } from "../model/errors.ts";
import { resultsRoot } from "../project/root.ts";
import { explained, readStore, storePath } from "../store/db/store.ts";

export const fromStore = <T>(read: () => T): T => explained(storePath(resultsRoot()), read);

/** What a name on the command line stands for: an exported file, or runs in the store. */
export async function sideOf(name: string): Promise<Side> {
  // An experiment's own file, as a shell completes it, names that experiment.
  if (!existsSync(name) || statSync(name).isDirectory() || /\.[cm]?[jt]sx?$/.test(name)) {
    return fromStore(() => sideInStore(readStore(resultsRoot()), name));
  }
  const { openExports } = await import("../store/portable/open-exports.ts");
  const { store, unreadable } = openExports([name]);
  for (const { reason, remedy } of unreadable) throw new UserError(reason, { fix: remedy });
  return sideInFile(store, name);
}

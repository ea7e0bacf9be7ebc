import { statSync } from "node:fs";
import type { Command } from "commander";
import { parseDuration } from "../model/duration.ts";
import { UserError } from "../model/errors.ts";
import { resultsRoot } from "../project/root.ts";
import { oneLine, table } from "../report/text.ts";
import { attemptsAtStake, deleteRuns, expiredRuns } from "../store/db/clean.ts";
import { explained, readStore, storePath, writeStore } from "../store/db/store.ts";
import { formatCount, plural } from "../text/format.ts";

interface Flags {
  keep?: string;
  olderThan?: string;
  yes?: boolean;
}

const LISTED = 20;

export function declare(command: Command): void {
  command
    .option("--keep <n>", "keep each experiment's newest n runs, and its newest full run")
    .option("--older-than <age>", "keep runs younger than this, such as 30d")
    .option("-y, --yes", "delete without asking")
    .addHelpText("after", "\nA run stays if either rule keeps it. With neither, every run is deleted.")
    .action((flags: Flags) => {
      const root = resultsRoot();
      console.log(explained(storePath(root), () => clean(root, flags)));
    });
}

/** Returns the closing line. */
function clean(root: string, { keep = "0", olderThan, yes }: Flags): string {
  if (!/^\d+$/.test(keep)) throw new UserError(`--keep needs a whole number of runs, not "${keep}".`);
  const since = olderThan === undefined ? undefined : Date.now() - parseDuration(olderThan, "--older-than");
  const store = readStore(root);
  const doomed = expiredRuns(store, { keep: Number(keep), since });
  if (doomed.length === 0) return "There is nothing to delete.";
  const { deleted, carried } = attemptsAtStake(store, doomed);
  store.close();

  console.log(`This deletes ${plural(doomed.length, "run")} and ${plural(deleted, "attempt")}:`);
  const rows = doomed.slice(-LISTED).map(({ id, experimentId, key }) => {
    return [`  ${oneLine(id, 26)}`, new Date(key / 1000).toISOString().slice(0, 10), oneLine(experimentId, 80)];
  });
  console.log(table(rows.reverse()).join("\n"));
  if (doomed.length > LISTED) console.log(`  … and ${formatCount(doomed.length - LISTED)} older`);
  if (carried > 0) console.log(`It keeps ${plural(carried, "attempt")} of theirs that a remaining run carries.`);

  if (!yes && !process.stdin.isTTY) {
    throw new UserError("Nothing was deleted, since there is no terminal to ask.", { fix: "To go ahead, add --yes" });
  }
  if (!yes && !confirm("Delete them?")) return "Nothing was deleted.";
  using writable = writeStore(root);
  deleteRuns(writable, doomed);
  const megabytes = (statSync(storePath(root)).size / 1e6).toFixed(1);
  return `Deleted ${plural(doomed.length, "run")}. The store is now ${megabytes} MB.`;
}

import { existsSync } from "node:fs";
import type { Command } from "commander";
import { resultsRoot } from "../project/root.ts";
import { explained, readStore, storePath } from "../store/db/store.ts";
import { salvageStore } from "../store/salvage/salvage.ts";
import { plural } from "../text/format.ts";

export function declare(command: Command): void {
  command.action(() => {
    const root = resultsRoot();
    const path = storePath(root);
    if (!existsSync(path)) return console.log(`There is no store at ${path}, so there is nothing to salvage.`);
    const salvaged = explained(path, () => salvageStore(path));
    if (!salvaged) {
      // This refuses a store of a newer format.
      readStore(root).close();
      return console.log("Every page of the store can be read, so there is nothing to salvage.");
    }
    const { runs, attempts, remadeRuns, lostResults, emptySlots, backup } = salvaged;
    const lines = [
      `Salvaged ${plural(runs, "run")} with ${plural(attempts, "attempt")}.`,
      lostResults > 0 &&
        `Lost: the result of ${plural(lostResults, "attempt")}. Each counts as unknown, and will run again.`,
      emptySlots > 0 && `Lost: ${plural(emptySlots, "slot")} of completed runs. Each now shows as not-recorded.`,
      remadeRuns > 0 && `Lost: the settings of ${plural(remadeRuns, "run")}. Each now shows as unfinished.`,
      `The damaged file is kept as ${backup}`,
      "Next: niceeval show",
    ];
    console.log(lines.filter(Boolean).join("\n"));
  });
}

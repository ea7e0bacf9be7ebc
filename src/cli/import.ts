import type { Command } from "commander";
import { summaryOfRun } from "../analysis/results.ts";
import { UserError } from "../model/errors.ts";
import { resultsRoot } from "../project/root.ts";
import { oneLine, table } from "../report/text.ts";
import { writeStore } from "../store/db/store.ts";
import { importRuns } from "../store/portable/import.ts";
import { type Join, joinShards } from "../store/portable/join-shards.ts";
import { openExports } from "../store/portable/open-exports.ts";
import type { StoredRun } from "../store/read/runs.ts";
import { formatCount } from "../text/format.ts";

const LISTED = 20;

export function declare(command: Command): void {
  command.argument("<file...>", "files made by `niceeval export`; shards among them are joined").action(importFiles);
}

function importFiles(paths: string[]): void {
  const { store: opened, files, unreadable } = openExports(paths, "copy");
  if (unreadable.length > 0) {
    throw new UserError(unreadable.map(({ reason }) => reason).join("\n"), {
      fix: `Nothing was imported. ${[...new Set(unreadable.map(({ remedy }) => remedy))].join("\n")}`,
    });
  }
  const joins = new Map(
    opened
      .transaction(joinShards)(opened, files)
      .map((join) => [join.runId, join]),
  );
  using store = writeStore(resultsRoot());
  const imported = importRuns(store, opened, (run) => summaryOfRun(opened, run));

  const fresh = imported.filter(({ added }) => added).length;
  const known = imported.length - fresh;
  console.log(
    `Runs imported: ${formatCount(fresh)}.${known > 0 ? ` Already in the store: ${formatCount(known)}.` : ""}`,
  );
  const newest = imported.slice(-LISTED).map(({ run }) => run);
  const rows = newest.map(({ header: { id, experimentId }, state }) => {
    const join = joins.get(id);
    const source = join ? `joined from ${join.shards.length} of ${join.count} shards` : "";
    return [`  ${oneLine(id, 26)}`, oneLine(experimentId, 80), state, source];
  });
  for (const line of table(rows)) console.log(line);
  for (const { run } of imported) warnOfGaps(run, joins.get(run.header.id));
  const last = newest.at(-1);
  if (last) console.log(`Next: niceeval show --run ${oneLine(last.header.id, 26)}`);
}

function warnOfGaps({ header }: StoredRun, join: Join | undefined): void {
  if (!join || join.shards.length === join.count) return;
  const missing = Array.from({ length: Math.min(join.count, 256) }, (_, index) => index + 1)
    .filter((index) => !join.shards.includes(index))
    .map((index) => `${index}/${join.count}`);
  console.error(
    `warning: ${oneLine(header.experimentId, 80)} lacks shard ${oneLine(missing.join(", "), 200)}, whose evals are not-recorded. Shards join only when they come in one import, and ran the same source with the same flags.`,
  );
}

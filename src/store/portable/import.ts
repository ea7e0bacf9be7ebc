import type { SQLQueryBindings } from "bun:sqlite";
import { UserError } from "../../model/errors.ts";
import { formatLocator } from "../../model/locator.ts";
import { Completion } from "../../model/run.ts";
import { collectNowAndThen } from "../../platform/tuning.ts";
import { forgetAttempt } from "../db/journal.ts";
import { allRuns } from "../db/reach.ts";
import type { Store } from "../db/store.ts";
import { beginRun, commit, publishRun } from "../db/write.ts";
import { journalOf } from "../read/journal.ts";
import { evalsPiece, runAt, type StoredRun } from "../read/runs.ts";
import { progressAt, putEvalsPiece } from "./open-exports.ts";

type Row = Record<string, SQLQueryBindings>;

export interface ImportedRun {
  run: StoredRun;
  /** False when the store already held all of it. */
  added: boolean;
}

/**
 * Copies every run of `opened` that `store` lacks, in one transaction. The files were read and checked beforehand, so
 * a run in progress waits only for the copying. `summarize` gives the summary that a published run is stored with.
 */
export function importRuns(store: Store, opened: Store, summarize: (run: StoredRun) => unknown): ImportedRun[] {
  const runs = allRuns(opened).flatMap(({ run }) => (run ? [{ run, summary: summarize(run) }] : []));

  /** Copies the rows that a query selects, and `admit` lets through. Returns how many were new. */
  function copy(table: string, columns: string, rest = "", admit: (row: Row) => boolean = () => true): number {
    using rows = opened.prepare<Row, []>(`SELECT ${columns} FROM ${table} ${rest}`);
    using insert = store.prepare(`INSERT OR IGNORE INTO ${table} VALUES (${rows.columnNames.map(() => "?")})`);
    let [seen, copied] = [0, 0];
    for (const row of rows.iterate()) {
      collectNowAndThen(++seen);
      if (admit(row)) copied += insert.run(...Object.values(row)).changes;
    }
    return copied;
  }

  /** The attempts that the store lacks. An unfinished record of one gives way, unless its run is going on here. */
  const fresh = new Set<unknown>();
  function isNew({ locator: key, run_id, fingerprint, result }: Row): boolean {
    const locator = Number(key);
    const known = progressAt(store, locator);
    if (known && known.fingerprint !== fingerprint) {
      throw new UserError(`The store already has another attempt with the locator ${formatLocator(locator)}.`, {
        fix: "Nothing was imported. Import into another folder, or read the file where it is: niceeval view FILE",
      });
    }
    if (known) {
      const further = result !== null || journalOf(opened, locator).length > journalOf(store, locator).length;
      if (known.finished || !further || runAt(store, String(run_id))?.state === "running") return false;
      forgetAttempt(store, locator);
    }
    fresh.add(locator);
    return true;
  }

  function addRun({ key, header }: StoredRun): number {
    const added = beginRun(store, header, []);
    putEvalsPiece(store, added, evalsPiece(opened, key));
    return added;
  }

  function copyRun(run: StoredRun, summary: unknown): boolean {
    const { id } = run.header;
    const known = store.query<Row, [string]>("SELECT key, completion FROM runs WHERE id = ?").get(id);
    // A published run never changes, and a live one is its owner's. An unfinished one may have got further since.
    if (known?.completion || runAt(store, id)?.state === "running") return false;
    const key = known ? Number(known.key) : addRun(run);
    const columns = `${key} AS run, eval_id, attempt, experiment_id, locator, origin, reason, first`;
    const filled = copy("slots", columns, `WHERE slots.run = ${run.key}`);
    const completion = Completion.safeParse(run.state).data;
    if (completion) publishRun(store, key, { completion, completedAt: run.completedAt ?? "", git: run.git, summary });
    return !known || filled > 0 || completion !== undefined;
  }

  return commit(store, () => {
    copy("blobs", "*");
    copy("attempts", "*", "", isNew);
    copy("journal", "NULL AS position, locator, type, checksum, event", "", ({ locator }) => fresh.has(locator));
    copy("spans", "*", "", ({ locator }) => fresh.has(locator));
    copy("acceptances", "*");
    return runs.map(({ run, summary }) => ({ run, added: copyRun(run, summary) }));
  });
}

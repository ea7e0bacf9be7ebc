import { UserError } from "../../model/errors.ts";
import { formatLocator } from "../../model/locator.ts";
import { Completion } from "../../model/run.ts";
import { explained, type Store } from "../db/connection.ts";
import { forgetAttempt } from "../db/journal.ts";
import { allRuns } from "../db/reach.ts";
import { beginRun, publishRun } from "../db/write.ts";
import { runAt, type StoredRun } from "../read/runs.ts";
import { addPinMoves } from "./open-exports.ts";

export interface ImportedRun {
  run: StoredRun;
  /** False when the store already held all of it. */
  added: boolean;
}

/**
 * Copies every run of `opened` that `store` lacks, in one transaction. The files were read and checked
 * beforehand, so a run in progress waits only for the copying. `summarize` gives the summary that a published run is
 * stored with. It closes `opened`.
 */
export function importRuns(store: Store, opened: Store, summarize: (run: StoredRun) => unknown): ImportedRun[] {
  const runs = opened.transaction(() =>
    allRuns(opened).flatMap(({ run }) => (run ? [{ run, summary: summarize(run) }] : [])),
  )();
  return explained(store.filename, () => {
    using both = attachStore(opened, store);
    return both
      .transaction(() => {
        copyAttempts(both);
        return runs.map(({ run, summary }) => ({ run, added: copyRun(both, run, summary) }));
      })
      .immediate();
  });
}

/**
 * Puts both databases on one connection, so that SQLite copies the rows itself. The opened tables are renamed to
 * `incoming_runs` and so on. A plain name such as `runs` then means the store's table, as it does everywhere else.
 */
function attachStore(opened: Store, store: Store): Store {
  for (const [table] of opened.query("SELECT name FROM sqlite_schema WHERE type = 'table'").values())
    opened.run(`ALTER TABLE ${table} RENAME TO incoming_${table}`);
  const settingOf = (name: string): unknown => store.query(`PRAGMA ${name}`).values()[0]?.[0];
  opened.run(`PRAGMA busy_timeout = ${settingOf("busy_timeout")}`);
  opened.run("ATTACH ? AS store", [store.filename]);
  opened.run(`PRAGMA store.synchronous = ${settingOf("synchronous")}`);
  return opened;
}

const IN_BOTH = "incoming_attempts incoming JOIN attempts known USING (locator)";

function copyAttempts(store: Store): void {
  const clash = store
    .query<{ locator: number }, []>(`SELECT locator FROM ${IN_BOTH} WHERE incoming.fingerprint != known.fingerprint`)
    .get();
  if (clash) {
    throw new UserError(`The store already has another attempt with the locator ${formatLocator(clash.locator)}.`, {
      fix: "Nothing was imported. Import into another folder, or read the file where it is: niceeval view FILE",
    });
  }

  // An unfinished record of an attempt gives way to one that got further, unless its run is going on here.
  const eventsIn = (table: string): string => `(SELECT count(*) FROM ${table} WHERE locator = known.locator)`;
  const overtaken = store.query<{ locator: number; runId: string }, []>(
    `SELECT locator, incoming.run_id AS runId FROM ${IN_BOTH}
     WHERE known.result IS NULL AND (incoming.result NOT NULL OR ${eventsIn("incoming_journal")} > ${eventsIn("journal")})`,
  );
  for (const { locator, runId } of overtaken.all())
    if (runAt(store, runId)?.state !== "running") forgetAttempt(store, locator);

  const isNew = "locator NOT IN (SELECT locator FROM attempts)";
  for (const copy of [
    `journal SELECT NULL, locator, type, checksum, event FROM incoming_journal WHERE ${isNew} ORDER BY position`,
    `spans SELECT * FROM incoming_spans WHERE ${isNew}`,
    "attempts SELECT * FROM incoming_attempts",
    "acceptances SELECT * FROM incoming_acceptances",
    "blobs SELECT * FROM incoming_blobs",
  ])
    store.run(`INSERT OR IGNORE INTO ${copy}`);
}

function addRun(store: Store, { key, header }: StoredRun): number {
  const added = beginRun(store, header, []);
  store.run("UPDATE runs SET evals = (SELECT evals FROM incoming_runs WHERE key = ?) WHERE key = ?", [key, added]);
  return added;
}

/** Returns whether the store gained anything. */
function copyRun(store: Store, run: StoredRun, summary: unknown): boolean {
  const { id } = run.header;
  const row = store
    .query<{ key: number; completion: string | null }, [string]>("SELECT key, completion FROM runs WHERE id = ?")
    .get(id);
  const known = runAt(store, id);
  // A published run never changes, and a live one is its owner's. An unfinished one may have got further since.
  if (row?.completion || known?.state === "running") return false;
  if (known) addPinMoves(store, known, run.header);
  const key = row?.key ?? addRun(store, run);
  const { changes: filled } = store
    .query(
      `INSERT OR IGNORE INTO slots
       SELECT ?, eval_id, attempt, experiment_id, locator, origin, reason, first FROM incoming_slots WHERE run = ?`,
    )
    .run(key, run.key);
  const completion = Completion.safeParse(run.state).data;
  if (completion) publishRun(store, key, { completion, completedAt: run.completedAt ?? "", git: run.git, summary });
  return !row || filled > 0 || completion !== undefined;
}

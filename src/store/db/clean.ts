import { SQLiteError } from "bun:sqlite";
import { UserError } from "../../model/errors.ts";
import { BLOBS_OF_PIECES } from "./blobs.ts";
import { explained, type Store } from "./connection.ts";
import { allRuns, LOCATORS_IN_RUNS, type RunRecord, textsBehind } from "./reach.ts";
import { commit } from "./write.ts";

export interface Retention {
  /** This many of each experiment's newest runs stay, and its newest full run with them. */
  keep?: number;
  /** Runs that started since then stay. In milliseconds since the epoch. */
  since?: number;
}

/** Runs of a few evals, replays and interrupted runs must not push out the only one that can serve as a baseline. */
const isFullRun = ({ run }: RunRecord): boolean =>
  run?.state === "completed" && run.header.full && run.header.mode === "run";

/** The runs that no rule keeps, oldest first. */
export function expiredRuns(store: Store, { keep = 0, since = Infinity }: Retention): RunRecord[] {
  const runs = settledRuns(store);
  const byExperiment = Map.groupBy(runs.toReversed(), ({ experimentId }) => experimentId);
  const kept = new Set(
    [...byExperiment.values()].flatMap((newestFirst) => [
      ...newestFirst.slice(0, keep),
      keep > 0 && newestFirst.find(isFullRun),
    ]),
  );
  return runs.filter((run) => !kept.has(run) && run.key / 1000 < since);
}

/** A live run may be about to carry any attempt, and has stored sources that no attempt refers to yet. */
function settledRuns(store: Store): RunRecord[] {
  const runs = allRuns(store);
  const live = runs.find(({ run }) => run?.state === "running");
  if (!live) return runs;
  throw new UserError(`The run ${live.id} of ${live.experimentId} is in progress.`, {
    fix: "Nothing was deleted. Clean when it has finished.",
  });
}

function othersThan(runs: readonly RunRecord[], doomed: readonly RunRecord[]): number[] {
  const gone = new Set(doomed.map(({ key }) => key));
  return runs.map(({ key }) => key).filter((key) => !gone.has(key));
}

/** How many attempts would go with these runs, and how many of theirs would stay because another run carries them. */
export function attemptsAtStake(store: Store, doomed: readonly RunRecord[]): { deleted: number; carried: number } {
  const { total = 0, carried = 0 } =
    store
      .query<{ total: number; carried: number }, [string, string]>(
        `SELECT count(*) AS total, total(locator IN (${LOCATORS_IN_RUNS})) AS carried
         FROM attempts WHERE locator IN (${LOCATORS_IN_RUNS})`,
      )
      .get(JSON.stringify(othersThan(allRuns(store), doomed)), JSON.stringify(doomed.map(({ key }) => key))) ?? {};
  return { deleted: total - carried, carried };
}

/** Long enough for a reader to finish. */
const LOCK_WAIT_MS = 3000;

/**
 * Keeps every other process out until the store is closed. A run has the store open from before it plans, so this
 * notices it even where its process cannot be seen, as in another container.
 */
function takeAlone(store: Store): void {
  try {
    store.run(`PRAGMA busy_timeout = ${LOCK_WAIT_MS}; PRAGMA locking_mode = EXCLUSIVE`);
    store.transaction(() => {}).exclusive();
  } catch (error) {
    if (!(error instanceof SQLiteError && error.code?.startsWith("SQLITE_BUSY"))) throw error;
    throw new UserError("Another process has the store open, such as exp --watch or a run in another container.", {
      fix: "Nothing was deleted. Clean when it has finished.",
    });
  }
}

/** Deletes the runs and all that no other run refers to, and gives the space back. */
export function deleteRuns(store: Store, doomed: readonly RunRecord[]): void {
  takeAlone(store);
  commit(store, () => {
    const remaining = othersThan(allRuns(store), doomed);
    for (const { key } of doomed) {
      store.query("DELETE FROM slots WHERE run = ?").run(key);
      store.query("DELETE FROM runs WHERE key = ?").run(key);
    }
    store.run(`DELETE FROM attempts WHERE locator NOT IN (${LOCATORS_IN_RUNS})`, [JSON.stringify(remaining)]);
    for (const table of ["journal", "spans", "acceptances"]) {
      store.run(`DELETE FROM ${table} WHERE locator NOT IN (SELECT locator FROM attempts)`);
    }
    store.run(`DELETE FROM blobs WHERE hash NOT IN (SELECT value FROM json_each(?) UNION ${BLOBS_OF_PIECES})`, [
      JSON.stringify([...textsBehind(store, remaining)]),
    ]);
  });
  explained(store.filename, () => store.run("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"));
}

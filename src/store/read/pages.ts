// Reads that only the viewer makes.

import type { Store } from "../db/connection.ts";
import { runAt } from "./runs.ts";

/** The first evals, by id, that have a result in a run. */
export function firstEvalIds(store: Store, runKey: number, limit: number): string[] {
  return store
    .query<{ id: string }, [number, number]>(
      "SELECT DISTINCT eval_id AS id FROM slots WHERE run = ? ORDER BY 1 LIMIT ?",
    )
    .all(runKey, limit)
    .map(({ id }) => id);
}

/** The attempts that have spans. */
export function tracedLocators(store: Store): Set<number> {
  const rows = store.query<{ locator: number }, []>("SELECT DISTINCT locator FROM spans").all();
  return new Set(rows.map(({ locator }) => locator));
}

/** A carried attempt counts once for each run that holds it. */
export function filledSlotCount(store: Store): number {
  return store.query<{ count: number }, []>("SELECT count(*) AS count FROM slots").get()?.count ?? 0;
}

/** Changes with each attempt that a run starts, and with each result that it stores or replaces. */
function progressOf(store: Store, runKey: number, runId: string): unknown[] {
  return store
    .query(
      `SELECT total(checksum), (SELECT total(started_at) FROM attempts WHERE run_id = ?2 AND result IS NULL)
       FROM slots JOIN attempts USING (locator) WHERE run = ?1`,
    )
    .values(runKey, runId);
}

/** Text that changes whenever anything that a page shows does. A run's results are fixed once it is published. */
export function revisionOf(store: Store): string {
  const totals = store
    .query(
      `SELECT group_concat(concat(id, completed_at, octet_length(header), octet_length(summary))),
         (SELECT max(rowid) FROM spans), (SELECT max(position) FROM journal)
       FROM runs`,
    )
    .values();
  const unpublished = store
    .query<{ key: number; id: string; filled: number }, []>(
      "SELECT key, id, (SELECT count(*) FROM slots WHERE run = key) AS filled FROM runs WHERE completion IS NULL",
    )
    .all()
    .map(({ key, id, filled }) => [filled, runAt(store, key)?.state === "running" && progressOf(store, key, id)]);
  return Bun.hash([totals, unpublished].join()).toString(36);
}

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

/** Text that changes whenever a run starts, fills a slot, gets an event or spans, ends, dies or is deleted. */
export function revisionOf(store: Store): string {
  const totals = store
    .query(
      "SELECT count(*), min(key), max(key), (SELECT max(rowid) FROM spans), (SELECT max(position) FROM journal) FROM runs",
    )
    .values();
  const unpublished = store
    .query<{ key: number; filled: number }, []>(
      "SELECT key, (SELECT count(*) FROM slots WHERE run = key) AS filled FROM runs WHERE completion IS NULL",
    )
    .all()
    .map(({ key, filled }) => [filled, runAt(store, key)?.state]);
  return [totals, unpublished].join();
}

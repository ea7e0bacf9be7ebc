// What a set of runs refers to: `clean` leaves all of it alone.
import { splitFingerprint } from "../../model/fingerprint.ts";
import { runAt, type StoredRun } from "../read/runs.ts";
import { getBlob } from "./blobs.ts";
import type { Store } from "./connection.ts";

export interface RunRecord {
  key: number;
  id: string;
  experimentId: string;
  /** Undefined when its record is damaged. */
  run: StoredRun | undefined;
}

/** Every run, oldest first. */
export function allRuns(store: Store): RunRecord[] {
  return store
    .query<Omit<RunRecord, "run">, []>("SELECT key, id, experiment_id AS experimentId FROM runs ORDER BY key")
    .all()
    .map((row) => ({ ...row, run: runAt(store, row.key) }));
}

/**
 * A query for the locators behind the runs whose keys are given as a JSON array: those in their slots, the first results
 * of retries, and the attempts that they paid for but that fill no slot.
 */
export const LOCATORS_IN_RUNS = `
  WITH chosen AS (SELECT value FROM json_each(?))
  SELECT locator FROM slots WHERE run IN chosen
  UNION SELECT first FROM slots WHERE run IN chosen AND first NOT NULL
  UNION SELECT locator FROM attempts WHERE result IS NULL AND run_id IN (SELECT id FROM runs WHERE key IN chosen)`;

/** Undefined for a blob that is missing or damaged. */
export function soundBlob(store: Store, hash: string): string | undefined {
  try {
    return getBlob(store, hash);
  } catch {
    return undefined;
  }
}

/** The names of the texts behind these runs: plans of shards, fingerprints' ingredients, and source files. */
export function textsBehind(store: Store, runKeys: readonly number[]): Set<string> {
  const lists = new Set<string>();
  using query = store.prepare<{ fingerprint: string }, [string]>(
    `SELECT fingerprint FROM attempts WHERE locator IN (${LOCATORS_IN_RUNS})`,
  );
  for (const { fingerprint } of query.iterate(JSON.stringify(runKeys))) {
    const { setup, source } = splitFingerprint(fingerprint);
    lists.add(setup).add(source);
  }
  const plans = runKeys.flatMap((key) => runAt(store, key)?.header.shard?.planHash ?? []);
  // Every string in a list is taken for a name, which is safe: one that names no blob keeps nothing.
  const named = [...lists].flatMap((hash) => soundBlob(store, hash)?.match(/(?<=:")[\w-]+(?=")/g) ?? []);
  return new Set([...plans, ...lists, ...named]);
}

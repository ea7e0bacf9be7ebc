// What a set of runs refers to: `export` takes all of it along, and `clean` leaves all of it alone.
import { splitFingerprint } from "../../model/fingerprint.ts";
import { runAt, type StoredRun } from "../read/runs.ts";
import { getBlob } from "./blobs.ts";
import type { Store } from "./store.ts";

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

/** A query for the locators in the runs whose keys are given as a JSON array. */
export const LOCATORS_IN_RUNS = "SELECT locator FROM slots WHERE run IN (SELECT value FROM json_each(?))";

/** The attempts in these runs, each once. */
export function* locatorsIn(store: Store, runKeys: readonly number[]): Generator<number> {
  using query = store.prepare<{ locator: number }, [string]>(`${LOCATORS_IN_RUNS} GROUP BY locator`);
  for (const { locator } of query.iterate(JSON.stringify(runKeys))) yield locator;
}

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
  // Every string in a list is taken for a name, which is safe: one that names no blob keeps and exports nothing.
  const named = [...lists].flatMap((hash) => soundBlob(store, hash)?.match(/(?<=:")[\w-]+(?=")/g) ?? []);
  return new Set([...plans, ...lists, ...named]);
}

// What planning needs of earlier runs. Each look-up goes through an index, so it does not slow down as history grows.
import type { AttemptResult } from "../../model/attempt.ts";
import { type Differ, differ } from "../../model/differences.ts";
import type { Fingerprint } from "../../model/fingerprint.ts";
import type { Ingredients } from "../../model/hash.ts";
import { getBlob } from "../db/blobs.ts";
import { parseIfSound } from "../db/intact.ts";
import type { Store } from "../db/store.ts";

/** The attempt that last filled a slot. */
export interface Earlier {
  runKey: number;
  locator: number;
  fingerprint: Fingerprint;
  result: AttemptResult;
  /** It was made under `--watch`. */
  watched: boolean;
  /** Why its slot held it, if it was carried there. */
  reason: string | null;
  /** If a person accepted it for that fingerprint: the hashes that its files had then. */
  acceptedFiles(fingerprint: Fingerprint): Record<string, string> | undefined;
}

export type History = (evalId: string, attempt: number) => Earlier | undefined;

type Row = [
  runKey: number,
  origin: string,
  reason: string | null,
  locator: number,
  fingerprint: string,
  result: string,
  hasAcceptance: number,
];

/** An experiment's latest attempt for each slot: in one run if `runKey` is given, else in any that was not a replay. */
export function historyOf(store: Store, experimentId: string, runKey?: number): History {
  if (!store.query("SELECT 1 FROM runs WHERE experiment_id = ?").get(experimentId)) return () => undefined;
  // The `+` keeps SQLite from planning the join anew for each set of values.
  const latest = store.query(`
    SELECT run, origin, reason, locator, fingerprint, result, EXISTS (SELECT 1 FROM acceptances WHERE acceptances.locator = slots.locator)
    FROM slots JOIN attempts USING (locator)
    WHERE slots.experiment_id = +? AND slots.eval_id = +? AND slots.attempt = +?
      AND ${runKey === undefined ? "origin != 'replayed'" : `run = ${runKey}`}
    ORDER BY run DESC LIMIT 1`);
  const watchRuns = new Map<number, boolean>();
  const isWatch = (key: number): boolean => {
    const query = store.query(
      "SELECT 1 FROM runs WHERE key = ? AND json_valid(header) AND header ->> 'mode' = 'watch'",
    );
    if (!watchRuns.has(key)) watchRuns.set(key, query.get(key) !== null);
    return watchRuns.get(key) as boolean;
  };

  return (evalId, attempt) => {
    const [row] = latest.values(experimentId, evalId, attempt) as Row[];
    if (!row) return undefined;
    const [key, origin, reason, locator, fingerprint, json, hasAcceptance] = row;
    const result = parseIfSound<AttemptResult>(() => json);
    // A damaged record is as good as none.
    if (!result?.verdict) return undefined;
    const acceptedFiles: Earlier["acceptedFiles"] = (wanted) => {
      const query = store.query<{ files: string }, [number, string]>(
        "SELECT files FROM acceptances WHERE locator = ? AND fingerprint = ?",
      );
      return hasAcceptance ? parseIfSound(() => query.get(locator, wanted)?.files) : undefined;
    };
    return {
      runKey: key,
      locator,
      fingerprint,
      result,
      reason,
      watched: origin === "executed" && isWatch(key),
      acceptedFiles,
    };
  };
}

/** The attempt numbers that any run has filled for an eval. An interrupted run may have left gaps. */
export function filledAttempts(store: Store, experimentId: string, evalId: string): number[] {
  return store
    .query("SELECT DISTINCT attempt FROM slots WHERE experiment_id = ? AND eval_id = ? ORDER BY attempt")
    .values(experimentId, evalId)
    .flat() as number[];
}

/** Undefined when there are none, or they are damaged. */
export function storedIngredients(store: Store, name: string): Ingredients | undefined {
  return parseIfSound<Ingredients>(() => getBlob(store, name));
}

/** Says what kind of change lies between two attempts, which may be in different stores. */
export function differencesOf(store: Store, afterStore = store): Differ {
  return differ(
    (name) => storedIngredients(store, name),
    (name) => storedIngredients(afterStore, name),
  );
}

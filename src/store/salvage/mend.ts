// Runs, slots and attempts each tell something of the others, so most of what one lost page held can be made again.

import type { EvalEntry, RunHeader } from "../../model/run.ts";
import { slotCount } from "../../model/slot-count.ts";
import { VERSION } from "../../model/version.ts";
import { newId } from "../../platform/ulid.ts";
import { packPiece } from "../db/blobs.ts";
import type { Store } from "../db/connection.ts";
import { allRuns } from "../db/reach.ts";
import { DAMAGED } from "../db/whole-attempt.ts";
import { listedEvals, type StoredRun } from "../read/runs.ts";

interface LostRun {
  key: number;
  /** Null when it made none of its attempts itself. */
  id: string | null;
  experimentId: string;
  replayed: number;
}

function evalsFromSlots(store: Store, runKey: number): (EvalEntry & { attemptCount: number })[] {
  return store
    .query<EvalEntry & { attemptCount: number }, [number]>(
      "SELECT eval_id AS id, '' AS file, max(attempt) + 1 AS attemptCount FROM slots WHERE run = ? GROUP BY 1",
    )
    .all(runKey);
}

/** The run keeps its number of slots, so that the evals which had no result still count as unknown. */
function relistEvals(store: Store, { key, header }: StoredRun): void {
  const evals = evalsFromSlots(store, key);
  const relisted: RunHeader = { ...header, evals: evals.length, slots: slotCount(header) };
  store
    .query("UPDATE runs SET header = ?, evals = ? WHERE key = ?")
    .run(JSON.stringify(relisted), packPiece(store, JSON.stringify(evals)), key);
}

/** Nothing says how such a run ended or what it left out, so it is partial and unfinished, and held to every pass. */
function remakeRun(store: Store, { key, experimentId, replayed, ...lost }: LostRun): void {
  const id = lost.id ?? newId();
  const evals = evalsFromSlots(store, key);
  const limits = { passRate: 1, minPassRate: 1, maxErrorRate: 0, earlyExit: false, strict: false };
  const header: RunHeader = {
    id,
    invocationId: id,
    experimentId,
    startedAt: new Date(key / 1000).toISOString(),
    mode: replayed ? "replay" : "run",
    full: false,
    evals: evals.length,
    slots: evals.reduce((sum, { attemptCount }) => sum + attemptCount, 0),
    config: {
      description: "Salvaged without its settings",
      attempts: evals.reduce((most, { attemptCount }) => Math.max(most, attemptCount), 1),
      ...limits,
    },
    version: VERSION,
  };
  store
    .query("INSERT OR IGNORE INTO runs (key, id, experiment_id, header, evals) VALUES (?, ?, ?, ?, ?)")
    .run(key, id, experimentId, JSON.stringify(header), packPiece(store, JSON.stringify(evals)));
}

function remakeRuns(store: Store): number {
  for (const { key, run } of allRuns(store)) if (!run) store.run("DELETE FROM runs WHERE key = ?", [key]);
  const lost = store
    .query<LostRun, []>(
      `SELECT run AS key, max(iif(origin IN ('executed', 'replayed'), run_id, NULL)) AS id,
         slots.experiment_id AS experimentId, min(origin = 'replayed') AS replayed
       FROM slots LEFT JOIN attempts USING (locator) WHERE run NOT IN (SELECT key FROM runs) GROUP BY run`,
    )
    .all();
  for (const run of lost) remakeRun(store, run);
  return lost.length;
}

/** It counts as unknown, and what its journal holds can still be read under its locator. */
function standInForAttempts(store: Store): void {
  store.run(
    `INSERT OR IGNORE INTO attempts (locator, run_id, experiment_id, eval_id, attempt, fingerprint, result)
     SELECT locator, runs.id, slots.experiment_id, eval_id, attempt, '', ? FROM slots JOIN runs ON key = run ORDER BY run`,
    [DAMAGED],
  );
}

/** A run made each such attempt for a slot that is now empty. A retry is tied to the slot's result before it again. */
function refillSlots(store: Store): void {
  store.run(
    `INSERT OR IGNORE INTO slots
     SELECT key, eval_id, attempt, runs.experiment_id, locator, iif(header ->> 'mode' = 'replay', 'replayed', 'executed'),
       'salvaged', (
         SELECT ifnull(before.first, before.locator) FROM slots before JOIN attempts earlier USING (locator)
         WHERE (before.experiment_id, before.eval_id, before.attempt) = (made.experiment_id, made.eval_id, made.attempt)
           AND before.run < key AND earlier.fingerprint = made.fingerprint AND json_valid(earlier.result)
           AND (before.first NOT NULL OR earlier.result ->> 'verdict' IN ('failed', 'errored') AND earlier.result ->> 'unknown' IS NULL)
         ORDER BY before.run DESC LIMIT 1)
     FROM attempts made JOIN runs ON runs.id = run_id
     WHERE result NOT NULL AND locator NOT IN (SELECT locator FROM slots WHERE run = key)`,
  );
}

/** Returns how many runs had to be made again. */
export function mend(store: Store): number {
  const remade = remakeRuns(store);
  standInForAttempts(store);
  refillSlots(store);
  for (const { run } of allRuns(store)) if (run && !listedEvals(store, run.key)) relistEvals(store, run);
  // A summary may count what is no longer here.
  store.run("UPDATE runs SET summary = NULL");
  return remade;
}

import type { AttemptResult } from "../model/attempt.ts";
import type { Fingerprint } from "../model/fingerprint.ts";
import type { Origin } from "../model/run.ts";
import { INTACT, parseIntact } from "./intact.ts";
import type { Store } from "./store.ts";

/** An attempt without its evidence. */
export interface StoredAttempt {
  locator: number;
  /** The run that made it. */
  runId: string;
  experimentId: string;
  evalId: string;
  attempt: number;
  tags: string[];
  fingerprint: Fingerprint;
  result: AttemptResult;
  /** Its record cannot be read. `result` then stands in for it as an error, so that it never passes. */
  damaged: boolean;
}

/** An attempt in its place in a run. */
export interface StoredSlot extends StoredAttempt {
  runKey: number;
  origin: Origin;
  reason: string | null;
}

type Row<T> = Omit<T, "tags" | "result" | "damaged"> & { tags: string | null; result: string | null };

const DAMAGED: AttemptResult = {
  verdict: "errored",
  startedAt: 0,
  durationMs: 0,
  agentMs: 0,
  cause: "the attempt's record is damaged (core-invalid)",
};

/** Changes the row itself, since copying a hundred thousand of them takes longer than reading them. */
function decoded<T extends StoredAttempt>(row: Row<T>): T {
  const attempt = row as unknown as T;
  try {
    attempt.result = parseIntact(row.result ?? "", INTACT.result);
    attempt.tags = row.tags === null ? [] : parseIntact(row.tags, Array.isArray);
    attempt.damaged = false;
  } catch {
    Object.assign(attempt, { tags: [], result: DAMAGED, damaged: true });
  }
  return attempt;
}

export function attemptAt(store: Store, locator: number): StoredAttempt | undefined {
  const row = store
    .query<Row<StoredAttempt>, [number]>(
      `SELECT locator, run_id AS runId, experiment_id AS experimentId, eval_id AS evalId, attempt, tags, fingerprint, result
       FROM attempts WHERE locator = ?`,
    )
    .get(locator);
  return row ? decoded(row) : undefined;
}

function slotsWhere(store: Store, clause: string, ...values: (string | number)[]): StoredSlot[] {
  return store
    .query<Row<StoredSlot>, typeof values>(
      `SELECT s.run AS runKey, s.experiment_id AS experimentId, s.eval_id AS evalId, s.attempt, s.locator, s.origin, s.reason,
         ifnull(a.run_id, '') AS runId, a.tags, ifnull(a.fingerprint, '') AS fingerprint, a.result
       FROM slots s LEFT JOIN attempts a USING (locator) WHERE ${clause}`,
    )
    .all(...values)
    .map(decoded<StoredSlot>);
}

/** A run's filled slots, for all its evals or for one. */
export function slotsOfRun(store: Store, runKey: number, evalId?: string): StoredSlot[] {
  return evalId === undefined
    ? slotsWhere(store, "s.run = ? ORDER BY s.eval_id, s.attempt", runKey)
    : slotsWhere(store, "s.run = ? AND s.eval_id = ? ORDER BY s.attempt", runKey, evalId);
}

/** Reading evals one by one is quicker than reading all of a run or an experiment only while they are few. */
export function areFew(evalIds: readonly string[] | undefined): evalIds is readonly string[] {
  return evalIds !== undefined && evalIds.length <= 500;
}

/** Every slot that these evals have filled in an experiment, by eval and oldest first, apart from one run's. */
export function slotsOverTime(
  store: Store,
  experimentId: string,
  evalIds: readonly string[],
  exceptRunKey = -1,
): Map<string, StoredSlot[]> {
  const ofEval = "s.experiment_id = ? AND s.run != ? AND s.eval_id = ? ORDER BY +s.run, s.attempt";
  const ofAll =
    "s.run IN (SELECT key FROM runs WHERE experiment_id = ? AND key != ?) ORDER BY s.run, s.eval_id, s.attempt";
  const slots = areFew(evalIds)
    ? evalIds.flatMap((evalId) => slotsWhere(store, ofEval, experimentId, exceptRunKey, evalId))
    : slotsWhere(store, ofAll, experimentId, exceptRunKey);
  return Map.groupBy(slots, ({ evalId }) => evalId);
}

/** The newest slot with the same experiment, eval and number as this attempt. */
export function newestSlotLike(store: Store, { experimentId, evalId, attempt }: StoredAttempt): StoredSlot | undefined {
  const clause = "s.experiment_id = ? AND s.eval_id = ? AND s.attempt = ? ORDER BY s.run DESC LIMIT 1";
  return slotsWhere(store, clause, experimentId, evalId, attempt)[0];
}

/** The keys of the runs in which an eval has a result, newest first. */
export function runKeysOfEval(store: Store, experimentId: string, evalId: string): number[] {
  return store
    .query<{ run: number }, [string, string]>(
      "SELECT DISTINCT run FROM slots WHERE experiment_id = ? AND eval_id = ? ORDER BY +run DESC",
    )
    .all(experimentId, evalId)
    .map(({ run }) => run);
}

/** The evals that have ever had a result in an experiment. */
export function recordedEvalIds(store: Store, experimentId: string): string[] {
  return store
    .query<{ id: string }, [string]>("SELECT DISTINCT eval_id AS id FROM slots WHERE experiment_id = ? ORDER BY 1")
    .all(experimentId)
    .map(({ id }) => id);
}

import type { AttemptResult } from "../../model/attempt.ts";
import type { Fingerprint } from "../../model/fingerprint.ts";
import type { Origin } from "../../model/run.ts";
import { underStrict } from "../../model/strict.ts";
import type { Store } from "../db/connection.ts";
import { intact, parseIfSound } from "../db/intact.ts";
import { runAt } from "./runs.ts";
import { resultSoFar } from "./unfinished.ts";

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
  /** It is running, or was cut off, and fills no slot. `result` stands in as an error, with what it has cost so far. */
  unfinished?: true;
  /** For an unfinished try that was lost: the locator of the attempt that started again. */
  restartedAs?: number;
}

/** An attempt in its place in a run. */
export interface StoredSlot extends StoredAttempt {
  runKey: number;
  origin: Origin;
  reason: string | null;
  /** Where the attempt is a retry: the slot's first result, which is the one that rates and comparisons count. */
  first?: StoredAttempt;
}

/** An attempt's record as it is stored. */
type Recorded = { tags: string | null; checksum: number | null; result: string | null };
type AttemptRow = Omit<StoredAttempt, "tags" | "result" | "damaged" | "restartedAs"> &
  Recorded & { startedAt: number | null; restartedAs: number | null };

const DAMAGED: AttemptResult = {
  verdict: "errored",
  startedAt: 0,
  durationMs: 0,
  agentMs: 0,
  unknown: "stopped",
  cause: "the attempt's record is damaged (core-invalid)",
};

type Decoded = Pick<StoredAttempt, "tags" | "result" | "damaged">;

/** Attempts with the same tags share one list, which is kept in `knownTags`. */
function decoded({ tags, checksum, result }: Recorded, knownTags = new Map<string, string[]>()): Decoded {
  try {
    return {
      tags: tags === null ? [] : knownTags.getOrInsertComputed(tags, JSON.parse),
      result: JSON.parse(intact(result ?? "", checksum)),
      damaged: false,
    };
  } catch {
    return { tags: [], result: DAMAGED, damaged: true };
  }
}

function attemptsWhere(store: Store, clause: string, ...values: (string | number)[]): StoredAttempt[] {
  return store
    .query<AttemptRow, typeof values>(
      `SELECT locator, run_id AS runId, experiment_id AS experimentId, eval_id AS evalId, attempt, tags, fingerprint,
         started_at AS startedAt, restarted_as AS restartedAs, checksum, result
       FROM attempts WHERE ${clause}`,
    )
    .all(...values)
    .map(({ startedAt, restartedAs, checksum, ...row }): StoredAttempt => {
      if (row.result !== null || startedAt === null) return { ...row, ...decoded({ ...row, checksum }) };
      const tags = parseIfSound<string[]>(() => row.tags) ?? [];
      const result = resultSoFar(store, row.locator, startedAt, restartedAs);
      return { ...row, tags, result, damaged: false, unfinished: true, restartedAs: restartedAs ?? undefined };
    });
}

export function attemptAt(store: Store, locator: number): StoredAttempt | undefined {
  return attemptsWhere(store, "locator = ?", locator)[0];
}

/** The attempts of a run that are still running, or were cut off. What they cost is part of the run's spend. */
export function unfinishedAttempts(store: Store, runId: string): StoredAttempt[] {
  return attemptsWhere(store, "run_id = ? AND result IS NULL ORDER BY eval_id, attempt, started_at", runId);
}

export type SlotName = Pick<StoredAttempt, "experimentId" | "evalId" | "attempt">;

/** Every attempt that was made for a slot. Unfinished ones too, and the newest first. */
export function attemptsOfSlot(store: Store, { experimentId, evalId, attempt }: SlotName): StoredAttempt[] {
  const attempts = attemptsWhere(
    store,
    "experiment_id = +? AND eval_id = +? AND attempt = +?",
    experimentId,
    evalId,
    attempt,
  );
  return attempts.sort((a, b) => b.result.startedAt - a.result.startedAt);
}

/** Follow it with `= +?`: with a bare `= ?`, SQLite plans the join anew for each set of values. */
const SLOTS_WHERE = `
  SELECT s.run, s.experiment_id, s.eval_id, s.attempt, s.locator, s.origin, s.reason, s.first,
    ifnull(a.run_id, ''), ifnull(a.fingerprint, ''), a.tags, a.checksum, a.result
  FROM slots s LEFT JOIN attempts a USING (locator) WHERE`;

/** Those columns as a list, which is read faster than an object. */
type SlotRow = [
  runKey: number,
  experimentId: string,
  evalId: string,
  attempt: number,
  locator: number,
  origin: Origin,
  reason: string | null,
  first: number | null,
  runId: string,
  fingerprint: Fingerprint,
  tags: Recorded["tags"],
  checksum: Recorded["checksum"],
  result: Recorded["result"],
];

function decodedSlot(store: Store, row: SlotRow, knownTags: Map<string, string[]>): StoredSlot {
  const [runKey, experimentId, evalId, attempt, locator, origin, reason, first, runId, fingerprint] = row;
  const { tags, result, damaged } = decoded({ tags: row[10], checksum: row[11], result: row[12] }, knownTags);
  const slot: StoredSlot = {
    runKey,
    experimentId,
    evalId,
    attempt,
    locator,
    origin,
    reason,
    first: undefined,
    runId,
    fingerprint,
    tags,
    result,
    damaged,
  };
  if (first !== null)
    slot.first = attemptAt(store, first) ?? { ...slot, locator: first, result: DAMAGED, damaged: true };
  // A run may carry an attempt that was made with `--strict` set the other way.
  if (slot.result.otherwise || slot.first?.result.otherwise) {
    const strict = runAt(store, slot.runKey)?.header.config.strict ?? false;
    for (const attempt of slot.first ? [slot, slot.first] : [slot])
      attempt.result = underStrict(attempt.result, strict);
  }
  return slot;
}

function slotsWhere(store: Store, clause: string, ...values: (string | number)[]): StoredSlot[] {
  const knownTags = new Map<string, string[]>();
  const rows = store.query(`${SLOTS_WHERE} ${clause}`).values(...values) as SlotRow[];
  return rows.map((row) => decodedSlot(store, row, knownTags));
}

const BATCH = 200;

/** A run's filled slots, of which only a few are in memory at a time. */
export function* eachSlot(store: Store, runKey: number): Generator<StoredSlot> {
  const clause = `s.run = +? AND (s.eval_id, s.attempt) > (+?, +?) ORDER BY s.eval_id, s.attempt LIMIT ${BATCH}`;
  for (let last: Pick<StoredSlot, "evalId" | "attempt"> | undefined = { evalId: "", attempt: -1 }; last; ) {
    const batch = slotsWhere(store, clause, runKey, last.evalId, last.attempt);
    yield* batch;
    last = batch[BATCH - 1];
  }
}

const AMONG = "s.eval_id IN (SELECT value FROM json_each(?))";

function byEval(slots: StoredSlot[]): Map<string, StoredSlot[]> {
  return Map.groupBy(slots, ({ evalId }) => evalId);
}

/** A run's filled slots, for all its evals or for these. */
export function slotsByEval(store: Store, runKey: number, evalIds?: readonly string[]): Map<string, StoredSlot[]> {
  const order = "ORDER BY s.eval_id, s.attempt";
  return byEval(
    evalIds
      ? slotsWhere(store, `s.run = +? AND ${AMONG} ${order}`, runKey, JSON.stringify(evalIds))
      : slotsWhere(store, `s.run = +? ${order}`, runKey),
  );
}

/** A run's filled slots for the evals from one id to another, in SQLite's order of text. */
export function slotsBetween(store: Store, runKey: number, firstId: string, lastId: string): StoredSlot[] {
  const clause = "s.run = +? AND s.eval_id BETWEEN +? AND +? ORDER BY s.eval_id, s.attempt";
  return slotsWhere(store, clause, runKey, firstId, lastId);
}

export function slotsOfEval(store: Store, runKey: number, evalId: string): StoredSlot[] {
  return slotsWhere(store, "s.run = +? AND s.eval_id = +? ORDER BY s.attempt", runKey, evalId);
}

/** Every slot that these evals have filled in an experiment, oldest first, apart from one run's. */
export function slotsOverTime(
  store: Store,
  experimentId: string,
  evalIds: readonly string[],
  exceptRunKey = -1,
): Map<string, StoredSlot[]> {
  const clause = `s.experiment_id = +? AND s.run != +? AND ${AMONG}`;
  const slots = slotsWhere(store, clause, experimentId, exceptRunKey, JSON.stringify(evalIds));
  return byEval(slots.sort((a, b) => a.runKey - b.runKey || a.attempt - b.attempt));
}

/** The newest slot with the same experiment, eval and number as this attempt. */
export function newestSlotLike(store: Store, { experimentId, evalId, attempt }: StoredAttempt): StoredSlot | undefined {
  const clause = "s.experiment_id = +? AND s.eval_id = +? AND s.attempt = +? ORDER BY s.run DESC LIMIT 1";
  return slotsWhere(store, clause, experimentId, evalId, attempt)[0];
}

/** For each of these evals, the key of the newest run in which it has a result, apart from the runs with those ids. */
export function lastRunKeys(
  store: Store,
  experimentId: string,
  evalIds: readonly string[],
  exceptRunIds: readonly string[],
): (number | null)[] {
  return store
    .query<{ runKey: number | null }, [string, string, string]>(
      `SELECT (
         SELECT max(run) FROM slots WHERE experiment_id = ?1 AND eval_id = wanted.value
         AND +run NOT IN (SELECT runs.key FROM runs WHERE runs.id IN (SELECT value FROM json_each(?3)))
       ) AS runKey FROM json_each(?2) wanted ORDER BY wanted.key`,
    )
    .all(experimentId, JSON.stringify(evalIds), JSON.stringify(exceptRunIds))
    .map(({ runKey }) => runKey);
}

/** The evals that have ever had a result in an experiment. */
export function recordedEvalIds(store: Store, experimentId: string): string[] {
  return store
    .query<{ id: string }, [string]>("SELECT DISTINCT eval_id AS id FROM slots WHERE experiment_id = ? ORDER BY 1")
    .all(experimentId)
    .map(({ id }) => id);
}

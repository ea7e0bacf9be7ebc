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

type Columns = { tags: string | null; result: string | null; checksum: number | null };
type AttemptRow = Omit<StoredAttempt, "tags" | "result" | "damaged" | "restartedAs"> &
  Columns & { startedAt: number | null; restartedAs: number | null };
type SlotRow = Omit<StoredSlot, "tags" | "result" | "damaged" | "first"> & Columns & { first: number | null };

const DAMAGED: AttemptResult = {
  verdict: "errored",
  startedAt: 0,
  durationMs: 0,
  agentMs: 0,
  unknown: "stopped",
  cause: "the attempt's record is damaged (core-invalid)",
};

/** Changes the row itself, since copying a hundred thousand of them takes longer than reading them. */
function decoded<T extends StoredAttempt>(row: Columns, knownTags = new Map<string, string[]>()): T {
  const attempt = row as unknown as T & { checksum: undefined };
  try {
    attempt.result = JSON.parse(intact(row.result ?? "", row.checksum));
    attempt.tags = row.tags === null ? [] : knownTags.getOrInsertComputed(row.tags, JSON.parse);
    attempt.damaged = false;
  } catch {
    Object.assign(attempt, { tags: [], result: DAMAGED, damaged: true });
  }
  attempt.checksum = undefined;
  return attempt;
}

function attemptsWhere(store: Store, clause: string, ...values: (string | number)[]): StoredAttempt[] {
  return store
    .query<AttemptRow, typeof values>(
      `SELECT locator, run_id AS runId, experiment_id AS experimentId, eval_id AS evalId, attempt, tags, fingerprint,
         started_at AS startedAt, restarted_as AS restartedAs, checksum, result
       FROM attempts WHERE ${clause}`,
    )
    .all(...values)
    .map(({ startedAt, restartedAs, ...row }): StoredAttempt => {
      if (row.result !== null || startedAt === null) return decoded(row);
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

/** Every attempt that was made for a slot, or for it under one fingerprint. Unfinished ones too, and the newest first. */
export function attemptsOfSlot(store: Store, slot: SlotName, fingerprint?: Fingerprint): StoredAttempt[] {
  const clause = "experiment_id = +? AND eval_id = +? AND attempt = +?";
  const values = [slot.experimentId, slot.evalId, slot.attempt];
  const attempts =
    fingerprint === undefined
      ? attemptsWhere(store, clause, ...values)
      : attemptsWhere(store, `${clause} AND fingerprint = +?`, ...values, fingerprint);
  return attempts.sort((a, b) => b.result.startedAt - a.result.startedAt);
}

function decodedSlot(store: Store, row: SlotRow, knownTags?: Map<string, string[]>): StoredSlot {
  const { first } = row;
  const slot = decoded<StoredSlot>(row, knownTags);
  slot.first = undefined;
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

/** Follow it with `= +?`: with a bare `= ?`, SQLite plans the join anew for each set of values. */
const SLOTS_WHERE = `
  SELECT s.run AS runKey, s.experiment_id AS experimentId, s.eval_id AS evalId, s.attempt, s.locator, s.origin, s.reason, s.first,
    ifnull(a.run_id, '') AS runId, a.tags, ifnull(a.fingerprint, '') AS fingerprint, a.checksum, a.result
  FROM slots s LEFT JOIN attempts a USING (locator) WHERE`;

function slotsWhere(store: Store, clause: string, ...values: (string | number)[]): StoredSlot[] {
  // Many slots have the same tags, so they share one list.
  const knownTags = new Map<string, string[]>();
  return store
    .query<SlotRow, typeof values>(`${SLOTS_WHERE} ${clause}`)
    .all(...values)
    .map((row) => decodedSlot(store, row, knownTags));
}

/** For a reader of whole runs: the file is mapped, and not copied a page at a time. That halves the time of the join. */
export function expectWholeRuns(store: Store): void {
  store.run(`PRAGMA mmap_size = ${2 ** 31}`);
}

/** A run's filled slots, one in memory at a time. */
export function* eachSlot(store: Store, runKey: number): Generator<StoredSlot> {
  using query = store.prepare<SlotRow, [number]>(`${SLOTS_WHERE} s.run = +? ORDER BY s.eval_id, s.attempt`);
  for (const row of query.iterate(runKey)) yield decodedSlot(store, row);
}

/** A run's filled slots, `size` at a time. No statement is left open in between, so a reader may pause. */
export function* slotBatches(store: Store, runKey: number, size: number): Generator<StoredSlot[]> {
  const clause = `s.run = +? AND (s.eval_id, s.attempt) > (+?, +?) ORDER BY s.eval_id, s.attempt LIMIT ${size}`;
  for (let last: Pick<StoredSlot, "evalId" | "attempt"> | undefined = { evalId: "", attempt: -1 }; last; ) {
    const batch = slotsWhere(store, clause, runKey, last.evalId, last.attempt);
    yield batch;
    last = batch[size - 1];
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

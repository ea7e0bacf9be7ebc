// What planning needs of earlier runs. Each look-up goes through an index, so it does not slow down as history grows.
import type { AttemptResult } from "../../model/attempt.ts";
import { type Differ, differ } from "../../model/differences.ts";
import { AGENT_VERSION, type Fingerprint } from "../../model/fingerprint.ts";
import type { Ingredients } from "../../model/hash.ts";
import type { RunHeader } from "../../model/run.ts";
import { underStrict } from "../../model/strict.ts";
import { getBlob } from "../db/blobs.ts";
import { intact, parseIfSound } from "../db/intact.ts";
import type { Store } from "../db/store.ts";
import { cutOffWhileJudging, judgingOf } from "./judging.ts";
import { runAt } from "./runs.ts";
import { attemptAt } from "./slots.ts";
import { resultSoFar } from "./unfinished.ts";

/** An attempt, and how a slot last held it. */
export interface Earlier {
  /** The run of that slot. */
  runKey: number;
  heldIn: RunHeader | undefined;
  /** The run that made the attempt, unless it has been cleaned away. */
  madeIn: RunHeader | undefined;
  locator: number;
  fingerprint: Fingerprint;
  result: AttemptResult;
  /** Why the slot held it. */
  reason: string | null;
  /** Where it was a retry: the slot's first result. */
  first?: { locator: number; result: AttemptResult };
}

/** One experiment's earlier attempts. Results are given as a run with or without `--strict` would count them. */
export interface History {
  /** The attempt that last filled the slot, of those that `fits` takes. */
  latest(evalId: string, attempt: number, fits?: (earlier: Earlier) => boolean): Earlier | undefined;
  /** The slot's attempts that were made under this fingerprint or accepted for it, the last held first. */
  under(evalId: string, attempt: number, fingerprint: Fingerprint): Earlier[];
  /** The slot's last attempt that was cut off while it waited only for the judge. It has no verdict, and fills no slot. */
  cutOff(evalId: string, attempt: number): Earlier | undefined;
  /** Whether the agent had done its part, and the judge then failed, or was not let or left time to answer. */
  lackedOnlyJudge(earlier: Earlier): boolean;
  /** If a person accepted the attempt for that fingerprint: the hashes of what else it depends on, as they were then. */
  acceptance(locator: number, fingerprint: Fingerprint): Record<string, string> | undefined;
}

type Row = [
  runKey: number,
  reason: string | null,
  first: number | null,
  locator: number,
  runId: string,
  fingerprint: string,
  checksum: number | null,
  result: string,
];

const NO_HISTORY: History = {
  latest: () => undefined,
  under: () => [],
  cutOff: () => undefined,
  lackedOnlyJudge: () => false,
  acceptance: () => undefined,
};

const COLUMNS = "run, reason, first, locator, run_id, fingerprint, checksum, result";

/** The slots of a run by eval, each at its attempt number. */
function slotsOfRun(store: Store, key: number): Map<string, Row[]> {
  const byEval = new Map<string, Row[]>();
  const rows = store
    .query(`SELECT ${COLUMNS}, slots.eval_id, slots.attempt FROM slots JOIN attempts USING (locator) WHERE run = ?`)
    .values(key) as [...Row, evalId: string, attempt: number][];
  for (const row of rows) byEval.getOrInsert(row[8], [])[row[9]] = row as unknown as Row;
  return byEval;
}

export interface HistoryOptions {
  strict: boolean;
  /** How many evals will be asked about. */
  evals: number;
  /** Only the slots of this run are looked at. */
  runKey?: number;
}

export function historyOf(store: Store, experimentId: string, { strict, evals, runKey }: HistoryOptions): History {
  const lastKey =
    runKey ?? store.query("SELECT max(key) FROM runs WHERE experiment_id = ?").values(experimentId)[0]?.[0];
  if (typeof lastKey !== "number") return NO_HISTORY;
  // The last run answers most questions, and reading it at once costs half as much as a query for each slot.
  const takesMost = 2 * evals >= (runAt(store, lastKey)?.header.evals ?? 0);
  const lastRun = takesMost ? slotsOfRun(store, lastKey) : undefined;
  // The `+` keeps SQLite from planning the join anew for each set of values.
  const slotWhere = (clause: string): ReturnType<Store["query"]> =>
    store.query(`
      SELECT ${COLUMNS} FROM slots JOIN attempts USING (locator)
      WHERE slots.experiment_id = +? AND slots.eval_id = +? AND slots.attempt = +? AND ${clause}
        ${runKey === undefined ? "" : `AND run = ${runKey}`}
      ORDER BY run DESC LIMIT 1`);
  const [before, holding] = [slotWhere("run < +?"), slotWhere("slots.locator = +?")];
  const acceptedLocators = new Set(store.query("SELECT locator FROM acceptances").values().flat());
  const made = store.query(`
    SELECT locator FROM attempts WHERE experiment_id = +?1 AND eval_id = +?2 AND attempt = +?3 AND (fingerprint = +?4 ${
      acceptedLocators.size > 0
        ? "OR EXISTS (SELECT 1 FROM acceptances a WHERE a.locator = attempts.locator AND a.fingerprint = ?4)"
        : ""
    })`);
  const accepted = store.query<{ files: string }, [number, string]>(
    "SELECT files FROM acceptances WHERE locator = ? AND fingerprint = ?",
  );
  const headers = new Map<number | string, RunHeader | undefined>();
  const headerOf = (run: number | string): RunHeader | undefined =>
    headers.getOrInsertComputed(run, () => runAt(store, run)?.header);

  /** A damaged record is as good as none. */
  function earlierOf([key, reason, first, locator, runId, fingerprint, checksum, json]: Row): Earlier | undefined {
    const result = parseIfSound<AttemptResult>(() => intact(json, checksum));
    if (!result?.verdict) return undefined;
    const firstAttempt = first === null ? undefined : attemptAt(store, first);
    return {
      runKey: key,
      heldIn: headerOf(key),
      madeIn: headerOf(runId),
      locator,
      fingerprint,
      result: underStrict(result, strict),
      reason,
      first: firstAttempt && { locator: firstAttempt.locator, result: underStrict(firstAttempt.result, strict) },
    };
  }

  const cutOffs = Map.groupBy(cutOffWhileJudging(store, experimentId), ({ evalId }) => evalId);
  function cutOff(evalId: string, attempt: number): Earlier | undefined {
    const row = cutOffs.get(evalId)?.find((each) => each.attempt === attempt);
    const [judging, run] = row ? [judgingOf(store, row.locator), runAt(store, row.runId)] : [];
    if (!row || !judging || !run || run.state === "running") return undefined;
    const { locator, fingerprint, startedAt } = row;
    const { metrics, seen, files } = judging;
    const result = { ...resultSoFar(store, locator, startedAt, null), metrics, seen, files };
    return { runKey: run.key, heldIn: run.header, madeIn: run.header, locator, fingerprint, result, reason: null };
  }

  return {
    cutOff,
    lackedOnlyJudge: ({ locator, result: { unknown } }) =>
      unknown === "judge" || (unknown === "stopped" && judgingOf(store, locator) !== undefined),
    latest(evalId, attempt, fits) {
      const heldBefore = (key: number): Row | undefined => before.values(experimentId, evalId, attempt, key)[0] as Row;
      for (let row = lastRun?.get(evalId)?.[attempt] ?? heldBefore(lastKey + 1); row; row = heldBefore(row[0])) {
        const earlier = earlierOf(row);
        if (!earlier || (fits?.(earlier) ?? true)) return earlier;
      }
      return undefined;
    },
    under: (evalId, attempt, fingerprint) =>
      (made.values(experimentId, evalId, attempt, fingerprint) as [number][])
        .flatMap(([locator]) => holding.values(experimentId, evalId, attempt, locator) as Row[])
        .flatMap((row) => earlierOf(row) ?? [])
        .sort((a, b) => b.runKey - a.runKey),
    acceptance: (locator, fingerprint) =>
      acceptedLocators.has(locator) ? parseIfSound(() => accepted.get(locator, fingerprint)?.files) : undefined,
  };
}

/** The versions that a run's own attempts were given when they asked their agent again, as they ended. */
export function versionsSeen(store: Store, runKey: number): { evalId: string; version: string }[] {
  return store
    .query<{ evalId: string; version: string }, [number]>(
      `SELECT slots.eval_id AS evalId, result ->> '$.seen."${AGENT_VERSION}"' AS version
       FROM slots JOIN attempts USING (locator) WHERE run = ? AND origin = 'executed' AND version != ''`,
    )
    .all(runKey);
}

/** Records what changed under a run's pin. */
export function notePinMoved(store: Store, runKey: number, moved: RunHeader["pinMoved"]): void {
  store
    .query("UPDATE runs SET header = json_set(header, '$.pinMoved', json(?)) WHERE key = ?")
    .run(JSON.stringify(moved), runKey);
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

import { UserError } from "../../model/errors.ts";
import type { Completion, EvalEntry, GitState, RunHeader } from "../../model/run.ts";
import { isAlive } from "../../platform/owner.ts";
import { unpackPiece } from "../db/blobs.ts";
import { SALVAGE, type Store } from "../db/connection.ts";
import { parseIfSound } from "../db/intact.ts";

export interface StoredRun {
  key: number;
  header: RunHeader;
  /** `running` while its process lives, `unfinished` if that died before publishing it. */
  state: Completion | "running" | "unfinished";
  completedAt: string | undefined;
  git: GitState | undefined;
}

interface RunRow {
  key: number;
  id: string;
  experiment_id: string;
  header: string;
  owner: string | null;
  completion: Completion | null;
  completed_at: string | null;
  git: string | null;
}

const RUN_COLUMNS = "key, id, experiment_id, header, owner, completion, completed_at, git";

export function damagedRun(id: string): UserError {
  return new UserError(`The record of run ${id} is damaged (core-invalid).`, {
    code: "core-invalid",
    fix: `Its attempts can still be read by their locators, and other runs with: niceeval show --run ID\n${SALVAGE}`,
  });
}

/** Undefined when the record is damaged. */
function toRun(row: RunRow): StoredRun | undefined {
  const header = parseIfSound<RunHeader>(() => row.header);
  if (!header?.config?.attempts) return undefined;
  return {
    key: row.key,
    header,
    state: row.completion ?? (row.owner && isAlive(row.owner) ? "running" : "unfinished"),
    completedAt: row.completed_at ?? undefined,
    git: parseIfSound(() => row.git),
  };
}

function soundRun(row: RunRow): StoredRun {
  const run = toRun(row);
  if (!run) throw damagedRun(row.id);
  return run;
}

/** An experiment's runs, newest first, but for damaged ones. They are read one by one, so stopping early costs little. */
export function* runsOf(store: Store, experimentId: string, onDamaged?: (id: string) => void): Generator<StoredRun> {
  const before = store.query<RunRow, [string, number]>(
    `SELECT ${RUN_COLUMNS} FROM runs WHERE experiment_id = ? AND key < ? ORDER BY key DESC LIMIT 1`,
  );
  for (let row = before.get(experimentId, Number.MAX_SAFE_INTEGER); row; row = before.get(experimentId, row.key)) {
    const run = toRun(row);
    if (run) yield run;
    else onDamaged?.(row.id);
  }
}

/** The run with this key or exact id. Undefined when there is none or it is damaged. */
export function runAt(store: Store, keyOrId: number | string): StoredRun | undefined {
  const column = typeof keyOrId === "number" ? "key" : "id";
  const row = store
    .query<RunRow, [number | string]>(`SELECT ${RUN_COLUMNS} FROM runs WHERE ${column} = ?`)
    .get(keyOrId);
  return row ? toRun(row) : undefined;
}

/** The run that `latest` or a unique prefix of an id names, among these experiments or all. */
export function findRun(store: Store, name: string, experimentIds?: readonly string[]): StoredRun | undefined {
  const prefix = name === "latest" ? "" : name.toUpperCase();
  const [row, ...others] = store
    .query<RunRow, [string, string | null, number]>(
      `SELECT ${RUN_COLUMNS} FROM runs WHERE upper(substr(id, 1, length(?1))) = ?1
       AND (?2 IS NULL OR experiment_id IN (SELECT value FROM json_each(?2))) ORDER BY key DESC LIMIT ?3`,
    )
    .all(prefix, experimentIds ? JSON.stringify(experimentIds) : null, name === "latest" ? 1 : 5);
  if (!row || name === "") return undefined;
  if (others.length > 0) {
    const matches = [row, ...others].map(({ id, experiment_id }) => `  ${id}  ${experiment_id}`);
    throw new UserError(`More than one run starts with "${name}". The newest:\n${matches.join("\n")}`, {
      fix: "Type more of its id.",
    });
  }
  return soundRun(row);
}

export function requireRun(store: Store, name: string, experimentIds?: readonly string[]): StoredRun {
  const run = findRun(store, name, experimentIds);
  if (run) return run;
  throw new UserError(`No run matches "${name}".`, { fix: "See each experiment's latest run with: niceeval show" });
}

/**
 * The runs that a name stands for, by experiment. `latest` takes each run of the last invocation, or a script that ran
 * several experiments would see only one of them.
 */
export function requireRuns(store: Store, name: string, experimentIds?: readonly string[]): StoredRun[] {
  const named = requireRun(store, name, experimentIds);
  if (name !== "latest") return [named];
  // Joined shards keep the last one's invocation, so an experiment can have several runs in it. The newest counts.
  const rows = store
    .query<RunRow, [string]>(
      `SELECT ${RUN_COLUMNS} FROM runs WHERE key IN (SELECT max(key) FROM runs WHERE instr(header, ?) GROUP BY experiment_id)
       ORDER BY experiment_id`,
    )
    .all(JSON.stringify({ invocationId: named.header.invocationId }).slice(1, -1));
  return rows.filter((row) => experimentIds?.includes(row.experiment_id) ?? true).map(soundRun);
}

export function experimentIdsOf(store: Store): string[] {
  return store
    .query<{ id: string }, []>("SELECT DISTINCT experiment_id AS id FROM runs ORDER BY 1")
    .all()
    .map(({ id }) => id);
}

/** The summary that was stored when the run was published, if there is one that can be read. */
export function storedSummary<Summary>(store: Store, runKey: number): Summary | undefined {
  const row = store.query<{ summary: string | null }, [number]>("SELECT summary FROM runs WHERE key = ?").get(runKey);
  return parseIfSound(() => row?.summary);
}

export function evalsPiece(store: Store, runKey: number): string {
  return store.query<{ evals: string }, [number]>("SELECT evals FROM runs WHERE key = ?").get(runKey)?.evals ?? "";
}

/** A run's evals. Undefined when the list is damaged. */
export function listedEvals(store: Store, runKey: number): EvalEntry[] | undefined {
  const piece = evalsPiece(store, runKey);
  const evals = parseIfSound<EvalEntry[]>(() => unpackPiece(store, piece));
  return Array.isArray(evals) ? evals : undefined;
}

export function evalsOf(store: Store, runKey: number): EvalEntry[] {
  const evals = listedEvals(store, runKey);
  if (!evals) throw damagedRun(runAt(store, runKey)?.header.id ?? String(runKey));
  return evals;
}

import { isAlive } from "../model/owner.ts";
import type { Completion, EvalEntry, GitState, RunHeader } from "../model/run.ts";
import { unpackPiece } from "./blobs.ts";
import type { Store } from "./store.ts";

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
  header: string;
  owner: string | null;
  completion: Completion | null;
  completed_at: string | null;
  git: string | null;
}

const RUN_COLUMNS = "key, header, owner, completion, completed_at, git";

function toRun(row: RunRow): StoredRun {
  return {
    key: row.key,
    header: JSON.parse(row.header),
    state: row.completion ?? (row.owner && isAlive(row.owner) ? "running" : "unfinished"),
    completedAt: row.completed_at ?? undefined,
    git: row.git ? JSON.parse(row.git) : undefined,
  };
}

/** An experiment's runs, newest first. They are read one by one, so stopping early costs little. */
export function* runsOf(store: Store, experimentId: string): Generator<StoredRun> {
  const before = store.query<RunRow, [string, number]>(
    `SELECT ${RUN_COLUMNS} FROM runs WHERE experiment_id = ? AND key < ? ORDER BY key DESC LIMIT 1`,
  );
  for (let row = before.get(experimentId, Number.MAX_SAFE_INTEGER); row; row = before.get(experimentId, row.key)) {
    yield toRun(row);
  }
}

export function evalsOf(store: Store, runKey: number): EvalEntry[] {
  const row = store.query<{ evals: string }, [number]>("SELECT evals FROM runs WHERE key = ?").get(runKey);
  return row ? JSON.parse(unpackPiece(store, row.evals)) : [];
}

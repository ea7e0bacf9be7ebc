// Each function is one statement or a few. Callers gather them into transactions with `commit`.
import type { Fingerprint } from "../../model/fingerprint.ts";
import type { Completion, EvalEntry, GitState, Origin, RunHeader } from "../../model/run.ts";
import type { Owner } from "../../platform/owner.ts";
import { packPiece } from "./blobs.ts";
import { explained, type Store } from "./connection.ts";
import { checksumOf } from "./intact.ts";
import { manyRows } from "./many-rows.ts";

export { freeLocators } from "./locators.ts";

/** Runs `work` as one transaction. */
export function commit<T>(store: Store, work: () => T): T {
  return explained(store.filename, store.transaction(work).immediate);
}

/** Adds a run and returns its key. One with an `owner` is being made here and now, so it sorts after all others. */
export function beginRun(store: Store, header: RunHeader, evals: readonly EvalEntry[], owner?: Owner): number {
  const started = Date.parse(header.startedAt) * 1000;
  const last = store
    .query<{ key: number | null }, [number, number]>("SELECT max(key) AS key FROM runs WHERE key BETWEEN ? AND ?")
    .get(started, owner ? Number.MAX_SAFE_INTEGER : started + 999)?.key;
  const key = last ? last + 1 : started;
  store
    .query("INSERT INTO runs (key, id, experiment_id, owner, header, evals) VALUES (?, ?, ?, ?, ?, ?)")
    .run(
      key,
      header.id,
      header.experimentId,
      owner ?? null,
      JSON.stringify(header),
      packPiece(store, JSON.stringify(evals)),
    );
  return key;
}

export interface Publication {
  completion: Completion;
  completedAt: string;
  git: GitState | undefined;
  /** Kept so that listing runs need not read their attempts. */
  summary: unknown;
}

export function publishRun(store: Store, key: number, { completion, completedAt, git, summary }: Publication): void {
  store
    .query("UPDATE runs SET owner = NULL, completion = ?, completed_at = ?, git = ?, summary = ? WHERE key = ?")
    .run(completion, completedAt, git ? JSON.stringify(git) : null, JSON.stringify(summary), key);
}

/** Replaces the result and the outcome of an attempt whose run is not published yet. */
export function amendAttempt(store: Store, locator: number, result: string, outcome: string): void {
  store
    .query("UPDATE attempts SET checksum = ?, result = ?, outcome = ? WHERE locator = ?")
    .run(checksumOf(result), result, packPiece(store, outcome), locator);
}

export interface NewSlot {
  evalId: string;
  attempt: number;
  locator: number;
  origin: Origin;
  /** Why it was executed or carried. */
  reason?: string;
  /** Where the attempt is a retry: the slot's first result. */
  first?: { locator: number };
}

const insertSlots = manyRows<NewSlot>("INSERT INTO slots VALUES", "(?, ?, ?, ?, ?, ?, ?, ?)");

export function fillSlots(store: Store, runKey: number, experimentId: string, slots: readonly NewSlot[]): void {
  insertSlots(store, slots, (values, { evalId, attempt, locator, origin, reason, first }) =>
    values.push(runKey, evalId, attempt, experimentId, locator, origin, reason ?? null, first?.locator ?? null),
  );
}

/** Adds a JSON array of `Span`s to an attempt, which need not be stored yet. */
export function addSpans(store: Store, locator: number, json: string): void {
  // Spans are never shared, so a quick hash will do. Their locator keeps a commit's blobs on one page of the index.
  const piece = packPiece(store, json, () => `${locator}-${Bun.hash(json).toString(36)}`);
  store.query("INSERT INTO spans VALUES (?, ?)").run(locator, piece);
}

/** Records that a person vouches for an attempt under another fingerprint, and with these hashes of its files. */
export function addAcceptance(
  store: Store,
  locator: number,
  fingerprint: Fingerprint,
  files: Record<string, string>,
  by: string,
  at = new Date().toISOString(),
): void {
  store
    .query("INSERT OR REPLACE INTO acceptances VALUES (?, ?, ?, ?, ?)")
    .run(locator, fingerprint, JSON.stringify(files), by, at);
}

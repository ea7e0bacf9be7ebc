// An attempt's record, written as it happens: its start, each event as it ends, and then its result.
import type { FinishedText } from "../../model/evidence.ts";
import type { Fingerprint } from "../../model/fingerprint.ts";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";
import { stringify } from "../../text/json.ts";
import { compress, INLINE_LIMIT, packPiece } from "./blobs.ts";
import type { Store } from "./connection.ts";
import { checksumOf } from "./intact.ts";
import { freeLocators } from "./locators.ts";
import { manyRows, type Value } from "./many-rows.ts";

/** What is known of an attempt before it starts. */
export interface AttemptIdentity {
  locator: number;
  runId: string;
  experimentId: string;
  evalId: string;
  attempt: number;
  tags: readonly string[] | undefined;
  fingerprint: Fingerprint;
}

/** The attempt's own row holds the first and the last of these, and progress is of no use later. */
const NOT_JOURNALLED: ReadonlySet<string> = new Set<AttemptEvent["type"]>(["started", "progress", "finished"]);

const IDENTITY = "locator, run_id, experiment_id, eval_id, attempt, tags, fingerprint";

function tagsJson({ tags }: AttemptIdentity): string | null {
  return tags?.length ? JSON.stringify(tags) : null;
}

/**
 * Adds an attempt as unfinished. One that finishes in the same commit can do without. When an attempt starts again, the
 * try that was lost moves to a locator of its own, so that what it paid for is still there to read and to count.
 */
export function beginAttempt(store: Store, identity: AttemptIdentity, startedAt: number, restartedAs?: number): void {
  const { locator, runId, experimentId, evalId, attempt, fingerprint } = identity;
  if (store.query("SELECT 1 FROM attempts WHERE locator = ?").get(locator)) {
    const aside = freeLocators(store, 1);
    store.query("UPDATE attempts SET locator = ?1, restarted_as = ?2 WHERE locator = ?2").run(aside, locator);
    for (const table of ["journal", "spans"]) {
      store.query(`UPDATE ${table} SET locator = ? WHERE locator = ?`).run(aside, locator);
    }
  }
  store
    .query(`INSERT INTO attempts (${IDENTITY}, started_at, restarted_as) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`)
    .run(
      locator,
      runId,
      experimentId,
      evalId,
      attempt,
      tagsJson(identity),
      fingerprint,
      startedAt,
      restartedAs ?? null,
    );
}

export function appendEvent(store: Store, locator: number, event: AttemptEvent): void {
  appendEventJson(store, locator, event.type, stringify(event));
}

/** Takes the whole event as JSON text, so that the supervisor never pays to parse it. */
export function appendEventJson(store: Store, locator: number, type: string, json: string): void {
  if (NOT_JOURNALLED.has(type)) return;
  store
    .query("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?)")
    .run(locator, type, checksumOf(json), json.length > INLINE_LIMIT ? compress(json) : json);
}

const FINISH = `INSERT OR REPLACE INTO attempts VALUES (?1, ?, ?, ?, ?, ?, ?, NULL, NULL,
  (SELECT count(*) FROM journal WHERE locator = +?1 AND type = 'turn'), ?, ?, ?, ?, ?, ?, ?)`;

/** An attempt's result, and the evidence that is not in its journal. */
export interface Ended {
  identity: AttemptIdentity;
  text: FinishedText;
}

function addValuesOf(store: Store, values: Value[], { identity, text }: Ended): void {
  values.push(
    identity.locator,
    identity.runId,
    identity.experimentId,
    identity.evalId,
    identity.attempt,
    tagsJson(identity),
    identity.fingerprint,
    checksumOf(text.result),
    text.result,
    packPiece(store, text.outcome),
    packPiece(store, text.steps),
    packPiece(store, text.logs),
    packPiece(store, text.diff),
    packPiece(store, text.instantTurns),
  );
}

export function finishAttempt(store: Store, ended: Ended): void {
  const values: Value[] = [];
  addValuesOf(store, values, ended);
  store.query(FINISH).run(...values);
}

const insertFinished = manyRows<Ended>(
  "INSERT INTO attempts VALUES",
  "(?, ?, ?, ?, ?, ?, ?, NULL, NULL, 0, ?, ?, ?, ?, ?, ?, ?)",
);

/** For attempts that have no row yet, and no turn in the journal. */
export function addFinishedAttempts(store: Store, attempts: readonly Ended[]): void {
  insertFinished(store, attempts, (values, ended) => addValuesOf(store, values, ended));
}

/** Stands for an event that was found damaged elsewhere, so that it reads as damaged here too. */
export function appendDamagedEvent(store: Store, locator: number, type: string): void {
  store.query("INSERT INTO journal VALUES (NULL, ?, ?, -1, '')").run(locator, type);
}

/** Deletes an unfinished attempt, to make room for a later record of it. */
export function forgetAttempt(store: Store, locator: number): void {
  for (const table of ["attempts", "journal", "spans"])
    store.query(`DELETE FROM ${table} WHERE locator = ?`).run(locator);
}

// Turns the tables of format 1 into those of format 2.
import * as z from "zod";
import { AttemptResult, Evidence, Span } from "../../model/attempt.ts";
import { safeParse } from "../../model/parse.ts";
import { EvalEntry } from "../../model/run.ts";
import { BLOBS_OF_PIECES, getBlob, packPiece } from "./blobs.ts";
import type { Store } from "./connection.ts";
import { parseIfSound } from "./intact.ts";
import { reclassify } from "./reclassify.ts";
import { ATTEMPT_TABLES } from "./schema.ts";
import { addWholeAttempt, DAMAGED, type WholeEvidence } from "./whole-attempt.ts";

const KINDS = ["outcome", "turns", "steps", "logs", "judge", "diff"] as const;

type Row = Record<"runId" | "experimentId" | "evalId" | "fingerprint" | "result", string> &
  Record<(typeof KINDS)[number] | "tags", string | null> & { locator: number; attempt: number };

/** Format 1 has no checksums, so each piece is held to its schema before it gets one. */
function checked<T>(store: Store, piece: string, schema: z.ZodType<T>): T | typeof DAMAGED {
  const value = parseIfSound<T>(() => (piece.startsWith("#") ? getBlob(store, piece.slice(1)) : piece));
  return safeParse(schema, value).success ? (value as T) : DAMAGED;
}

function moveAttempts(store: Store): void {
  using rows = store.prepare<Row, []>(
    `SELECT locator, run_id AS runId, experiment_id AS experimentId, eval_id AS evalId, attempt, tags, fingerprint,
       result, ${KINDS} FROM old_attempts`,
  );
  for (const row of rows.iterate()) {
    const pieces = KINDS.flatMap((kind) =>
      row[kind] ? [[kind, checked<unknown>(store, row[kind], Evidence.shape[kind])]] : [],
    );
    const identity = { ...row, tags: parseIfSound<string[]>(() => row.tags) };
    addWholeAttempt(
      store,
      identity,
      checked(store, row.result, AttemptResult),
      Object.fromEntries(pieces) as WholeEvidence,
    );
  }
}

/** The piece keeps its blob, if it has one. */
function addChecksums(store: Store, table: string, column: string, schema: z.ZodType): void {
  const read = store.query<{ piece: string }, [number]>(`SELECT ${column} AS piece FROM ${table} WHERE rowid = ?`);
  for (const { id } of store.query<{ id: number }, []>(`SELECT rowid AS id FROM ${table}`).all()) {
    const piece = read.get(id)?.piece ?? "";
    if (checked(store, piece, schema) === DAMAGED) continue;
    const name = piece.startsWith("#") ? piece.slice(1) : undefined;
    const packed = packPiece(store, name ? getBlob(store, name) : piece, name ? () => name : undefined);
    store.query(`UPDATE ${table} SET ${column} = ? WHERE rowid = ?`).run(packed, id);
  }
}

export function upgradeFormat1(store: Store): void {
  store.run(
    `ALTER TABLE attempts RENAME TO old_attempts; ALTER TABLE slots ADD COLUMN first INTEGER; ${ATTEMPT_TABLES}`,
  );
  upgradeRows(store);
}

/** For a store with today's tables, but rows of format 1, whose attempts are in `old_attempts`. */
export function upgradeRows(store: Store): void {
  moveAttempts(store);
  addChecksums(store, "runs", "evals", z.array(EvalEntry));
  addChecksums(store, "spans", "spans", z.array(Span));
  const before = KINDS.map((kind) => `SELECT substr(${kind}, 2) FROM old_attempts WHERE ${kind} GLOB '#*'`);
  store.run(`DELETE FROM blobs WHERE hash IN (${before.join(" UNION ")} EXCEPT SELECT * FROM (${BLOBS_OF_PIECES}))`);
  // Its summaries left out what was not measured.
  store.run("DROP TABLE old_attempts; UPDATE runs SET summary = NULL");
  reclassify(
    store,
    store
      .query<{ id: string }, []>("SELECT id FROM runs")
      .all()
      .map(({ id }) => id),
  );
}

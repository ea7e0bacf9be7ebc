// Puts the records that were found back in their tables. No two tables or indexes of a store have the same shape.
import { decompress } from "../db/blobs.ts";
import type { Store } from "../db/connection.ts";
import { pieceOf } from "../read/evidence.ts";
import type { FoundRecord, Value } from "./records.ts";

/** A letter for each value: null, number, text or bytes. `#` comes first for a record that has a rowid. */
function shapeOf({ rowid, values }: FoundRecord): string {
  const letter = (value: Value): string =>
    value === null ? "-" : typeof value === "number" ? "n" : typeof value === "string" ? "t" : "b";
  return (rowid === undefined ? "" : "#") + values.map(letter).join("");
}

const FORMAT_1_ATTEMPT = /^#-tttn[t-]tt[t-]{6}$/;

/** A row whose key is its rowid starts with a null. Of two versions of a row, the one that got further stays. */
const TABLES: [table: string, shape: RegExp, further?: string][] = [
  ["runs", /^#-tt[t-]{3}t[t-]{2}t$/, "completion IS NULL"],
  ["attempts", /^#-tttn[t-]t[n-]{4}[t-]{6}$/, "result IS NULL"],
  ["journal", /^#-ntn[tb]$/],
  ["slots", /^ntntnt[t-][n-]?$/],
  ["spans", /^#nt$/],
  ["acceptances", /^ntttt$/],
  ["blobs", /^#tb$/],
];
const JOURNAL_INDEX = /^ntn$/;

function insert(store: Store, table: string, values: Value[]): void {
  store.query(`INSERT OR IGNORE INTO ${table} VALUES (${values.map(() => "?")})`).run(...values);
}

/** Fills a new store. Returns whether the rows are of format 1, whose attempts then stand in `old_attempts`. */
export function copyRows(store: Store, records: Iterable<FoundRecord>): boolean {
  store.run(`
    CREATE TABLE old_attempts (locator INTEGER PRIMARY KEY, run_id, experiment_id, eval_id, attempt, tags, fingerprint,
      result, outcome, turns, steps, logs, judge, diff);
    CREATE TEMP TABLE indexed_events (locator, type, position)`);
  for (const record of records) {
    const shape = shapeOf(record);
    const values = shape.startsWith("#-") ? record.values.with(0, record.rowid ?? null) : record.values;
    const [table, , unfinished] = TABLES.find(([, pattern]) => pattern.test(shape)) ?? [];
    if (FORMAT_1_ATTEMPT.test(shape)) insert(store, "old_attempts", values);
    else if (JOURNAL_INDEX.test(shape)) insert(store, "indexed_events", values);
    // A blob is stored only if its name is free, so a damaged one would stay for good.
    if (!table || (table === "blobs" && !pieceOf(() => decompress(values[1] as Uint8Array)).value)) continue;
    if (unfinished) store.query(`DELETE FROM ${table} WHERE rowid = ? AND ${unfinished}`).run(values[0] ?? null);
    // A slot that was filled under format 1 has no `first`.
    insert(store, table, table === "slots" && values.length === 7 ? [...values, null] : values);
  }
  // An event that only the index still names must read as damaged, or its attempt would seem to have had fewer turns.
  store.run("INSERT OR IGNORE INTO journal SELECT position, locator, type, -1, '' FROM indexed_events");
  const isEmpty = (table: string): boolean => !store.query(`SELECT 1 FROM ${table}`).get();
  return isEmpty("attempts") && isEmpty("journal") && !isEmpty("old_attempts");
}

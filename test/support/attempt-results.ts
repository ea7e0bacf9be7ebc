import { Database } from "bun:sqlite";
import { join } from "node:path";
import { readStore } from "../../src/store/db/store.ts";

/** The result that each eval's latest finished attempt was stored with. */
export function storedResults(app) {
  using db = new Database(join(app.root, ".niceeval/results.db"), { readonly: true });
  const rows = db.query("SELECT eval_id, result FROM attempts WHERE result IS NOT NULL").all();
  const results = rows.map((row) => [row.eval_id, JSON.parse(row.result)]);
  return Object.fromEntries(results.sort(([, a], [, b]) => a.startedAt - b.startedAt));
}

/** How many events of this type have been committed, also while a run goes on. */
export function storedEvents({ root }, type) {
  using store = readStore(root);
  return store.query("SELECT 1 FROM journal WHERE type = ?").all(type).length;
}

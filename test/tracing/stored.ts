import { unpackPiece } from "../../src/store/db/blobs.ts";
import { readStore } from "../../src/store/db/store.ts";

/** Every finished attempt of a project, with its spans. */
export function storedSpans(root) {
  using store = readStore(root);
  const pieces = store.query("SELECT * FROM spans WHERE locator = ?");
  return store
    .query("SELECT locator, experiment_id AS experimentId, eval_id AS evalId FROM attempts WHERE result IS NOT NULL")
    .all()
    .map((attempt) => ({
      ...attempt,
      spans: pieces.values(attempt.locator).flatMap(([, piece]) => JSON.parse(unpackPiece(store, piece))),
    }));
}

export function freePort() {
  using server = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return server.port;
}

import { contentHash } from "../../model/hash.ts";
import type { Store } from "./store.ts";

/** Text longer than this is compressed and stored once, however many rows hold it. */
const INLINE_LIMIT = 2048;

/** Stores text under a name. A source file is named by the hash of its real content, though its stored text is masked. */
export function putBlob(store: Store, hash: string, text: string): void {
  if (store.query("SELECT 1 FROM blobs WHERE hash = ?").get(hash)) return;
  store.query("INSERT OR IGNORE INTO blobs VALUES (?, ?)").run(hash, Bun.zstdCompressSync(text, { level: 1 }));
}

/** Undefined when there is no such blob. Throws when it is damaged. */
export function getBlob(store: Store, hash: string): string | undefined {
  const row = store.query<{ data: Uint8Array }, [string]>("SELECT data FROM blobs WHERE hash = ?").get(hash);
  return row ? Bun.zstdDecompressSync(row.data).toString() : undefined;
}

/** The column value for some JSON text. Equal text must be given equal names. */
export function packPiece(store: Store, json: string | undefined, nameOf = contentHash): string | null {
  if (!json) return null;
  if (json.length <= INLINE_LIMIT) return json;
  const name = nameOf(json);
  putBlob(store, name, json);
  return `#${name}`;
}

/** The JSON text behind a column value. Throws when it is damaged. */
export function unpackPiece(store: Store, piece: string): string {
  const json = piece.startsWith("#") ? getBlob(store, piece.slice(1)) : piece;
  if (json === undefined) throw new Error(`blob ${piece} is missing`);
  return json;
}

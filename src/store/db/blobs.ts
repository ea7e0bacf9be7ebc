import { FINAL_KINDS } from "../../model/evidence.ts";
import { contentHash } from "../../model/hash.ts";
import type { Store } from "./connection.ts";
import { checksumOf, intact } from "./intact.ts";

/** Text longer than this is compressed. */
export const INLINE_LIMIT = 2048;
const CHECKSUM_DIGITS = 8;

export function compress(text: string): Uint8Array {
  return Bun.zstdCompressSync(text, { level: 1 });
}

export function decompress(bytes: Uint8Array): string {
  return Bun.zstdDecompressSync(bytes).toString();
}

/** Stores text under a name. A source file is named by the hash of its real content, though its stored text is masked. */
export function putBlob(store: Store, hash: string, text: string): void {
  if (store.query("SELECT 1 FROM blobs WHERE hash = ?").get(hash)) return;
  store.query("INSERT OR IGNORE INTO blobs VALUES (?, ?)").run(hash, compress(text));
}

/** Undefined when there is no such blob. Throws when it is damaged. */
export function getBlob(store: Store, hash: string): string | undefined {
  const row = store.query<{ data: Uint8Array }, [string]>("SELECT data FROM blobs WHERE hash = ?").get(hash);
  return row ? decompress(row.data) : undefined;
}

/** The column value for some JSON text. Long text is stored once, so equal text must be given equal names. */
export function packPiece(store: Store, json: string | undefined, nameOf = contentHash): string | null {
  if (!json) return null;
  const checksum = checksumOf(json).toString(16).padStart(CHECKSUM_DIGITS, "0");
  if (json.length <= INLINE_LIMIT) return checksum + json;
  const name = nameOf(json);
  putBlob(store, name, json);
  return `${checksum}#${name}`;
}

/** The JSON text behind a column value. Throws when it is damaged. */
export function unpackPiece(store: Store, piece: string): string {
  const body = piece.slice(CHECKSUM_DIGITS);
  const json = body.startsWith("#") ? getBlob(store, body.slice(1)) : body;
  if (json === undefined) throw new Error(`blob ${body} is missing`);
  return intact(json, Number.parseInt(piece.slice(0, CHECKSUM_DIGITS), 16));
}

const PIECE_COLUMNS = [
  ["runs", "evals"],
  ["spans", "spans"],
  ...[...FINAL_KINDS, "instant_turns"].map((kind) => ["attempts", kind]),
];

/** A query for the names of all the blobs that pieces refer to. */
export const BLOBS_OF_PIECES = PIECE_COLUMNS.map(
  ([table, column]) =>
    `SELECT substr(${column}, ${CHECKSUM_DIGITS + 2}) FROM ${table} WHERE substr(${column}, ${CHECKSUM_DIGITS + 1}, 1) = '#'`,
).join(" UNION ");

import { parquetMetadata, parquetReadObjects } from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { messageOf, UserError } from "../../model/errors.ts";
import { losesDigits } from "../../text/long-integers.ts";
import { badData, MAX_BYTES, type Parsed, tooLarge } from "./data-file.ts";

export async function readParquet(name: string, bytes: Uint8Array): Promise<Parsed<unknown[]>> {
  const file = new Uint8Array(bytes).buffer;
  try {
    const metadata = parquetMetadata(file);
    if (metadata.row_groups.reduce((size, group) => size + Number(group.total_byte_size), 0) > MAX_BYTES)
      throw tooLarge(name);
    // Without `utf8: false`, bytes such as an image's would be read as text.
    const rows = await parquetReadObjects({ file, metadata, compressors, utf8: false });
    return { value: rows.map(plain), offsetOf: ([row]) => Number(row ?? 0) };
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw badData(
      `${name} cannot be read as Parquet: ${messageOf(error)}`,
      "It may be cut short, or in another format.",
    );
  }
}

/** A value as it would be in JSON, except that bytes stay bytes. */
function plain(value: unknown): unknown {
  if (typeof value === "bigint") return losesDigits(String(value)) ? String(value) : Number(value);
  if (value instanceof Date) return value.toISOString();
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return value ?? null;
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, plain);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, plain(item)]));
}

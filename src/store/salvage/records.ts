// Every record in a SQLite file, found by reading each page by itself. SQLite walks down from the schema, so one bad page
// hides all that lies beneath it, and Bun's SQLite lacks the extension that recovers such a file.
import { freePages, type Pages } from "./pages.ts";

export type Value = null | number | string | Uint8Array;

export interface FoundRecord {
  /** Absent for an entry of an index, or a row of a table without rowids. */
  rowid?: number;
  values: Value[];
}

const [INDEX_INTERIOR, INDEX_LEAF, TABLE_LEAF] = [2, 10, 13];
/** The sizes of integers, by their serial types. */
const INTEGER_BYTES = [0, 1, 2, 3, 4, 6, 8];

/** Gives a function that reads SQLite's variable-length integers, and has the position after the last. */
function varintsAt(bytes: Buffer, start: number): { next(): number; at: number } {
  return {
    at: start,
    next() {
      let value = 0;
      for (let length = 1; ; length++) {
        const byte = bytes.readUInt8(this.at++);
        if (length === 9) return value * 256 + byte;
        value = value * 128 + (byte & 127);
        if (byte < 128) return value;
      }
    },
  };
}

function valueIn(bytes: Buffer, type: number): Value {
  if (type === 0) return null;
  if (type <= 5) return bytes.readIntBE(0, INTEGER_BYTES[type] as number);
  if (type === 6) return Number(bytes.readBigInt64BE());
  if (type === 7) return bytes.readDoubleBE();
  if (type <= 11) return type - 8;
  return type % 2 === 0 ? bytes : bytes.toString();
}

function valuesIn(payload: Buffer): Value[] {
  const header = varintsAt(payload, 0);
  const headerEnd = header.next();
  const values: Value[] = [];
  let at = headerEnd;
  while (header.at < headerEnd) {
    const type = header.next();
    const length = type >= 12 ? (type - 12) >>> 1 : type === 7 ? 8 : (INTEGER_BYTES[type] ?? 0);
    values.push(valueIn(payload.subarray(at, at + length), type));
    at += length;
  }
  if (at !== payload.length) throw new RangeError("the values do not fill the record");
  return values;
}

/** A long record goes on in a chain of pages. Where that breaks, the rest is zeros, which its checksum then shows. */
function payloadAt(pages: Pages, page: Buffer, start: number, length: number, inTable: boolean): Buffer {
  const { size } = pages;
  const mostLocal = inTable ? size - 35 : Math.floor(((size - 12) * 64) / 255) - 23;
  if (length <= mostLocal) return page.subarray(start, start + length);
  if (length > pages.count * size) throw new RangeError("the record is longer than the file");
  const leastLocal = Math.floor(((size - 12) * 32) / 255) - 23;
  const surplus = leastLocal + ((length - leastLocal) % (size - 4));
  const local = surplus <= mostLocal ? surplus : leastLocal;
  const payload = Buffer.alloc(length);
  let filled = page.copy(payload, 0, start, start + local);
  for (let next = page.readUInt32BE(start + local); next > 0 && next <= pages.count && filled < length; ) {
    const overflow = pages.read(next);
    filled += overflow.copy(payload, filled, 4);
    next = overflow.readUInt32BE(0);
  }
  return payload;
}

function recordAt(pages: Pages, page: Buffer, type: number, pointer: number): FoundRecord | undefined {
  try {
    const cell = varintsAt(page, page.readUInt16BE(pointer) + (type === INDEX_INTERIOR ? 4 : 0));
    const length = cell.next();
    const rowid = type === TABLE_LEAF ? cell.next() : undefined;
    return { rowid, values: valuesIn(payloadAt(pages, page, cell.at, length, type === TABLE_LEAF)) };
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

export function* recordsIn(pages: Pages): Generator<FoundRecord> {
  const free = freePages(pages);
  // The first page holds only the schema.
  for (let number = 2; number <= pages.count; number++) {
    if (free.has(number)) continue;
    const page = pages.read(number);
    const type = page.readUInt8(0);
    if (type !== INDEX_INTERIOR && type !== INDEX_LEAF && type !== TABLE_LEAF) continue;
    const pointers = type === INDEX_INTERIOR ? 12 : 8;
    for (let cell = 0, cells = page.readUInt16BE(3); cell < cells; cell++) {
      const record = recordAt(pages, page, type, pointers + 2 * cell);
      if (record) yield record;
    }
  }
}

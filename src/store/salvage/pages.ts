// A SQLite file as numbered pages. The layout is described at https://www.sqlite.org/fileformat2.html
import { closeSync, existsSync, fstatSync, openSync, readSync } from "node:fs";
import { PAGE_BYTES } from "../db/schema.ts";

export interface Pages extends Disposable {
  size: number;
  count: number;
  /** Pages count from 1. What lies past the end of the file reads as zeros. */
  read(number: number): Buffer;
}

const LOG_HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;

function bytesAt(file: number, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  readSync(file, bytes, 0, length, position);
  return bytes;
}

function pageSizeOf(file: number): number {
  const stated = bytesAt(file, 16, 2).readUInt16BE();
  return stated >= 512 && Number.isInteger(Math.log2(stated)) ? stated : PAGE_BYTES;
}

/** Where the write-ahead log holds the latest committed copy of each page that it has. */
function loggedPages(log: number, size: number): Map<number, number> {
  const salts = bytesAt(log, 16, 8);
  const committed = new Map<number, number>();
  const pending = new Map<number, number>();
  const frameBytes = FRAME_HEADER_BYTES + size;
  for (let at = LOG_HEADER_BYTES, end = fstatSync(log).size; at + frameBytes <= end; at += frameBytes) {
    const header = bytesAt(log, at, FRAME_HEADER_BYTES);
    // A frame with other salts is damaged, or is left from before the log started over.
    if (!header.subarray(8, 16).equals(salts)) continue;
    pending.set(header.readUInt32BE(0), at + FRAME_HEADER_BYTES);
    const endsCommit = header.readUInt32BE(4) !== 0;
    if (!endsCommit) continue;
    for (const [number, position] of pending) committed.set(number, position);
    pending.clear();
  }
  return committed;
}

export function openPages(path: string): Pages {
  const file = openSync(path, "r");
  const log = existsSync(`${path}-wal`) ? openSync(`${path}-wal`, "r") : undefined;
  const size = pageSizeOf(file);
  const logged = log === undefined ? new Map<number, number>() : loggedPages(log, size);
  return {
    size,
    // The log may hold pages that the file does not have yet, but no more of them than it has frames.
    count: Math.ceil(fstatSync(file).size / size) + logged.size,
    read(number) {
      const position = logged.get(number);
      return log !== undefined && position ? bytesAt(log, position, size) : bytesAt(file, (number - 1) * size, size);
    },
    [Symbol.dispose]() {
      closeSync(file);
      if (log !== undefined) closeSync(log);
    },
  };
}

/** The pages that are no longer in use. They still hold rows, as those were before they changed or moved. */
export function freePages(pages: Pages): Set<number> {
  const free = new Set<number>();
  const header = pages.read(1);
  if (!header.toString("latin1", 0, 15).startsWith("SQLite format 3")) return free;
  for (let trunk = header.readUInt32BE(32); trunk > 0 && trunk <= pages.count && !free.has(trunk); ) {
    const page = pages.read(trunk);
    const leaves = page.readUInt32BE(4);
    if (leaves > pages.size / 4 - 2) break;
    free.add(trunk);
    for (let index = 0; index < leaves; index++) free.add(page.readUInt32BE(8 + 4 * index));
    trunk = page.readUInt32BE(0);
  }
  return free;
}

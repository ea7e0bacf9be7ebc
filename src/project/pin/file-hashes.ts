import { closeSync, openSync, readSync, type Stats } from "node:fs";
import { resolve } from "node:path";
import { readNote, writeNote } from "./notes.ts";

/** A file that changed this lately could change again within one tick of its clock. */
const SETTLED_MS = 2000;
/** How the files that niceeval writes start, read as Latin-1. */
const OWN_OUTPUTS = [
  /^\{\s*"format":\s*"niceeval\b/,
  /^<!doctype html>.*<title>niceeval<\/title>/s,
  /^<\?xml[^>]*>\s*<testsuites name="niceeval"/,
  // A trajectory, whose session is a locator.
  /^\{\s*"schema_version":\s*"ATIF-[^"]*",\s*"session_id":\s*"@/,
  // A sheet to label, also as a spreadsheet saves it again.
  /^(\xEF\xBB\xBF)?"?locator\W+eval\W+conversation\W+label\b/,
];

export interface Hashed {
  /** As git names the same bytes, so that committing a file changes nothing. An `x` follows if it is executable. */
  hash: string;
  /** niceeval wrote it. */
  ownOutput?: true;
}

export interface FileHashes {
  of(path: string, stats: Stats): Hashed;
  save(): void;
}

/** Changes whenever the file does. */
export const stampOf = ({ size, mtimeMs, ctimeMs, ino }: Stats): string => `${size} ${mtimeMs} ${ctimeMs} ${ino}`;

/** Hashes files, and reads again only those whose stats have changed since an earlier run. */
export function fileHashes(root: string): FileHashes {
  type Known = Hashed & { stamp: string };
  let earlier: Map<string, Known> | undefined;
  const used = new Map<string, Known>();
  let unsaved = false;
  return {
    of(path, stats) {
      earlier ??= readNote<Known>(root, "hashes") ?? new Map();
      const stamp = stampOf(stats);
      const known = used.get(path) ?? earlier.get(path);
      const hashed = known?.stamp === stamp ? known : { ...hashFile(resolve(root, path), stats), stamp };
      if (stats.ctimeMs < Date.now() - SETTLED_MS) {
        used.set(path, hashed);
        unsaved ||= hashed !== known;
      }
      return hashed;
    },
    save() {
      if (unsaved) writeNote(root, "hashes", used);
      unsaved = false;
    },
  };
}

const chunk = Buffer.allocUnsafeSlow(256 * 1024);

function hashFile(path: string, { size, mode }: Stats): Hashed {
  const hasher = new Bun.CryptoHasher("sha1").update(`blob ${size}\0`);
  let file: number | undefined;
  let start: string | undefined;
  try {
    file = openSync(path, "r");
    for (let length = readSync(file, chunk); length > 0; length = readSync(file, chunk)) {
      start ??= chunk.toString("latin1", 0, Math.min(length, 1024));
      hasher.update(chunk.subarray(0, length));
    }
  } catch {
    return { hash: "unreadable" };
  } finally {
    if (file !== undefined) closeSync(file);
  }
  return {
    hash: hasher.digest("hex") + (mode & 0o100 ? "x" : ""),
    ownOutput: OWN_OUTPUTS.some((pattern) => pattern.test(start ?? "")) || undefined,
  };
}

// Remembers the files that commands such as `niceeval compare --markdown > comment.md` filled, so that pins leave them out.
import { existsSync, fstatSync, type Stats } from "node:fs";
import { resultsRoot } from "../root.ts";
import { stampOf } from "./file-hashes.ts";
import { notesFolder, readNote, writeNote } from "./notes.ts";

const NOTE = "printed";
const MOST_FILES = 500;

/** Call it before anything is printed, where standard output is a file. One that `>>` adds to is not all ours. */
export function notePrintedFile(): void {
  const root = resultsRoot();
  if (fstatSync(1).size > 0 || !existsSync(notesFolder(root))) return;
  process.on("exit", () => {
    const earlier = [...(readNote<true>(root, NOTE) ?? [])].slice(1 - MOST_FILES);
    writeNote(root, NOTE, new Map(earlier).set(stampOf(fstatSync(1)), true));
  });
}

/** Tells whether a file is still as such a command left it. */
export function printedFiles(root: string): (stats: Stats) => boolean {
  const stamps = readNote<true>(root, NOTE);
  return (stats) => stamps?.has(stampOf(stats)) === true;
}

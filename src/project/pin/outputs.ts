// Tells the files that runs write from those that people do. A run's own files must not change its pin. Only files that
// git does not track are ever taken for a run's, and where there is doubt they are taken for a person's.
import type { Stats } from "node:fs";
import { resolve } from "node:path";
import { type FileHashes, stampOf } from "./file-hashes.ts";
import { isLog, isProse, isSource, withoutIds } from "./file-kinds.ts";
import { readNote, writeNote } from "./notes.ts";
import { printedFiles } from "./printed-files.ts";
import { printedTo } from "./printed-to.ts";
import { statsOf } from "./tree.ts";

/** What is remembered of a file that changed during a run. */
interface Note {
  /**
   * - `always`: a report, or where output was printed.
   * - `output`: the run's, for as long as it has this stamp. A killed run leaves none.
   * - `created`, `changed`: a person may have done that, so it counts. The next run may show it to be an output.
   */
  kind: "always" | "output" | "created" | "changed";
  stamp?: string;
  /** An output that was once pinned goes on counting as it was then, so that the pin does not move. */
  hash?: string;
}

const isLeftOut = (note: Note | undefined): note is Note & { kind: "always" | "output" } =>
  note?.kind === "always" || note?.kind === "output";

export interface Outputs {
  /** What a file counts as in a pin: a hash, or undefined if it is left out. */
  countAs(path: string, stats: Stats, untracked: boolean): string | undefined;
  isReport(path: string): boolean;
  /** From now on, a file that is new or differs has changed during the run. `mayBeInput` is asked of new ones. */
  startRun(mayBeInput: (path: string) => boolean): void;
  /** From now on, a file that changes was written by one of the project's own reporters. */
  startReports(): void;
  /** `ended` says that the run will write no more. */
  save(ended: boolean): void;
}

/** `since` is when the project began to load. `reports` are the paths that this run's built-in reporters write. */
export function trackOutputs(root: string, hashes: FileHashes, since: number, reports: string[]): Outputs {
  const earlier = readNote<Note>(root, "outputs") ?? new Map<string, Note>();
  const notes = new Map<string, Note>(reports.map((path) => [path, { kind: "always" }]));
  const wasPrinted = printedFiles(root);
  const hashesAtStart = new Map<string, string>();
  let stage: "loading" | "running" | "reporting" = "loading";
  let mayBeInput: (path: string) => boolean;
  let isPrintedTo: ((stats: Stats) => boolean) | undefined;
  let earlierNames: Set<string> | undefined;

  const isSavedSinceLoad = ({ ctimeMs }: Stats): boolean => ctimeMs > since && ctimeMs <= Date.now() + 1;

  function isWrittenByRun(path: string, isNew: boolean): boolean {
    if (stage === "reporting" || isLog(path)) return true;
    if (isNew) {
      earlierNames ??= new Set(earlier.keys().map(withoutIds));
      return earlierNames.has(withoutIds(path)) || !mayBeInput(path);
    }
    // It changed during the last run too. That is what a person does who works on a program or a prompt meanwhile.
    const last = earlier.get(path)?.kind;
    return !isSource(path) && (last === "created" || (last === "changed" && !isProse(path)));
  }

  function noteChange(path: string): Note {
    const before = stage === "loading" ? undefined : hashesAtStart.get(path);
    const isNew = stage !== "loading" && before === undefined;
    return isWrittenByRun(path, isNew) ? { kind: "output", hash: before } : { kind: isNew ? "created" : "changed" };
  }

  /** What is known of a file as the run starts. A note is dropped once its file has been changed between runs. */
  function noteAtStart(path: string, stats: Stats, untracked: boolean): Note | undefined {
    isPrintedTo ??= printedTo();
    if (isPrintedTo(stats)) return { kind: "always" };
    const note = earlier.get(path);
    const stillHolds = note?.stamp === undefined || note.stamp === stampOf(stats) || isSavedSinceLoad(stats);
    if (untracked && stillHolds) return note;
    earlier.delete(path);
    return undefined;
  }

  return {
    countAs(path, stats, untracked) {
      const isLoading = stage === "loading";
      const known = notes.get(path) ?? (isLoading ? noteAtStart(path, stats, untracked) : undefined);
      if (isLeftOut(known)) return notes.getOrInsert(path, known).hash;
      const { hash, ownOutput } = hashes.of(path, stats);
      if (untracked && (ownOutput || wasPrinted(stats))) return undefined;
      if (isLoading) hashesAtStart.set(path, hash);
      const changed = isLoading ? isSavedSinceLoad(stats) : hashesAtStart.get(path) !== hash;
      const note = changed && untracked ? notes.getOrInsertComputed(path, noteChange) : undefined;
      if (isLeftOut(note)) return note.hash;
      // Code may have read what the file held before, so this hash must match no later one.
      return changed && isLoading ? `${hash} ${stats.ctimeMs}` : hash;
    },
    isReport: (path) => reports.includes(path),
    startRun(test) {
      mayBeInput = test;
      stage = "running";
    },
    startReports() {
      stage = "reporting";
    },
    save(ended) {
      if (notes.size + earlier.size === 0) return;
      // Another run may have added some, and another experiment's pin may cover others.
      const all = readNote<Note>(root, "outputs") ?? new Map<string, Note>();
      if (ended) for (const path of hashesAtStart.keys()) all.delete(path);
      for (const [path, note] of notes) {
        const stats = statsOf(resolve(root, path));
        const mayChangeAgain = note.kind === "always" || (note.kind === "output" && !ended);
        all.set(path, { ...note, stamp: mayChangeAgain || !stats ? undefined : stampOf(stats) });
      }
      // The notes of files that have gone are dropped, but not those of reports, which have yet to be written.
      for (const path of all.keys())
        if (ended && !reports.includes(path) && !statsOf(resolve(root, path))) all.delete(path);
      writeNote(root, "outputs", all);
    },
  };
}

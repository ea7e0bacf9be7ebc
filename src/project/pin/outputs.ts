// Tells the files that runs write from those that people do. A run's own files must not change its pin.
import type { Stats } from "node:fs";
import { resolve } from "node:path";
import { type FileHashes, stampOf } from "./file-hashes.ts";
import { readNote, writeNote } from "./notes.ts";
import { printedTo } from "./printed-to.ts";
import { statsOf } from "./tree.ts";

/** What is remembered of a file that changed during a run. */
interface Note {
  /**
   * - `always`: a report, or where output was printed.
   * - `output`: the run's, for as long as it has this stamp. A killed run leaves none.
   * - `suspect`: it was there before, so a person may have saved it. It is an output if the next run changes it too.
   */
  kind: "always" | "output" | "suspect";
  stamp?: string;
  /** An output that was once pinned goes on counting as it was then, so that the pin does not move. */
  hash?: string;
}

/** Names that programs write to as they run. */
export const LOG_LIKE = /\.(log|out|pid|tmp)$/;

export interface Outputs {
  /** What a file counts as in a pin: a hash, or undefined if it is left out. */
  countAs(path: string, stats: Stats, untracked: boolean): string | undefined;
  isReport(path: string): boolean;
  /** From now on, a file that is new or differs has changed during the run. */
  start(): void;
  /** `ended` says that the run will write no more. */
  save(ended: boolean): void;
}

/** `since` is when the project began to load. `reports` are the paths that this run's reporters write. */
export function trackOutputs(root: string, hashes: FileHashes, since: number, reports: string[]): Outputs {
  const earlier = readNote<Note>(root, "outputs") ?? new Map<string, Note>();
  const notes = new Map<string, Note>(reports.map((path) => [path, { kind: "always" }]));
  const atStart = new Map<string, string>();
  let isPrintedTo: ((stats: Stats) => boolean) | undefined;
  let started = false;

  function changedInRun(path: string, before: string | undefined): Note {
    const byRun = LOG_LIKE.test(path) || earlier.get(path)?.kind === "suspect" || (started && before === undefined);
    return notes.getOrInsert(path, byRun ? { kind: "output", hash: before } : { kind: "suspect" });
  }

  /** What is known of a file as the run starts. A note is dropped once its file has been changed between runs. */
  function noteAtStart(path: string, stats: Stats, untracked: boolean): Note | undefined {
    isPrintedTo ??= printedTo();
    if (isPrintedTo(stats)) return { kind: "always" };
    const note = earlier.get(path);
    if (note && untracked && (note.stamp === undefined || note.stamp === stampOf(stats) || isFresh(stats)))
      return note.kind === "suspect" ? undefined : note;
    earlier.delete(path);
    return undefined;
  }

  const isFresh = ({ ctimeMs }: Stats): boolean => ctimeMs > since && ctimeMs <= Date.now() + 1;

  return {
    countAs(path, stats, untracked) {
      const known = notes.get(path) ?? (started ? undefined : noteAtStart(path, stats, untracked));
      if (known && known.kind !== "suspect") return notes.getOrInsert(path, known).hash;
      const { hash, ownOutput } = hashes.of(path, stats);
      if (ownOutput && untracked) return undefined;
      if (!started) atStart.set(path, hash);
      const changed = started ? atStart.get(path) !== hash : isFresh(stats);
      const note = changed && untracked ? changedInRun(path, started ? atStart.get(path) : undefined) : undefined;
      if (note?.kind === "output") return note.hash;
      // Saved while the project was loading, so code may have read what it held before.
      return changed && !started ? `${hash} ${stats.ctimeMs}` : hash;
    },
    isReport: (path) => reports.includes(path),
    start() {
      started = true;
    },
    save(ended) {
      if (notes.size + earlier.size === 0) return;
      // Another run may have added some, and another experiment's pin may cover others.
      const all = readNote<Note>(root, "outputs") ?? new Map<string, Note>();
      for (const path of atStart.keys()) if (ended) all.delete(path);
      for (const [path, note] of notes) {
        const stats = statsOf(resolve(root, path));
        const open = note.kind === "always" || (note.kind === "output" && !ended);
        all.set(path, { ...note, stamp: open || !stats ? undefined : stampOf(stats) });
      }
      // Reports are written after this.
      for (const path of all.keys())
        if (ended && !reports.includes(path) && !statsOf(resolve(root, path))) all.delete(path);
      writeNote(root, "outputs", all);
    },
  };
}

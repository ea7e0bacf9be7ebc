// The list of what a pin covered is kept beside the store, so that a later run can name what has changed since.
import { existsSync, readdirSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { notesFolder, readNote, writeNote } from "./notes.ts";

/** By the path of a file, or the `$NAME` of a variable. */
export type Hashes = Map<string, string>;

type Changes = Map<string, "changed" | "was added" | "was removed">;

export interface PinnedList {
  /** It changes whenever a hash does. */
  name: string;
  hashes(): Hashes;
  changesFrom(before: Hashes): Changes;
  /** The same for the kept list with that name. It is empty if that list has gone. */
  changesSince(name: string): Changes;
  keep(): void;
}

/** A list of 50,000 files takes about a megabyte. */
const MOST_LISTS = 40;

/** `digest` is a text that differs whenever the hashes do. They are asked for only when they are needed. */
export function pinnedList(root: string, digest: string, hashes: () => Hashes): PinnedList {
  const name = Bun.hash(digest).toString(36);
  const known = new Map<string, Changes>();
  return {
    name,
    hashes,
    changesFrom: (before) => changesBetween(before, hashes()),
    changesSince: (earlier) =>
      known.getOrInsertComputed(earlier, () => {
        // The name may come from an imported run, and must not lead out of the folder.
        const before = /^\w+$/.test(earlier) ? readNote<string>(root, `${earlier}.list`) : undefined;
        return before ? changesBetween(before, hashes()) : new Map();
      }),
    keep: () => keepList(root, `${name}.list`, hashes),
  };
}

function changesBetween(before: Hashes, after: Hashes): Changes {
  const changes: Changes = new Map();
  for (const [name, hash] of after)
    if (before.get(name) !== hash) changes.set(name, before.has(name) ? "changed" : "was added");
  for (const name of before.keys()) if (!after.has(name)) changes.set(name, "was removed");
  return changes;
}

/** Past `MOST_LISTS`, those that have gone unused for longest are deleted. */
function keepList(root: string, file: string, hashes: () => Hashes): void {
  const folder = notesFolder(root);
  try {
    if (existsSync(join(folder, file))) {
      utimesSync(join(folder, file), new Date(), new Date());
      return;
    }
    writeNote(root, file, hashes());
    const lists = readdirSync(folder)
      .filter((name) => name.endsWith(".list"))
      .map((name) => ({ path: join(folder, name), usedAt: statSync(join(folder, name)).mtimeMs }));
    for (const { path } of lists.sort((a, b) => b.usedAt - a.usedAt).slice(MOST_LISTS)) rmSync(path);
  } catch {
    // Another run is pruning them too.
  }
}

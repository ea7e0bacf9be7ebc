// What pins remember between runs, in `.niceeval/pins/`. Losing any of it costs time or wording, and never a right answer.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { statsOf } from "./tree.ts";

/** A list of 50,000 files takes about a megabyte. */
const MOST_LISTS = 40;

const folderOf = (root: string): string => join(root, ".niceeval", "pins");

export function readNote<Value>(root: string, name: string): Map<string, Value> | undefined {
  try {
    return new Map(JSON.parse(Bun.zstdDecompressSync(readFileSync(join(folderOf(root), name))).toString()));
  } catch {
    return undefined;
  }
}

export function writeNote(root: string, name: string, note: Map<string, unknown>): void {
  const path = join(folderOf(root), name);
  const draft = `${path}.${process.pid}.tmp`;
  try {
    // On a worker there is no store, which would have told git to ignore the folder.
    if (mkdirSync(folderOf(root), { recursive: true })) writeFileSync(join(root, ".niceeval", ".gitignore"), "*\n");
    writeFileSync(draft, Bun.zstdCompressSync(JSON.stringify([...note]), { level: 1 }));
    renameSync(draft, path);
  } catch {
    // The store lies beside it, and reports a full disk or a folder that has gone.
  }
}

export function readList(root: string, name: string): Map<string, string> | undefined {
  return /^\w+$/.test(name) ? readNote(root, `${name}.list`) : undefined;
}

/** Keeps the list of what a pin covered, so that a later run can name what changed. The longest unused ones go. */
export function keepList(root: string, name: string, list: () => Map<string, string>): void {
  const folder = folderOf(root);
  try {
    if (statsOf(join(folder, `${name}.list`))) {
      utimesSync(join(folder, `${name}.list`), new Date(), new Date());
      return;
    }
    writeNote(root, `${name}.list`, list());
    const lists = readdirSync(folder)
      .filter((file) => file.endsWith(".list"))
      .map((file) => ({ path: join(folder, file), usedAt: statSync(join(folder, file)).mtimeMs }));
    for (const { path } of lists.sort((a, b) => b.usedAt - a.usedAt).slice(MOST_LISTS)) rmSync(path);
  } catch {
    // Another run is pruning them too.
  }
}

// What pins remember between runs, in `.niceeval/pins/`. Losing any of it costs time or wording, and never a right answer.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const notesFolder = (root: string): string => join(root, ".niceeval", "pins");

export function readNote<Value>(root: string, name: string): Map<string, Value> | undefined {
  try {
    return new Map(JSON.parse(Bun.zstdDecompressSync(readFileSync(join(notesFolder(root), name))).toString()));
  } catch {
    return undefined;
  }
}

export function writeNote(root: string, name: string, note: Map<string, unknown>): void {
  const path = join(notesFolder(root), name);
  const draft = `${path}.${process.pid}.tmp`;
  try {
    // On a worker there is no store, which would have told git to ignore the folder.
    if (mkdirSync(notesFolder(root), { recursive: true })) writeFileSync(join(root, ".niceeval", ".gitignore"), "*\n");
    writeFileSync(draft, Bun.zstdCompressSync(JSON.stringify([...note]), { level: 1 }));
    renameSync(draft, path);
  } catch {
    // The store lies beside it, and reports a full disk or a folder that has gone.
  }
}

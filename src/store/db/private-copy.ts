// SQLite cannot read a store from a read-only folder, and an older store cannot always be migrated where it is.
import { chmodSync, copyFileSync, existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { connect, isUnwritable } from "./connection.ts";
import { migrateCopy } from "./migrate.ts";

let last: { of: string; folder: string } | undefined;

function removeLast(): void {
  if (last) rmSync(last.folder, { recursive: true, force: true });
  last = undefined;
}
process.on("exit", removeLast);

function copy(from: string, to: string): void {
  try {
    using source = connect(from, { readonly: true });
    source.run("VACUUM INTO ?", [to]);
  } catch (error) {
    if (!isUnwritable(error)) throw error;
    // No process can be writing to it, or SQLite would have found the files that it needs.
    for (const suffix of ["", "-wal"].filter((suffix) => existsSync(from + suffix))) {
      copyFileSync(from + suffix, to + suffix);
      chmodSync(to + suffix, 0o600);
    }
  }
}

/** The path of an up-to-date copy of a store. It is made again once the store has changed, and removed at exit. */
export function privateCopy(path: string): string {
  const changedAt = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.mtimeMs;
  const of = [path, changedAt(path), changedAt(`${path}-wal`)].join();
  if (last?.of === of) return join(last.folder, basename(path));
  removeLast();
  last = { of: "", folder: mkdtempSync(join(tmpdir(), "niceeval-store-")) };
  const target = join(last.folder, basename(path));
  copy(path, target);
  migrateCopy(target);
  last.of = of;
  return target;
}

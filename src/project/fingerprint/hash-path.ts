import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { join } from "node:path";
import { contentHash } from "../../model/hash.ts";

/** The hash of a file's bytes, or of a folder's names, modes and bytes. It is `missing` when there is nothing there. */
export function hashPath(path: string): string {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (stat?.isFile()) return contentHash(readFileSync(path));
  if (!stat?.isDirectory()) return "missing";
  const entries = readdirSync(path, { withFileTypes: true }).map((entry) => {
    const inner = join(path, entry.name);
    if (entry.isSymbolicLink()) return `${entry.name}\0link\0${readlinkSync(inner)}`;
    return `${entry.name}\0${statSync(inner).mode & 0o100}\0${hashPath(inner)}`;
  });
  return contentHash(entries.sort().join("\0"));
}

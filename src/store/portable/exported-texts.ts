// The texts that travel with attempts. Of source, that is only an eval's own files and those that an assertion or an
// error points into. A store of format 1 also holds the application's, which must not leave it.
import { joinFingerprint, pathsOf, splitFingerprint } from "../../model/fingerprint.ts";
import { ownPrefix } from "../../project/load/discovery.ts";
import type { Store } from "../db/connection.ts";
import { soundBlob } from "../db/reach.ts";
import { storedIngredients } from "../read/history.ts";
import type { AttemptLine } from "./attempt-lines.ts";
import type { Line } from "./export-format.ts";

export interface TextExporter {
  /** Writes the text with this name, unless it has been written or is not in the store. */
  add(hash: string | undefined): void;
  /** Writes what the attempt's fingerprint covers, and the source that `show --source` prints for it. */
  addFor(attempt: AttemptLine): void;
}

function ownFilesAmong(paths: string[]): string[] {
  const evalFiles = paths.filter((path) => path.startsWith("evals/") && ownPrefix(path) !== path);
  return paths.filter((path) => evalFiles.some((file) => path.startsWith(ownPrefix(file))));
}

export function textExporter(store: Store, write: (line: Line<"text">) => void): TextExporter {
  const written = new Set<string>();
  function add(hash: string | undefined): void {
    if (hash === undefined || written.has(hash)) return;
    written.add(hash);
    const text = soundBlob(store, hash);
    if (text !== undefined) write({ hash, text });
  }

  /** Returns the hashes of all the files that the fingerprint names, by path. */
  function addListsOf(fingerprint: string): Map<string, string | undefined> {
    const { setup, source } = splitFingerprint(fingerprint);
    const ofEval = storedIngredients(store, source);
    const all = { ...storedIngredients(store, setup), ...ofEval };
    const hashes = new Map(pathsOf(all, "file").map((path) => [path, all[`file ${path}`]]));
    for (const list of [setup, source]) add(list);
    for (const path of ownFilesAmong(pathsOf(ofEval, "file"))) add(hashes.get(path));
    return hashes;
  }

  /** The attempts of one eval file mostly come together, and their fingerprints start alike. */
  let last: { start: string; hashes: Map<string, string | undefined> } | undefined;
  function addFor({ fingerprint, evidence: { outcome } }: AttemptLine): void {
    if (!last || !fingerprint.startsWith(last.start)) {
      const start = joinFingerprint({ ...splitFingerprint(fingerprint), row: "", pin: undefined });
      last = { start, hashes: addListsOf(fingerprint) };
    }
    for (const { file = "" } of outcome?.assertions ?? []) add(last.hashes.get(file));
    add(last.hashes.get(outcome?.error?.file ?? ""));
  }
  return { add, addFor };
}

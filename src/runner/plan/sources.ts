import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Evidence } from "../../model/attempt.ts";
import type { Catalog } from "../../model/catalog.ts";
import { type Fingerprint, splitFingerprint } from "../../model/fingerprint.ts";
import { contentHash } from "../../model/hash.ts";
import { MAX_STORED_SOURCE } from "../../project/fingerprint/closure.ts";
import { mask } from "../../secrets/mask.ts";
import { putBlob } from "../../store/db/blobs.ts";
import type { Store } from "../../store/db/store.ts";

/** The hashes of the files that have been dealt with. */
const tried = new WeakMap<Catalog, Set<string>>();

/**
 * Stores the imported files that an attempt's assertions or its error point into. Apart from the eval's own files, no
 * other source is stored, since exports would carry it.
 */
export function keepPointedSources(
  store: Store,
  root: string,
  catalog: Catalog,
  fingerprint: Fingerprint,
  evalFile: string,
  outcome: Evidence["outcome"] | string,
): void {
  const { assertions, error }: Evidence["outcome"] = typeof outcome === "string" ? JSON.parse(outcome) : outcome;
  for (const { file } of error ? [...assertions, error] : assertions) {
    if (file === undefined || file === evalFile) continue;
    const { setup, source } = splitFingerprint(fingerprint);
    const hash = catalog.ingredients[source]?.[`file ${file}`] ?? catalog.ingredients[setup]?.[`file ${file}`];
    const done = tried.getOrInsertComputed(catalog, () => new Set());
    if (hash === undefined || done.has(hash)) continue;
    done.add(hash);
    const bytes = bytesOf(resolve(root, file));
    // A file that was saved since is not the one that ran.
    if (bytes && bytes.length <= MAX_STORED_SOURCE && contentHash(bytes) === hash)
      putBlob(store, hash, mask(bytes.toString()));
  }
}

function bytesOf(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch {
    return undefined;
  }
}

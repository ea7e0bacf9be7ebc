// Where the snapshots of `prepare` are kept on the host, and when one still holds.
import { closeSync, existsSync, mkdirSync, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import * as z from "zod";
import { contentHash } from "../../model/hash.ts";
import { projectRoot } from "../../project/call-site.ts";
import { hashPath } from "../../project/fingerprint/hash-path.ts";
import { createWhole, removeFolder, snapshotsFolder } from "../../sandbox/folders.ts";

const Manifest = z.object({
  /** The host files that `prepare` uploaded, and their hashes. */
  files: z.record(z.string(), z.string()),
  gone: z.array(z.string()),
});
export type Manifest = z.infer<typeof Manifest>;

const nameOf = (parts: unknown): string => `s${contentHash(JSON.stringify(parts))}`;

/** Names the snapshot for one `state` of a `kind` of sandbox. Each experiment keeps only its latest of a kind. */
export function snapshotKey(kind: unknown, state: unknown): string {
  return join(snapshotsFolder(projectRoot), nameOf(kind), nameOf(state));
}

/** The finished snapshots of the same kind. Each folder is named `state-experiment`. */
function neighbours(key: string): string[] {
  const names = existsSync(dirname(key)) ? readdirSync(dirname(key)) : [];
  return names.filter((name) => !name.endsWith(".draft")).map((name) => join(dirname(key), name));
}

/** Whichever experiment made it. Its archive is open, so that it outlasts a newer one taking its place. */
export function findSnapshot(key: string): (Manifest & Disposable & { archive: Blob }) | undefined {
  for (const folder of neighbours(key).filter((path) => basename(path).startsWith(`${basename(key)}-`))) {
    try {
      const manifest = Manifest.parse(JSON.parse(readFileSync(join(folder, "manifest.json"), "utf8")));
      if (Object.entries(manifest.files).some(([path, hash]) => hashPath(resolve(projectRoot, path)) !== hash))
        continue;
      const archive = openSync(join(folder, "files.tar"), "r");
      return { ...manifest, archive: Bun.file(archive), [Symbol.dispose]: () => closeSync(archive) };
    } catch {
      // Damaged or just removed, it is made again.
    }
  }
  return undefined;
}

export async function saveSnapshot(
  key: string,
  experimentId: string,
  fill: (write: (chunk: Uint8Array) => void) => Promise<Manifest>,
): Promise<void> {
  const suffix = `-${nameOf(experimentId)}`;
  for (const outdated of neighbours(key)) if (outdated.endsWith(suffix)) await removeFolder(outdated);
  await createWhole(key + suffix, async (draft) => {
    mkdirSync(draft, { mode: 0o700 });
    const archive = openSync(join(draft, "files.tar"), "w");
    const manifest = await fill((chunk) => writeFileSync(archive, chunk)).finally(() => closeSync(archive));
    writeFileSync(join(draft, "manifest.json"), JSON.stringify(manifest));
  });
}

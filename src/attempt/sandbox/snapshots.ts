// Where the snapshots of `prepare` are kept on the host, and when one still holds.
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { contentHash } from "../../model/hash.ts";
import { isAlive, ownerOf } from "../../platform/owner.ts";
import { projectRoot } from "../../project/call-site.ts";
import { hashPath } from "../../project/fingerprint/hash-path.ts";
import { createWhole, removeFolder, snapshotsFolder } from "../../sandbox/folders.ts";

const Manifest = z.object({
  /** The host files that `prepare` uploaded, and their hashes. */
  files: z.record(z.string(), z.string()),
  gone: z.array(z.string()),
});
export type Manifest = z.infer<typeof Manifest>;

export type Snapshot = Manifest & Disposable & { archive: Blob };

const nameOf = (parts: unknown): string => `s${contentHash(JSON.stringify(parts))}`;

/** Names the snapshot for one `state` of a `kind` of sandbox. Each experiment keeps only its latest of a kind. */
export function snapshotKey(kind: unknown, state: unknown): string {
  return join(snapshotsFolder(projectRoot), nameOf(kind), nameOf(state));
}

/** Waits until no other attempt, in any live process, is making this snapshot. It gives what ends the claim. */
export async function claimSnapshot(key: string, signal: AbortSignal): Promise<() => void> {
  const claim = `${key}.claim`;
  mkdirSync(dirname(key), { recursive: true });
  while (!tryClaim(claim)) {
    await sleep(20);
    signal.throwIfAborted();
  }
  let held = true;
  return () => {
    if (held) rmSync(claim, { force: true });
    held = false;
  };
}

/** A claim is a link that names its process. One from another machine, as a CI cache may hold, counts as ended. */
function tryClaim(claim: string): boolean {
  try {
    symlinkSync(ownerOf(), claim);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
  try {
    if (!isAlive(readlinkSync(claim))) rmSync(claim, { force: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
  return false;
}

/** The finished snapshots of the same kind. Each folder is named `state-experiment`. */
function neighbours(key: string): string[] {
  const names = existsSync(dirname(key)) ? readdirSync(dirname(key)) : [];
  return names.filter((name) => !/\.(draft|claim)$/.test(name)).map((name) => join(dirname(key), name));
}

/** Whichever experiment made it. Its archive is open, so that it outlasts a newer one taking its place. */
export function findSnapshot(key: string): Snapshot | undefined {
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

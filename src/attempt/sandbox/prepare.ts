import { closeSync, existsSync, mkdirSync, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import { messageOf } from "../../model/errors.ts";
import { splitFingerprint } from "../../model/fingerprint.ts";
import { contentHash } from "../../model/hash.ts";
import { projectPath, projectRoot } from "../../project/call-site.ts";
import { hashPath } from "../../project/hash-path.ts";
import { createWhole, removeFolder, snapshotsFolder } from "../../sandbox/folders.ts";
import { listLayer, restoreLayer, saveLayer } from "../../sandbox/layer.ts";
import { partsOf } from "../../sandbox/provider.ts";
import { surfaceOf } from "../../sandbox/surface.ts";
import type { Attempt } from "../attempt.ts";
import type { Lease } from "./lease.ts";
import { untimedPhase } from "./untimed.ts";
import { attemptAsUser } from "./user.ts";

const PREPARE_LIMIT_MS = 60 * 60_000;

const Manifest = z.object({
  /** The host files that `prepare` uploaded, and their hashes. */
  files: z.record(z.string(), z.string()),
  gone: z.array(z.string()),
});
type Manifest = z.infer<typeof Manifest>;

/** Attempts that need one snapshot wait for the first of them to make it. */
const underWay = new Map<string, Promise<unknown>>();

/** Brings the sandbox to where the eval's `prepare` leaves it: from a snapshot of its changes, or else by running it. */
export function prepare(attempt: Attempt, lease: Lease): Promise<void> {
  return untimedPhase(attempt, "eval.prepare", PREPARE_LIMIT_MS, async () => {
    const { machine } = lease.instance;
    const folders = machine.snapshotFolders;
    if (!folders) return void (await run(attempt, lease));

    const [general, own] = await placesOf(attempt, lease);
    while (underWay.has(general)) await underWay.get(general);
    attempt.signal.throwIfAborted();
    if ((await restore(attempt, lease, general)) || (lease.used && (await restore(attempt, lease, own)))) return;

    // A shared sandbox may already hold some of what `prepare` makes, so the changes seen there suit it alone.
    const snapshot = lease.used ? own : general;
    const made = runAndSave(attempt, lease, folders, snapshot);
    const over = new Promise<void>((done) => attempt.onAbort.push(done));
    underWay.set(
      snapshot,
      Promise.race([made.catch(() => {}), over]).then(() => underWay.delete(snapshot)),
    );
    await made;
  });
}

/** For any sandbox of this kind, and for this very one. Each outer folder holds only its latest snapshot. */
async function placesOf({ job, plan }: Attempt, { provider, instance }: Lease): Promise<[string, string]> {
  const { source, row } = splitFingerprint(job.fingerprint);
  const { environment } = plan.definition;
  const kind = [job.evalId, await provider.ingredients(environment), environment, partsOf(provider).setups.map(String)];
  const folder = (...levels: unknown[]): string =>
    join(snapshotsFolder(projectRoot), ...levels.map((parts) => `s${contentHash(JSON.stringify(parts))}`));
  return [folder(kind, [source, row]), folder([kind, job.experimentId], instance.id)];
}

async function restore(attempt: Attempt, { instance }: Lease, snapshot: string): Promise<boolean> {
  const manifest = validManifest(snapshot);
  if (!manifest) return false;
  for (const [path, hash] of Object.entries(manifest.files)) attempt.usedFile(resolve(projectRoot, path), hash);
  await restoreLayer(instance.machine, manifest.gone, Bun.file(join(snapshot, "files.tar")));
  return true;
}

function validManifest(snapshot: string): Manifest | undefined {
  try {
    const manifest = Manifest.parse(JSON.parse(readFileSync(join(snapshot, "manifest.json"), "utf8")));
    const unchanged = Object.entries(manifest.files).every(
      ([path, hash]) => hashPath(resolve(projectRoot, path)) === hash,
    );
    return unchanged && existsSync(join(snapshot, "files.tar")) ? manifest : undefined;
  } catch {
    // Missing or damaged, it is made again.
    return undefined;
  }
}

/** Gives the host files that it uploaded. */
async function run(attempt: Attempt, lease: Lease): Promise<Manifest["files"]> {
  const files: Manifest["files"] = {};
  const { sandbox, killProcesses } = surfaceOf(lease.instance, {
    ...attemptAsUser(() => attempt),
    uploaded(path) {
      const hash = hashPath(path);
      files[projectPath(path)] = hash;
      attempt.usedFile(path, hash);
    },
  });
  attempt.progress("Preparing");
  try {
    await attempt.plan.definition.prepare?.(sandbox, attempt.context());
  } finally {
    // No snapshot holds a process, and the first attempt must be no different from the rest.
    await killProcesses();
  }
  return files;
}

async function runAndSave(attempt: Attempt, lease: Lease, folders: string[], snapshot: string): Promise<void> {
  const { machine } = lease.instance;
  const before = await listLayer(machine, folders);
  const files = await run(attempt, lease);
  attempt.signal.throwIfAborted();
  const outer = dirname(snapshot);
  try {
    const outdated = existsSync(outer) ? readdirSync(outer).filter((name) => !name.endsWith(".draft")) : [];
    for (const name of outdated) await removeFolder(join(outer, name));
    await createWhole(snapshot, async (draft) => {
      mkdirSync(draft, { mode: 0o700 });
      const archive = openSync(join(draft, "files.tar"), "w");
      const gone = await saveLayer(machine, folders, before, (chunk) => writeFileSync(archive, chunk)).finally(() =>
        closeSync(archive),
      );
      writeFileSync(join(draft, "manifest.json"), JSON.stringify({ files, gone } satisfies Manifest));
    });
  } catch (error) {
    attempt.diagnostic({
      code: "snapshot-failed",
      level: "warning",
      message: `prepare will run again. ${messageOf(error)}`,
    });
  }
}

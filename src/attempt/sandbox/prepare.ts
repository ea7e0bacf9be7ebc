import { resolve } from "node:path";
import { messageOf } from "../../model/errors.ts";
import { splitFingerprint } from "../../model/fingerprint.ts";
import { projectPath, projectRoot } from "../../project/call-site.ts";
import { hashPath } from "../../project/fingerprint/hash-path.ts";
import { listLayer, restoreLayer, saveLayer } from "../../sandbox/layer.ts";
import { surfaceOf } from "../../sandbox/surface.ts";
import type { Attempt } from "../attempt.ts";
import type { Lease } from "./lease.ts";
import { findSnapshot, type Manifest, saveSnapshot, snapshotKey } from "./snapshots.ts";
import { untimedPhase } from "./untimed.ts";
import { attemptAsUser } from "./user.ts";

const PREPARE_LIMIT_MS = 60 * 60_000;

/** Attempts that need one snapshot wait for the first of them to make it. */
const underWay = new Map<string, Promise<unknown>>();

/** Brings the sandbox to where the eval's `prepare` leaves it: from a snapshot of its changes, or else by running it. */
export function prepare(attempt: Attempt, lease: Lease): Promise<void> {
  return untimedPhase(attempt, "eval.prepare", PREPARE_LIMIT_MS, async () => {
    const { machine } = lease.instance;
    const folders = machine.snapshotFolders;
    if (!folders) return void (await run(attempt, lease));

    const [general, own] = await keysOf(attempt, lease);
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

/** For any sandbox that was set up in the same way, and for this very one. */
async function keysOf({ job, plan }: Attempt, { provider, instance, setup }: Lease): Promise<[string, string]> {
  const { source, row } = splitFingerprint(job.fingerprint);
  const { environment } = plan.definition;
  const kind = [job.evalId, await provider.ingredients(environment), environment];
  return [snapshotKey(kind, [source, row, setup]), snapshotKey([kind, "shared"], instance.id)];
}

async function restore(attempt: Attempt, { instance }: Lease, key: string): Promise<boolean> {
  using snapshot = findSnapshot(key);
  if (!snapshot) return false;
  for (const [path, hash] of Object.entries(snapshot.files)) attempt.usedFile(resolve(projectRoot, path), hash);
  await restoreLayer(instance.machine, snapshot.gone, snapshot.archive);
  return true;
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
  try {
    await saveSnapshot(snapshot, attempt.job.experimentId, async (write) => ({
      files,
      gone: await saveLayer(machine, folders, before, write),
    }));
  } catch (error) {
    attempt.diagnostic({
      code: "snapshot-failed",
      level: "warning",
      message: `prepare will run again. ${messageOf(error)}`,
    });
  }
}

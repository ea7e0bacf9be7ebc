import { resolve } from "node:path";
import { messageOf } from "../../model/errors.ts";
import { splitFingerprint } from "../../model/fingerprint.ts";
import { projectPath, projectRoot } from "../../project/call-site.ts";
import { hashPath } from "../../project/fingerprint/hash-path.ts";
import { sandboxApiOf } from "../../sandbox/api.ts";
import { listLayer, restoreLayer, saveLayer } from "../../sandbox/layer.ts";
import type { Attempt } from "../attempt.ts";
import { attemptAsCaller } from "./caller.ts";
import type { Lease } from "./lease.ts";
import { claimSnapshot, findSnapshot, type Manifest, type Snapshot, saveSnapshot, snapshotKey } from "./snapshots.ts";
import { untimedPhase } from "./untimed.ts";

const PREPARE_LIMIT_MS = 60 * 60_000;

/** Brings the sandbox to where the eval's `prepare` leaves it: from a snapshot of its changes, or else by running it. */
export function prepare(attempt: Attempt, lease: Lease): Promise<void> {
  return untimedPhase(attempt, "eval.prepare", PREPARE_LIMIT_MS, async () => {
    const { machine } = lease.instance;
    const folders = machine.snapshotFolders;
    if (!folders) return void (await run(attempt, lease));

    const [general, own] = await keysOf(attempt, lease);
    // Experiments run in separate processes. The first to get here makes the snapshot, and the others wait for it.
    const release = await claimSnapshot(general, attempt.signal);
    attempt.onAbort.push(release);
    try {
      attempt.signal.throwIfAborted();
      using found = findSnapshot(general) ?? (lease.used ? findSnapshot(own) : undefined);
      if (found || lease.used) release();
      if (found) return await restore(attempt, lease, found);
      // A shared sandbox may already hold some of what `prepare` makes, so the changes seen there suit it alone.
      await runAndSave(attempt, lease, folders, lease.used ? own : general);
    } finally {
      release();
    }
  });
}

/** For any sandbox that was set up in the same way, and for this very one. */
async function keysOf({ job, plan }: Attempt, { provider, instance, setup }: Lease): Promise<[string, string]> {
  const { source, row } = splitFingerprint(job.fingerprint);
  const { environment } = plan.definition;
  const kind = [job.evalId, await provider.ingredients(environment), environment];
  return [snapshotKey(kind, [source, row, setup]), snapshotKey([kind, "shared"], instance.id)];
}

async function restore(attempt: Attempt, { instance }: Lease, snapshot: Snapshot): Promise<void> {
  for (const [path, hash] of Object.entries(snapshot.files)) attempt.usedFile(resolve(projectRoot, path), hash);
  await restoreLayer(instance.machine, snapshot.gone, snapshot.archive);
}

/** Gives the host files that it uploaded. */
async function run(attempt: Attempt, lease: Lease): Promise<Manifest["files"]> {
  const files: Manifest["files"] = {};
  const { sandbox, killProcesses } = sandboxApiOf(lease.instance, {
    ...attemptAsCaller(() => attempt),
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

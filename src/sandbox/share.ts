import {
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  realpathSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { basename, dirname, join, posix, relative } from "node:path";
import { contentHash } from "../model/hash.ts";
import type { Machine } from "./driver.ts";
import { createWhole, toolsFolder } from "./folders.ts";
import { type Entry, exists, hostEntries, upload } from "./transfer.ts";

const sharedByMachine = new WeakMap<Machine, Map<string, Promise<string>>>();

/**
 * Makes a host file or folder available inside, and gives its path there. It is mounted where the provider can mount,
 * and uploaded elsewhere. Other sandboxes can see it too, so it suits programs and not an experiment's own files.
 */
export function shareWith(machine: Machine, hostPath: string): Promise<string> {
  const shared = sharedByMachine.getOrInsertComputed(machine, () => new Map());
  return shared.getOrInsertComputed(hostPath, () => share(machine, hostPath));
}

async function share(machine: Machine, hostPath: string): Promise<string> {
  if (machine.toolsDir) {
    const inTools = relative(toolsFolder(), hostPath);
    const mounted = posix.join(machine.toolsDir, inTools.startsWith("..") ? await stage(hostPath) : inTools);
    // An engine in a virtual machine or another container mounts its own folder of that name.
    if (machine.sharesFiles || (await exists(machine, mounted, { root: true }))) return mounted;
  }
  const uploaded = `/tmp/niceeval-tools/t${contentHash(hostPath)}/${basename(hostPath)}`;
  await upload(machine, hostEntries(hostPath, uploaded));
  return uploaded;
}

/** Copies it into the tools folder, once for as long as it stays the same, and gives its path within that. */
async function stage(hostPath: string): Promise<string> {
  const entries = hostEntries(realpathSync(hostPath), basename(hostPath));
  const stamps = entries.map((entry) => ("source" in entry ? statSync(entry.source).ctimeMs : 0));
  const name = `shared/s${contentHash(JSON.stringify([entries, stamps]))}`;
  const folder = join(toolsFolder(), name);
  if (!existsSync(folder)) {
    await createWhole(folder, async (draft) => {
      mkdirSync(draft);
      for (const entry of entries) copyEntry(entry, join(draft, entry.path));
    });
  }
  return posix.join(name, basename(hostPath));
}

function copyEntry(entry: Entry, to: string): void {
  mkdirSync(entry.type === "directory" ? to : dirname(to), { recursive: true });
  if (entry.type === "symlink") symlinkSync(entry.target, to);
  if (!("source" in entry)) return;
  copyFileSync(entry.source, to, constants.COPYFILE_FICLONE);
  // The sandbox's user may be another than the host's.
  chmodSync(to, entry.mode & 0o100 ? 0o755 : 0o644);
}

import { chmodSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { isAlive, ownerOf } from "../platform/owner.ts";

/** The executor starts in the project root, and loads this before any test can change directory. */
export const projectFolder: string = process.cwd();

export const isWithin = (path: string, folder: string): boolean => `${path}/`.startsWith(join(folder, "/"));

/** What is kept on the host between runs, for all projects. */
export function cacheFolder(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "niceeval");
}

/** Every sandbox that can mount a folder sees this one, read-only. */
export function toolsFolder(): string {
  const folder = join(cacheFolder(), "tools");
  mkdirSync(folder, { recursive: true });
  return folder;
}

export const snapshotsFolder = (root: string): string => join(root, ".niceeval", "snapshots");

export const TOOLS_MOUNT = "/run/niceeval/tools";

/** Makes a file or folder under another name and then moves it into place, so that no process sees half of it. */
export async function createWhole(path: string, fill: (draft: string) => Promise<unknown>): Promise<void> {
  const parent = dirname(path);
  const draft = join(parent, `${crypto.randomUUID()}+${ownerOf().replaceAll("/", "+")}.draft`);
  mkdirSync(parent, { recursive: true });
  // A process that was killed could not remove its own.
  for (const name of readdirSync(parent)) {
    const owner = /\+(.+)\.draft$/.exec(name)?.[1]?.replaceAll("+", "/");
    if (owner && isAlive(owner) === false) await removeFolder(join(parent, name)).catch(() => {});
  }
  try {
    await fill(draft);
    renameSync(draft, path);
  } catch (error) {
    // Another process made the same folder first.
    if ((error as NodeJS.ErrnoException).code !== "ENOTEMPTY") throw error;
  } finally {
    await removeFolder(draft);
  }
}

/** Removes a folder, even one with read-only folders inside, as Go's module cache has. It follows no link. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(() => {
    unlock(folder);
    return remove();
  });
}

function unlock(folder: string): void {
  chmodSync(folder, 0o700);
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) unlock(join(folder, entry.name));
  }
}

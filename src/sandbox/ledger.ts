import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { isAlive } from "../platform/owner.ts";
import { networkField } from "./network/setting.ts";

/** Written before a sandbox is created and removed after it is, so that no crash can leave one that nobody knows of. */
export const LedgerEntry = z.object({
  id: z.string().regex(/^niceeval-[a-z0-9]+$/),
  sandboxId: z.string(),
  provider: z.string(),
  address: z.record(z.string(), z.string()),
  networks: z.object({ own: networkField, experiment: networkField }).default({}),
  owner: z.string(),
  createdAt: z.number(),
  experimentId: z.string().optional(),
  evalId: z.string().optional(),
  /** The attempt that it was kept for. */
  locator: z.string().optional(),
});
export type LedgerEntry = z.infer<typeof LedgerEntry>;

export type SandboxState = "running" | "kept" | "orphaned";

export const ledgerFolder = (root: string): string => join(root, ".niceeval", "sandboxes");
const fileOf = (root: string, id: string): string => join(ledgerFolder(root), `${id}.json`);

/**
 * Adds the entry as a new last line of the sandbox's file. A crash can then cut only that line short, and replacing the
 * file would make ext4 write it to the disk at once, which costs an attempt a millisecond.
 */
export function record(root: string, entry: LedgerEntry): void {
  mkdirSync(ledgerFolder(root), { recursive: true });
  appendFileSync(fileOf(root, entry.id), `\n${JSON.stringify(entry)}`);
}

export function forget(root: string, id: string): void {
  rmSync(fileOf(root, id), { force: true });
}

/** Oldest first. */
export function readLedger(root: string): LedgerEntry[] {
  const folder = ledgerFolder(root);
  const entries = (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const entry = latestEntryIn(join(folder, name));
    return entry && fileOf(root, entry.id) === join(folder, name) ? [entry] : [];
  });
  return entries.sort((a, b) => a.createdAt - b.createdAt);
}

function latestEntryIn(file: string): LedgerEntry | undefined {
  try {
    return LedgerEntry.parse(Bun.JSONL.parse(readFileSync(file, "utf8")).at(-1));
  } catch {
    // Its owner has just removed it, or it is not one of ours.
    return undefined;
  }
}

/** Nothing can be known of another machine's process, so it counts as live. */
export function stateOf({ owner, locator }: LedgerEntry): SandboxState {
  if (locator) return "kept";
  return isAlive(owner) === false ? "orphaned" : "running";
}

import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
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

export function record(root: string, entry: LedgerEntry): void {
  const file = join(ledgerFolder(root), entry.id);
  mkdirSync(ledgerFolder(root), { recursive: true });
  writeFileSync(`${file}.draft`, JSON.stringify(entry));
  renameSync(`${file}.draft`, `${file}.json`);
}

export function forget(root: string, id: string): void {
  rmSync(join(ledgerFolder(root), `${id}.json`), { force: true });
}

/** Oldest first. */
export function readLedger(root: string): LedgerEntry[] {
  const folder = ledgerFolder(root);
  const entries = (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => {
    try {
      const entry = LedgerEntry.parse(JSON.parse(readFileSync(join(folder, name), "utf8")));
      return name === `${entry.id}.json` ? [entry] : [];
    } catch {
      // Its owner has just removed it, or it is not one of ours.
      return [];
    }
  });
  return entries.sort((a, b) => a.createdAt - b.createdAt);
}

/** Nothing can be known of another machine's process, so it counts as live. */
export function stateOf({ owner, locator }: LedgerEntry): SandboxState {
  if (locator) return "kept";
  return isAlive(owner) === false ? "orphaned" : "running";
}

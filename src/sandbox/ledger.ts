import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import * as z from "zod";

const Owner = z.object({ pid: z.number().int().positive(), started: z.string().optional(), host: z.string() });
type Owner = z.infer<typeof Owner>;

/** Written before a sandbox is created and removed after it is, so that no crash can leave one that nobody knows of. */
export const LedgerEntry = z.object({
  id: z.string().regex(/^niceeval-[a-z0-9]+$/),
  sandboxId: z.string(),
  provider: z.string(),
  address: z.record(z.string(), z.string()),
  owner: Owner,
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

let self: Owner | undefined;

export function thisProcess(): Owner {
  // Containers that share a project folder and a host name still number their processes apart.
  const namespace = (): string => (existsSync("/proc/self/ns/pid") ? ` ${readlinkSync("/proc/self/ns/pid")}` : "");
  self ??= { pid: process.pid, started: startTime(process.pid), host: hostname() + namespace() };
  return self;
}

export function stateOf({ owner, locator }: LedgerEntry): SandboxState {
  if (locator) return "kept";
  // Nothing can be known of another machine's process, so it counts as live.
  if (owner.host !== thisProcess().host) return "running";
  return (owner.started ? startTime(owner.pid) === owner.started : isAlive(owner.pid)) ? "running" : "orphaned";
}

/** It tells a live process from a later one with the same number. Only Linux has it. */
function startTime(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  } catch {
    return undefined;
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

import { join } from "node:path";
import type { Command } from "commander";
import { UserError } from "../model/errors.ts";
import { loadEnvFile } from "../project/env-file.ts";
import { requireProjectRoot } from "../project/root.ts";
import { harmless, oneLine, table } from "../report/text.ts";
import { driverOf, removeSandboxes } from "../runner/pool/sandboxes.ts";
import { cacheFolder, removeFolder, snapshotsFolder } from "../sandbox/folders.ts";
import { forget, type LedgerEntry, readLedger, stateOf } from "../sandbox/ledger.ts";
import { mask } from "../secrets/mask.ts";
import { formatDuration } from "../text/format.ts";

const SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"];

export function declare(command: Command): void {
  command
    .command("list")
    .description("List this project's running, kept and orphaned sandboxes")
    .option("--json", "print one JSON document")
    .action(list);
  command
    .command("enter")
    .description("Open a shell in a kept sandbox")
    .argument("<sandbox>", "its attempt's @locator, or its id")
    .argument("[command...]", "a program to run instead, after --")
    .action(enter);
  command
    .command("stop")
    .description("Remove kept sandboxes")
    .argument("[sandbox...]", "@locators or ids")
    .option("--all", "every one that is not in use")
    .option("--forget", "only drop the record of one that is gone already")
    .action(stop);
  command
    .command("prune")
    .description("Remove the sandboxes that a killed invocation left")
    .option("--cache", "also delete this project's snapshots, and all cached repositories and tools")
    .action(prune);
}

function list({ json }: { json?: boolean }): void {
  const sandboxes = readLedger(requireProjectRoot()).map((entry) => {
    const { id, sandboxId, provider, experimentId = null, evalId = null, locator = null } = entry;
    const createdAt = new Date(entry.createdAt).toISOString();
    return { id, sandboxId, provider, state: stateOf(entry), experimentId, evalId, locator, createdAt };
  });
  const rows = sandboxes.map(({ id, provider, state, experimentId, evalId, locator, createdAt }) =>
    [locator, id, provider, state, experimentId, evalId, formatDuration(Date.now() - Date.parse(createdAt))].map(
      (cell) => oneLine(cell ?? "-", 60),
    ),
  );
  if (json) console.log(JSON.stringify({ format: "niceeval.sandboxes", schemaVersion: 1, sandboxes }, null, 2));
  else if (rows.length === 0)
    console.log("There are no sandboxes. To keep those of attempts that fail: niceeval exp --keep-sandbox");
  else console.log(table([["attempt", "id", "provider", "state", "experiment", "eval", "age"], ...rows]).join("\n"));
}

function find(root: string, name: string): LedgerEntry {
  const locator = `@${name.replace(/^@/, "").toLowerCase()}`;
  const entry = readLedger(root).find(
    (other) => other.locator === locator || [other.id, other.sandboxId].includes(name),
  );
  if (entry) return entry;
  throw new UserError(`There is no sandbox ${name}.`, {
    fix: "`niceeval exp --keep-sandbox` keeps those of attempts that do not pass. To see them: niceeval sandbox list",
  });
}

async function enter(name: string, command: string[]): Promise<void> {
  const entry = find(requireProjectRoot(), name);
  const driver = await driverOf(entry);
  if (!driver?.enter) {
    throw new UserError(`Only local and Docker sandboxes can be entered, and this one is ${entry.provider}'s.`, {
      fix: `Use the provider's own tools, with the id ${entry.sandboxId}.`,
    });
  }
  process.exitCode = await driver.enter(entry.sandboxId, command.length > 0 ? command : SHELL, entry.networks);
}

async function stop(names: string[], flags: { all?: boolean; forget?: boolean }): Promise<void> {
  const root = requireProjectRoot();
  if (names.length > 0 === Boolean(flags.all)) {
    throw new UserError("Name the sandboxes to remove, or pass --all.", { fix: "To see them: niceeval sandbox list" });
  }
  const entries = flags.all
    ? readLedger(root).filter((entry) => stateOf(entry) !== "running")
    : names.map((name) => find(root, name));
  if (!flags.forget) return remove(root, entries);
  for (const { id } of entries) forget(root, id);
  console.log(`Forgot ${count(entries)}.`);
}

async function prune({ cache }: { cache?: boolean }): Promise<void> {
  const root = requireProjectRoot();
  const { orphaned = [], kept, running } = Object.groupBy(readLedger(root), stateOf);
  await remove(root, orphaned);
  if (kept)
    console.log(`Left ${count(kept)} that --keep-sandbox kept. To remove those too: niceeval sandbox stop --all`);
  if (!cache) return;
  if (running) throw inUse(running);
  for (const folder of [snapshotsFolder(root), join(cacheFolder(), "repos"), join(cacheFolder(), "tools")])
    await removeFolder(folder);
  console.log("Deleted the snapshots, and the cached repositories and tools.");
}

const count = ({ length }: LedgerEntry[]): string => `${length} ${length === 1 ? "sandbox" : "sandboxes"}`;

function inUse(entries: LedgerEntry[]): UserError {
  return new UserError(`An invocation that is still running is using ${entries.map(({ id }) => id).join(", ")}.`, {
    fix: "Let it finish, or stop it with Ctrl-C.",
  });
}

async function remove(root: string, entries: LedgerEntry[]): Promise<void> {
  const live = entries.filter((entry) => stateOf(entry) === "running");
  if (live.length > 0) throw inUse(live);
  loadEnvFile(root);
  const removed = await removeSandboxes(root, entries, (message) => {
    console.error(harmless(mask(`error: ${message}`)));
    process.exitCode = 2;
  });
  console.log(`Removed ${count(removed)}.`);
}

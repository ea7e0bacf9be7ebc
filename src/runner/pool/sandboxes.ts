import { messageOf, UserError } from "../../model/errors.ts";
import type { Driver } from "../../sandbox/driver.ts";
import { forget, type LedgerEntry, readLedger, stateOf } from "../../sandbox/ledger.ts";
import { killUnlessAnswered } from "../recovery/watchdog.ts";
import { startExecutor } from "./executor-process.ts";

const REMOVAL_LIMIT_MS = 60_000;

/** The built-in driver that made it, which needs no project code. */
export async function driverOf({ address }: LedgerEntry): Promise<Omit<Driver, "create"> | undefined> {
  if (address.driver === "local") return (await import("../../sandbox/local/driver.ts")).driverAt(address);
  if (address.driver === "docker") return (await import("../../sandbox/docker/driver.ts")).driverAt(address);
  return undefined;
}

async function removeSandbox(root: string, entry: LedgerEntry): Promise<void> {
  const { address, provider, sandboxId, experimentId, evalId } = entry;
  const driver = await driverOf(entry);
  if (driver) await driver.destroy?.(sandboxId);
  else if (address.driver === "project" && experimentId && evalId) {
    const executor = startExecutor(root);
    const destroyed = executor.ask("destroySandbox", { experimentId, evalId, provider, sandboxId });
    await killUnlessAnswered(executor, REMOVAL_LIMIT_MS, destroyed).finally(executor.kill);
  } else {
    // No later try could do better, so this is said once.
    forget(root, entry.id);
    throw new UserError("niceeval has no `destroy` to call for it. If it is still there, remove it yourself.", {
      code: "forgotten",
    });
  }
  forget(root, entry.id);
}

/** Removes them side by side, and gives those that went. `warn` hears of the others. */
export async function removeSandboxes(
  root: string,
  entries: LedgerEntry[],
  warn: (message: string) => void,
): Promise<LedgerEntry[]> {
  const attempt = async (entry: LedgerEntry): Promise<LedgerEntry[]> => {
    try {
      await removeSandbox(root, entry);
      return [entry];
    } catch (error) {
      const again =
        (error as UserError).code === "forgotten"
          ? ""
          : `\nIf it is gone already: niceeval sandbox stop --forget ${entry.id}`;
      warn(`The ${entry.provider} sandbox ${entry.sandboxId} was not removed: ${messageOf(error)}${again}`);
      return [];
    }
  };
  return (await Promise.all(entries.map(attempt))).flat();
}

/** Sweeps take turns, so that no sandbox is destroyed twice. */
let sweeping: Promise<unknown> = Promise.resolve();

/** Removes the sandboxes whose executors are dead. It never rejects. */
export async function sweepSandboxes(root: string, warn: (message: string) => void): Promise<void> {
  const orphans = (): LedgerEntry[] => readLedger(root).filter((entry) => stateOf(entry) === "orphaned");
  sweeping = sweeping.then(() => removeSandboxes(root, orphans(), warn)).catch((error) => warn(messageOf(error)));
  await sweeping;
}

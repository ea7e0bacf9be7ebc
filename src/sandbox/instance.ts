import { ownerOf } from "../platform/owner.ts";
import type { Driver, Machine, MachineRequest } from "./driver.ts";
import { projectFolder } from "./folders.ts";
import { forget, type LedgerEntry, record } from "./ledger.ts";
import { partsOf, type SandboxProvider } from "./provider.ts";

export type Labels = Pick<LedgerEntry, "experimentId" | "evalId">;

/** A running sandbox that the ledger knows of. */
export interface Instance {
  readonly id: string;
  readonly sandboxId: string;
  readonly machine: Machine;
  remove(): Promise<void>;
  label(labels: Labels): void;
  /** Leaves it for `sandbox enter`. */
  keep(labels: Labels & { locator: string }): Promise<void>;
}

export async function startInstance(
  provider: SandboxProvider,
  request: Omit<MachineRequest, "id">,
  labels: Labels = {},
): Promise<Instance> {
  const driver: Driver = await partsOf(provider).driver();
  request.signal.throwIfAborted();
  const id = `niceeval-${crypto.getRandomValues(Buffer.alloc(6)).toHex()}`;
  const entry: LedgerEntry = {
    id,
    sandboxId: id,
    provider: provider.name,
    address: driver.address,
    owner: ownerOf(),
    createdAt: Date.now(),
    ...labels,
  };
  record(projectFolder, entry);

  let machine: Machine;
  try {
    machine = await driver.create({ ...request, id });
  } catch (error) {
    // What stopped the creation is what to report, and will mostly stop this too.
    await (async () => driver.destroy?.(id))().catch(() => {});
    forget(projectFolder, id);
    throw error;
  }
  if (machine.sandboxId) record(projectFolder, Object.assign(entry, { sandboxId: machine.sandboxId }));

  return {
    id,
    sandboxId: entry.sandboxId,
    machine,
    label: (more) => record(projectFolder, Object.assign(entry, more)),
    async remove() {
      try {
        await machine.stop?.();
      } finally {
        await driver.destroy?.(entry.sandboxId);
        forget(projectFolder, id);
      }
    },
    async keep(more) {
      record(projectFolder, { ...entry, ...more });
      if (driver.enter) await machine.stop?.();
    },
  };
}

import { UserError } from "../model/errors.ts";
import { withDeadline } from "../platform/deadline.ts";
import { ownerOf } from "../platform/owner.ts";
import type { Driver, InstanceRequest, Machine } from "./driver.ts";
import { projectFolder } from "./folders.ts";
import { forget, type LedgerEntry, record } from "./ledger.ts";
import type { SandboxNetwork } from "./network/network.ts";
import { modeOf } from "./network/setting.ts";
import { partsOf, type SandboxProvider } from "./provider.ts";

const CREATE_LIMIT_MS = 10 * 60_000;

export type Labels = Pick<LedgerEntry, "experimentId" | "evalId">;

export type NetworkedMachine = Machine & { readonly network: SandboxNetwork };

/** A running sandbox that the ledger knows of. */
export interface Instance {
  readonly id: string;
  readonly sandboxId: string;
  readonly machine: NetworkedMachine;
  remove(): Promise<void>;
  label(labels: Labels): void;
  /** Leaves it for `sandbox enter`. */
  keep(labels: Labels & { locator: string }): Promise<void>;
}

export async function startInstance(
  provider: SandboxProvider,
  request: InstanceRequest,
  labels: Labels = {},
): Promise<Instance> {
  const { networks } = partsOf(provider);
  const driver: Driver = await partsOf(provider).driver();
  const { openNetwork } = await import("./network/network.ts");
  await driver.fetchImages?.(request);
  request.signal.throwIfAborted();
  const id = `niceeval-${crypto.getRandomValues(Buffer.alloc(6)).toHex()}`;
  const entry: LedgerEntry = {
    id,
    sandboxId: id,
    provider: provider.name,
    address: driver.address,
    networks,
    owner: ownerOf(),
    createdAt: Date.now(),
    ...labels,
  };
  record(projectFolder, entry);

  let made: Machine | undefined;
  let network: SandboxNetwork | undefined;
  async function stop(): Promise<void> {
    network?.close();
    await made?.stop?.();
  }
  const destroy = async (): Promise<unknown> => driver.destroy?.(entry.sandboxId);
  async function remove(): Promise<void> {
    await stop().finally(() => destroy().then(() => forget(projectFolder, id)));
  }

  async function create(signal: AbortSignal): Promise<NetworkedMachine> {
    try {
      made = await driver.create({ ...request, signal, id, network: modeOf(networks) });
      if (made.sandboxId) record(projectFolder, Object.assign(entry, { sandboxId: made.sandboxId }));
      signal.throwIfAborted();
      network = await openNetwork(made, networks);
      await made.start?.(network.variables);
      signal.throwIfAborted();
      return Object.assign(made, { network });
    } catch (error) {
      // What stopped the creation is what to report, and will mostly stop this too.
      await remove().catch(() => made || forget(projectFolder, id));
      throw error;
    }
  }
  const late = new AbortController();
  const machine = await withDeadline(create(AbortSignal.any([request.signal, late.signal])), CREATE_LIMIT_MS, () => {
    const fix = "Check that its engine or service answers, and that its services become healthy.";
    late.abort(
      new UserError(`The ${provider.name} sandbox was not ready within 10 minutes.`, { code: "sandbox-busy", fix }),
    );
    throw late.signal.reason;
  });

  return {
    id,
    sandboxId: entry.sandboxId,
    machine,
    label: (more) => record(projectFolder, Object.assign(entry, more)),
    remove,
    async keep(more) {
      record(projectFolder, { ...entry, ...more });
      if (driver.enter) await stop();
      else machine.network.close();
    },
  };
}

// Starts spare sandboxes ahead of need and removes used ones in the background, so that attempts wait for neither.
import { setImmediate } from "node:timers/promises";
import type { InstanceRequest } from "./driver.ts";
import { type Instance, type Labels, startInstance } from "./instance.ts";
import { partsOf, type SandboxProvider } from "./provider.ts";

const background = new Set<Promise<unknown>>();
/** By provider and environment. A key with no spare has been asked for once. */
const spares = new Map<SandboxProvider, Map<string | undefined, Promise<Instance | undefined> | undefined>>();

/**
 * Work that nothing waits for until `awaitBackground`. A sandbox that cannot be removed stays in the ledger, so the
 * supervisor tries again, and says why if it cannot either.
 */
export function inBackground(work: Promise<unknown>): void {
  const tracked = work.catch(() => {}).finally(() => background.delete(tracked));
  background.add(tracked);
}

/** A new sandbox. If `request.signal` is aborted while it is being made, it is removed as soon as it is there. */
export function takeInstance(provider: SandboxProvider, request: InstanceRequest, labels: Labels): Promise<Instance> {
  const taken = take(provider, request, labels).then((instance) => {
    if (request.signal.aborted) inBackground(instance.remove());
    request.signal.throwIfAborted();
    return instance;
  });
  inBackground(taken);
  return taken;
}

async function take(provider: SandboxProvider, request: InstanceRequest, labels: Labels): Promise<Instance> {
  const { keepsSpare } = await partsOf(provider).driver();
  const ready = spares.getOrInsertComputed(provider, () => new Map());
  const { environment } = request;
  const spare = ready.get(environment);
  // The second request is the first sign that there will be many.
  const needsSpare = keepsSpare && ready.has(environment);
  ready.set(environment, undefined);

  const instance = await spare;
  instance?.label(labels);
  const taken = instance ?? (await startInstance(provider, request, labels));
  if (needsSpare && !ready.get(environment) && !request.signal.aborted && spareCount() < MAX_SPARES) {
    const spareRequest = { ...request, signal: new AbortController().signal, progress() {} };
    // The attempt gets its first command under way before this takes a turn.
    const next = setImmediate().then(() =>
      startInstance(provider, spareRequest, { experimentId: labels.experimentId }),
    );
    ready.set(
      environment,
      next.catch(() => undefined),
    );
  }
  return taken;
}

/** Evals that each have an image of their own must not each leave a sandbox idle. */
const MAX_SPARES = 4;
const spareCount = (): number => [...spares.values()].flatMap((ready) => [...ready.values()]).filter(Boolean).length;

/** Waits for all that is going on in the background. With `isFinal`, it removes the spares too. */
export async function awaitBackground(isFinal: boolean): Promise<void> {
  do {
    for (const ready of isFinal ? spares.values() : []) {
      for (const spare of ready.values()) inBackground(Promise.resolve(spare).then((instance) => instance?.remove()));
      ready.clear();
    }
    await Promise.all(background);
  } while (isFinal && background.size > 0);
}

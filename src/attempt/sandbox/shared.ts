// With `sandboxReuse`, an experiment's attempts take turns on one sandbox for each provider and environment.
import type { SandboxProvider } from "../../sandbox/provider.ts";
import type { Attempt } from "../attempt.ts";
import type { Lease } from "./lease.ts";

export interface SharedSandbox {
  /** Absent until an attempt has set one up, and after it has been kept or has broken. */
  lease: Lease | undefined;
  readonly experimentId: string;
  readonly provider: SandboxProvider;
  readonly environment: string | undefined;
  /** Settles when the last attempt in line has left. */
  free: Promise<unknown>;
}

let allShared: SharedSandbox[] = [];

/** Joins the line. `leave` must be called whether or not `turn` was reached. */
export function queueForShared(
  attempt: Attempt,
  provider: SandboxProvider,
): { turn: Promise<SharedSandbox>; leave(): void } {
  const { experimentId } = attempt.job;
  const { environment } = attempt.plan.definition;
  const shared = allShared.find(
    (other) => other.experimentId === experimentId && other.provider === provider && other.environment === environment,
  ) ?? { experimentId, provider, environment, lease: undefined, free: Promise.resolve() };
  if (!allShared.includes(shared)) allShared.push(shared);
  const before = shared.free;
  const left = Promise.withResolvers<void>();
  shared.free = Promise.all([before, left.promise]);
  return { turn: before.then(() => shared), leave: left.resolve };
}

export async function endShared(experimentId: string | undefined): Promise<void> {
  const ending = allShared.filter((shared) => experimentId === undefined || shared.experimentId === experimentId);
  allShared = allShared.filter((shared) => !ending.includes(shared));
  await Promise.all(
    ending.map(async (shared) => {
      await shared.free;
      if (!shared.lease) return;
      const { diagnostics, supervisor } = shared.lease.attempt;
      const stored = diagnostics.length;
      await shared.lease.end(false);
      // Its last attempt has been reported, so nobody would read these there.
      for (const { message } of diagnostics.slice(stored)) supervisor.tell({ type: "warning", message });
    }),
  );
}

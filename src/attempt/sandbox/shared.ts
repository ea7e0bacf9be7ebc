// With `sandboxReuse`, an experiment's attempts take turns on one sandbox for each provider and environment.
import type { SandboxProvider } from "../../sandbox/provider.ts";
import type { Attempt } from "../attempt.ts";
import type { Lease } from "./lease.ts";

export interface Seat {
  /** Absent until an attempt has set one up, and after it has been kept or has broken. */
  lease: Lease | undefined;
  readonly experimentId: string;
  readonly provider: SandboxProvider;
  readonly environment: string | undefined;
  /** Settles when the last attempt in line has left. */
  free: Promise<unknown>;
}

let seats: Seat[] = [];

/** Joins the line. `leave` must be called whether or not `turn` was reached. */
export function queueForSeat(attempt: Attempt, provider: SandboxProvider): { turn: Promise<Seat>; leave(): void } {
  const { experimentId } = attempt.job;
  const { environment } = attempt.plan.definition;
  const seat = seats.find(
    (other) => other.experimentId === experimentId && other.provider === provider && other.environment === environment,
  ) ?? { experimentId, provider, environment, lease: undefined, free: Promise.resolve() };
  if (!seats.includes(seat)) seats.push(seat);
  const before = seat.free;
  const left = Promise.withResolvers<void>();
  seat.free = Promise.all([before, left.promise]);
  return { turn: before.then(() => seat), leave: left.resolve };
}

export async function endShared(experimentId: string | undefined): Promise<void> {
  const ending = seats.filter((seat) => experimentId === undefined || seat.experimentId === experimentId);
  seats = seats.filter((seat) => !ending.includes(seat));
  await Promise.all(
    ending.map(async (seat) => {
      await seat.free;
      if (!seat.lease) return;
      const { diagnostics, supervisor } = seat.lease.attempt;
      const stored = diagnostics.length;
      await seat.lease.end(false);
      // Its last attempt has been reported, so nobody would read these there.
      for (const { message } of diagnostics.slice(stored)) supervisor.tell({ type: "warning", message });
    }),
  );
}

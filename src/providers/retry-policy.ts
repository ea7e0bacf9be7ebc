import type { Transience } from "./faults.ts";

const MAX_RETRIES: Record<Transience, number> = { busy: 8, faulty: 3 };
/** A server that asks for a longer wait than this is better run again later. */
export const MAX_WAIT_MS = 15 * 60_000;

/**
 * How long to wait after a request has failed in this way `failures` times, or undefined to give up. The waits grow,
 * so that the retries of a busy server outlast a limit per minute, and are jittered, so that a burst does not come back
 * as one. Where the server names a wait, only a little is added to it.
 */
export function retryWaitMs(
  transient: Transience,
  failures: number,
  retryAfterMs: number | undefined,
  random: number = Math.random(),
): number | undefined {
  if (failures > MAX_RETRIES[transient] || (retryAfterMs ?? 0) > MAX_WAIT_MS) return undefined;
  const backoff = Math.min(200 * 2.3 ** (failures - 1), 30_000) * (0.75 + random / 4);
  return retryAfterMs === undefined || Number.isNaN(retryAfterMs) ? backoff : Math.max(0, retryAfterMs) + backoff / 8;
}

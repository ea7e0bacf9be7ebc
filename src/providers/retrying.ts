import { setTimeout as sleep } from "node:timers/promises";
import { RetryableError, UserError } from "../model/errors.ts";
import { formatDuration } from "../text/format.ts";
import { LATER_FIX, ProviderFault } from "./faults.ts";
import { MAX_WAIT_MS, retryWaitMs } from "./retry-policy.ts";
import type { Throttle } from "./throttle.ts";

/** Whoever waits for the retries, which is mostly an attempt. */
export interface Waiter {
  signal: AbortSignal;
  clock: { paused<T>(work: Promise<T>): Promise<T> };
  progress(message: string): void;
  onAbort: (() => void)[];
}

/** Repeats `work` while it throws a `RetryableError`. Waiting does not count toward the waiter's timeout. */
export async function retrying<T>(
  waiter: Waiter,
  who: "agent" | "judge",
  throttle: Throttle,
  work: (retries: number) => T | Promise<T>,
): Promise<T> {
  const { clock, signal } = waiter;
  const failures = { busy: 0, faulty: 0 };

  for (let retries = 0; ; retries++) {
    const queued = throttle.enter(retries > 0);
    if (queued) await clock.paused(queued);
    const end = throttle.start();
    // Work that ignores its abort must not keep its place for ever.
    waiter.onAbort.push(end);
    let refusal: RetryableError;
    try {
      signal.throwIfAborted();
      const result = await work(retries);
      end();
      return result;
    } catch (error) {
      if (!(error instanceof RetryableError)) {
        end();
        throw error;
      }
      refusal = error;
    }

    const fault = refusal.cause instanceof ProviderFault ? refusal.cause : undefined;
    const transient = fault?.transient ?? "busy";
    end(transient === "busy");
    const wait = retryWaitMs(transient, ++failures[transient], refusal.retryAfterMs);
    if (wait === undefined) {
      const tooLong = (refusal.retryAfterMs ?? 0) > MAX_WAIT_MS;
      const why = tooLong
        ? `asked for a wait of ${formatDuration(refusal.retryAfterMs ?? 0)}`
        : `still refused after ${retries} retries`;
      throw new UserError(`The ${who} ${why}: ${refusal.message}`, {
        code: fault?.code ?? "rate-limited",
        fix: fault?.fix ?? LATER_FIX,
      });
    }
    waiter.progress(`the ${who} is ${transient}; trying again in ${formatDuration(wait)}`);
    await clock.paused(sleep(wait, undefined, { signal }).catch(() => signal.throwIfAborted()));
  }
}

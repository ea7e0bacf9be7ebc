import { setTimeout as sleep } from "node:timers/promises";
import type { Agent } from "../agents/agent.ts";
import { RetryableError, UserError } from "../model/errors.ts";
import { LATER_FIX, ProviderFault, repeatable } from "../providers/faults.ts";
import { MAX_WAIT_MS, retryWaitMs } from "../providers/retry-policy.ts";
import { Throttle } from "../providers/throttle.ts";
import type { Rejection } from "../scoring/judge/client.ts";
import type { JudgeEndpoint } from "../scoring/judge/settings.ts";
import { formatDuration } from "../text/format.ts";
import type { Attempt } from "./attempt.ts";

const agentThrottles = new WeakMap<Agent, Throttle>();
const judgeThrottles = new Map<string, Throttle>();

/** Sends, and repeats while the agent says that it did nothing. */
export function withRetries<T>(attempt: Attempt, send: (retries: number) => T | Promise<T>): Promise<T> {
  const throttle = agentThrottles.getOrInsertComputed(attempt.plan.agent, () => new Throttle());
  return retrying(attempt, "agent", throttle, send);
}

/** Asks the judge, and repeats while its fault may pass. It throws the fault that does not. */
export function askWithRetries<T extends object>(
  attempt: Attempt,
  { url, maxConcurrency }: JudgeEndpoint,
  request: () => Promise<T | Rejection>,
): Promise<T> {
  const throttle = judgeThrottles.getOrInsertComputed(`${url} ${maxConcurrency}`, () => new Throttle(maxConcurrency));
  return retrying(attempt, "judge", throttle, async () => {
    const result = await request();
    if ("error" in result) throw repeatable(result.error);
    return result;
  });
}

/** Waiting does not count toward the attempt's timeout. */
async function retrying<T>(
  attempt: Attempt,
  who: "agent" | "judge",
  throttle: Throttle,
  work: (retries: number) => T | Promise<T>,
): Promise<T> {
  const { clock, signal } = attempt;
  const failures = { busy: 0, faulty: 0 };

  for (let retries = 0; ; retries++) {
    const queued = throttle.enter(retries > 0);
    if (queued) await clock.paused(queued);
    const end = throttle.start();
    // Work that ignores its abort must not keep its place for ever.
    attempt.onAbort.push(end);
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
    attempt.progress(`the ${who} is ${transient}; trying again in ${formatDuration(wait)}`);
    await clock.paused(sleep(wait, undefined, { signal }).catch(() => signal.throwIfAborted()));
  }
}

import type { Agent } from "../agents/agent.ts";
import { RetryableError, UserError } from "../model/errors.ts";
import { backoffMs, Throttle } from "../providers/throttle.ts";
import { formatDuration } from "../text/format.ts";
import type { Attempt } from "./attempt.ts";

const MAX_RETRIES = 8;
/** An agent that asks for a longer wait than this is better run again later. */
const MAX_WAIT_MS = 15 * 60_000;

const throttles = new WeakMap<Agent, Throttle>();

/** Sends, and repeats while the agent says that it did nothing. Waiting does not count toward the timeout. */
export async function withRetries<T>(attempt: Attempt, send: (retries: number) => T | Promise<T>): Promise<T> {
  const { clock, signal, plan } = attempt;
  const throttle = throttles.getOrInsertComputed(plan.agent, () => new Throttle());

  for (let retries = 0; ; retries++) {
    const queued = throttle.enter(retries > 0);
    if (queued) await clock.paused(queued);
    const end = throttle.start();
    // A send that ignores its abort must not keep its place for ever.
    attempt.onAbort.push(end);
    let refusal: RetryableError;
    try {
      signal.throwIfAborted();
      const turn = await send(retries);
      end();
      return turn;
    } catch (error) {
      end(error instanceof RetryableError);
      if (!(error instanceof RetryableError)) throw error;
      refusal = error;
    }

    const wait = Math.max(refusal.retryAfterMs || 0, backoffMs(retries));
    if (retries === MAX_RETRIES || wait > MAX_WAIT_MS) {
      const why =
        retries === MAX_RETRIES
          ? `still refused after ${MAX_RETRIES} retries`
          : `asked for a wait of ${formatDuration(wait)}`;
      throw new UserError(`The agent ${why}: ${refusal.message}`, {
        code: "rate-limited",
        fix: "Lower --max-concurrency, or run again later with: niceeval exp --rerun",
      });
    }
    attempt.progress(`the agent is busy; trying again in ${formatDuration(wait)}`);
    await clock.paused(Bun.sleep(wait));
  }
}

import type { Agent } from "../agents/agent.ts";
import { retrying } from "../providers/retrying.ts";
import { Throttle } from "../providers/throttle.ts";
import type { Attempt } from "./attempt.ts";

const throttles = new WeakMap<Agent, Throttle>();

/** Sends, and repeats while the agent says that it did nothing. */
export function withRetries<T>(attempt: Attempt, send: (retries: number) => T | Promise<T>): Promise<T> {
  const throttle = throttles.getOrInsertComputed(attempt.plan.agent, () => new Throttle());
  return retrying(attempt, "agent", throttle, send);
}

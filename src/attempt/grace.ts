import { UserError } from "../model/errors.ts";
import { formatDuration } from "../text/format.ts";
import type { Attempt } from "./attempt.ts";
import { ASYNC_FOR_EACH, type PendingWork, type Work } from "./pending-work.ts";

const DEFAULT_GRACE_MS = 10_000;
const POLL_MS = 5;

const described = ({ what, at }: Work): string => `${what} at ${at.file}:${at.line}`;

/** Lets the work that a test left behind finish, so that its assertions count. What outlasts the grace is named. */
export async function awaitPendingWork(attempt: Attempt, pending: PendingWork): Promise<void> {
  const { definition, experiment, config } = attempt.plan;
  const graceMs = definition.graceMs ?? experiment.graceMs ?? config.graceMs ?? DEFAULT_GRACE_MS;
  const deadline = performance.now() + graceMs;
  const canEnd = ({ dueAt }: Work): boolean => dueAt <= deadline;
  const first = pending.list().find(canEnd);
  if (first) attempt.progress(`the test has returned; waiting for ${described(first)}`);

  while (performance.now() < deadline && (attempt.running.size > 0 || pending.list().some(canEnd))) {
    await Bun.sleep(POLL_MS);
    attempt.signal.throwIfAborted();
  }

  // A timer or a fetch may be the loser of a race, with nothing left to check. A callback is part of the test itself.
  const callback = pending.list().find(({ what }) => what === ASYNC_FOR_EACH);
  if (callback) {
    throw new UserError(`An async forEach() was still running ${formatDuration(graceMs)} after its test had ended.`, {
      code: "missing-await",
      fix: "In place of `forEach(async …)`, write `for (… of …)`.",
      at: callback.at,
    });
  }
  const left = [...new Set(pending.list().map(described))].join(", ");
  if (!left) return;
  attempt.leftWorkPending = true;
  const message =
    `The test left work that outlasts its grace of ${formatDuration(graceMs)}: ${left}. ` +
    "What that would check is missing, and the result is never carried. Await it, clear or unref its timer, or raise `graceMs`.";
  attempt.warn("pending-work", message);
}

import { UserError } from "../../model/errors.ts";
import { formatDuration } from "../../text/format.ts";
import type { Attempt } from "../attempt.ts";

/** Work that does not count toward the attempt's timeout, and so has a limit of its own. */
export function untimed<T>(attempt: Attempt, what: string, limitMs: number, work: Promise<T>): Promise<T> {
  const late = (): void =>
    attempt.abort(
      attempt.fail(new UserError(`${what} took longer than ${formatDuration(limitMs)}.`, { code: "timeout" })),
    );
  const timer = setTimeout(late, limitMs).unref();
  return attempt.clock.paused(work).finally(() => clearTimeout(timer));
}

export function untimedPhase<T>(attempt: Attempt, name: string, limitMs: number, work: () => Promise<T>): Promise<T> {
  return untimed(attempt, name, limitMs, attempt.phase(name, work));
}

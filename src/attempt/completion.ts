import { mask } from "../secrets/mask.ts";
import { type Assertions, JudgeHandle } from "./assertions.ts";
import type { Attempt } from "./attempt.ts";
import { cannotReplay } from "./replay.ts";

/**
 * An attempt that only lacked its judge is finished from its recorded turns. A test that also looks at the world, such
 * as a database that the agent wrote to, now finds something else there. That must not count against the agent.
 */
export function checkCompletion(attempt: Attempt, assertions: Assertions): void {
  if (attempt.error?.outside) return;
  const before = attempt.job.replay?.assertions ?? [];
  const changed = assertions.evaluated.find((handle, index) => {
    const [then, now] = [before[index], handle.record()];
    if (handle instanceof JudgeHandle)
      return then?.received !== undefined && then.received !== mask(now?.received ?? "");
    return then ? then.score !== now?.score : now?.outcome === "failed";
  });
  const why =
    attempt.error?.message ?? (changed && `${changed.record()?.name} finds something else without the agent.`);
  if (why === undefined) return;
  if (attempt.error?.code !== "replay-mismatch") attempt.error = attempt.errorOf(cannotReplay(why, attempt.job));
  assertions.handles = [];
}

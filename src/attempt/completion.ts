// An attempt that only lacked its judge is finished from its recorded turns, so that its agent is not paid twice.
import { setupFiles } from "../project/files.ts";
import type { Found } from "../protocol/attempt-events.ts";
import { shown } from "../scoring/finding.ts";
import { mask } from "../secrets/mask.ts";
import { type AssertionHandle, type Assertions, JudgeHandle } from "./assertions.ts";
import type { Attempt } from "./attempt.ts";
import { cannotReplay } from "./replay.ts";

/** What the judge was given to grade, by the assertion that asked. */
const received = new WeakMap<AssertionHandle, string>();
/** The attempts whose next `judging` event is already on its way. */
const due = new WeakSet<Attempt>();

/** Call it as the judge is asked. It journals all that finishing the attempt would need, in case it is cut off. */
export function noteJudging(assertions: Assertions, handle: JudgeHandle, text: string | undefined): void {
  const { attempt } = assertions;
  received.set(handle, shown(text));
  if (due.has(attempt)) return;
  due.add(attempt);
  // By then a test that ends with its questions has made the assertions that it put off.
  setImmediate(async () => {
    due.delete(attempt);
    if (attempt.error || attempt.turnRecords.some(({ status }) => status === "unfinished")) return;
    const turns = attempt.turnRecords.length;
    const found = assertions.handles.map(
      (each): Found =>
        each instanceof JudgeHandle ? { received: received.get(each) } : { score: each.finding?.score },
    );
    const seen = await attempt.plan.seen?.(attempt.job);
    const files = { ...setupFiles.get(attempt.job.experimentId), ...attempt.files };
    if (!attempt.cancelled) attempt.emit({ type: "judging", turns, found, seen, files });
  });
}

/**
 * A test that also looks at the world, such as a database that the agent wrote to, finds something else there when it
 * is finished without the agent. That must not count against the agent.
 */
export function checkCompletion(attempt: Attempt, assertions: Assertions): void {
  if (attempt.error?.outside) return;
  const before = attempt.job.replay?.assertions ?? [];
  const changed = assertions.evaluated.find((handle, index) => {
    const [then, now] = [before[index], handle.record()];
    if (handle instanceof JudgeHandle)
      return then?.received !== undefined && then.received !== mask(now?.received ?? "");
    return then?.score === undefined ? now?.outcome === "failed" : then.score !== now?.score;
  });
  const why =
    attempt.error?.message ?? (changed && `${changed.record()?.name} finds something else without the agent.`);
  if (why === undefined) return;
  if (attempt.error?.code !== "replay-mismatch") attempt.error = attempt.errorOf(cannotReplay(why, attempt.job));
  assertions.handles = [];
}

// An attempt that only lacked its judge is finished from its recorded turns, so that its agent is not paid twice. Its test
// runs again, and may also look at the world, such as a database that the agent wrote to. Without the agent it finds
// something else there, which must count neither for the agent nor against it. So the test has to have run to its end
// before, and has to find the same again.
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

/** Call it as the judge is asked. */
export function noteJudging(assertions: Assertions, handle: JudgeHandle, text: string | undefined): void {
  received.set(handle, shown(text));
  if (assertions.testHasEnded) journalFindings(assertions);
}

export function noteEndOfTest(assertions: Assertions): void {
  assertions.testHasEnded = true;
  if (assertions.handles.some((handle) => received.has(handle))) journalFindings(assertions);
}

/** Journals all that finishing the attempt would need, in case it is cut off. */
function journalFindings({ attempt, handles, measures }: Assertions): void {
  if (due.has(attempt)) return;
  due.add(attempt);
  // By then the assertions that were put off have started.
  setImmediate(async () => {
    await Promise.all(handles.map((each) => !(each instanceof JudgeHandle || each.waiting) && each.start()));
    due.delete(attempt);
    if (attempt.error || attempt.turnRecords.some(({ status }) => status === "unfinished")) return;
    const turns = attempt.turnRecords.length;
    const found = handles.map((each): Found => {
      const { score, outcome } = each.record() ?? {};
      return each instanceof JudgeHandle ? { outcome, received: received.get(each) } : { outcome, score };
    });
    const seen = await attempt.plan.seen(attempt.job);
    const files = { ...setupFiles.get(attempt.job.experimentId), ...attempt.files };
    if (!attempt.cancelled) attempt.emit({ type: "judging", turns, found, metrics: measures.metrics(), seen, files });
  });
}

function findsOtherwise(handle: AssertionHandle, then: Found | undefined): boolean {
  const now = handle.record();
  if (handle instanceof JudgeHandle) {
    const hadStopped = then?.outcome === "failed" || (then?.outcome === "unavailable" && !now?.optional);
    if (handle.stopsOnMiss && hadStopped && now?.outcome === "passed") return true;
    return then?.received !== undefined && then.received !== mask(now?.received ?? "");
  }
  // What was not checked before can be now only if it reads nothing but the turns.
  if (then?.score === undefined) return now?.outcome === "failed" || handle.kind !== "activity";
  return then.score !== now?.score;
}

/** What differs from the time when the test ran with its agent. */
function difference({ attempt, evaluated, measures }: Assertions): string | undefined {
  const { assertions: before = [], metrics = {} } = attempt.job.replay ?? {};
  const changed = evaluated.find((handle, index) => findsOtherwise(handle, before[index]));
  if (changed) return `${changed.record()?.name} finds something else without the agent.`;
  if (before.slice(evaluated.length).some(({ outcome }) => outcome === "failed"))
    return "an assertion that had missed is not made without the agent.";
  const values = new Map(Object.entries(measures.metrics() ?? {}).map(([name, { value }]) => [mask(name), value]));
  const moved = Object.keys(metrics).find((name) => metrics[name]?.value !== values.get(name));
  return moved && `the metric "${moved}" has another value without the agent.`;
}

/** Errors an attempt that cannot be finished from its turns, and the supervisor then calls the agent. */
export function checkCompletion(attempt: Attempt, assertions: Assertions): void {
  if (attempt.error?.outside) return;
  const why = attempt.error?.message ?? difference(assertions);
  if (why === undefined) return;
  if (attempt.error?.code !== "replay-mismatch") attempt.error = attempt.errorOf(cannotReplay(why, attempt.job));
  assertions.handles = [];
}

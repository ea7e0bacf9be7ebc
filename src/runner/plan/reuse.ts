// Whether a slot runs or carries an earlier attempt, and why. Nothing here reads a file or the store.
import { outcomeOf } from "../../analysis/outcome.ts";
import type { AttemptResult } from "../../model/attempt.ts";
import type { Earlier, History } from "../../store/read/history.ts";
import { type Decision, hasPin, isUnverified, type Present, run, UNVERIFIED } from "./decision.ts";
import type { PlannedEval, PlannedSlot } from "./plan.ts";
import { staleness } from "./staleness.ts";

type Decided = Pick<PlannedSlot, "earlier" | "decision" | "first">;

const NEW: Decided = { earlier: undefined, decision: run("no earlier result") };
const NOT_PINNED = run("the agent is not pinned: give it a `version`, or the experiment `inputs`");
const NOT_REACHED = "the unfinished run had not reached it";

/** The agent was really called for it, as the slot's own measurement. */
export const isLive = ({ madeIn }: Earlier): boolean => madeIn?.mode !== "replay" && !madeIn?.against?.confirms;

/** A replay stands for a slot too, if it was graded and its recording was pinned. */
export function standsForSlot(earlier: Earlier): boolean {
  if (earlier.madeIn?.mode !== "replay") return isLive(earlier);
  return hasPin(earlier.fingerprint) && (earlier.result.verdict !== "errored" || earlier.result.unknown === "judge");
}

export function decide(of: PlannedEval, attempt: number, history: History, present: Present): Decided {
  const { entry, fingerprint } = of;
  const { reuse, resumeFrom } = present;
  const pinned = hasPin(fingerprint);
  const latest = history.latest(entry.id, attempt, pinned ? standsForSlot : isLive);
  if (!latest) return NEW;
  if (reuse === "none") return { earlier: latest, decision: run("--rerun all") };

  const isCurrent = (earlier: Earlier): boolean => standsForSlot(earlier) && !staleness(earlier, of, history, present);
  const stale = staleness(latest, of, history, present);
  const current = stale && pinned ? history.under(entry.id, attempt, fingerprint).find(isCurrent) : undefined;
  const earlier = current ?? latest;
  const resumed = resumeFrom !== undefined && earlier.runKey >= resumeFrom.key;
  const overChange = stale !== undefined && !current;
  if (overChange && !(resumed && stale.onlyPin)) return { earlier, decision: stale.decision() };

  const accepted = history.acceptance(earlier.locator, fingerprint) !== undefined;
  // Whatever that run meant to carry, it carried from its start.
  const missedOut = !resumed && !accepted && resumeFrom?.evalIds.has(entry.id) === true;
  const meant = missedOut ? resumeFrom.reuse : reuse;
  if (meant === "none") return { earlier, decision: run(NOT_REACHED) };
  if (!pinned && !resumed && meant !== "passed")
    return { earlier, decision: missedOut ? run(NOT_REACHED) : NOT_PINNED };

  let doubt: string | undefined;
  if (overChange || (resumed && resumeFrom.treeChanged)) doubt = "the project changed before the run was resumed";
  else if (!pinned && (!resumed || isUnverified(earlier))) doubt = "the agent is not pinned";

  const kept = earlier.first && outcomeOf(earlier.first.result) !== "unknown" ? earlier.first : undefined;
  const again = whyAgain(earlier.result, of.timeoutMs, meant === "passed");
  if (again) {
    const first = kept ?? (outcomeOf(earlier.result) === "miss" ? earlier : undefined);
    // Turns that may be another agent's are not worth finishing.
    const completes = earlier.result.unknown === "judge" && !overChange;
    return { earlier, first, decision: completes ? completion(doubt) : run(again) };
  }
  const origin = accepted ? "accepted" : "carried";
  if (doubt) return { earlier, first: kept, decision: { origin, reason: `${UNVERIFIED}: ${doubt}`, unverified: true } };
  const reason = pinned ? (accepted ? "accepted for this fingerprint" : "unchanged") : "resumed";
  return { earlier, first: kept, decision: { origin, reason } };
}

function completion(doubt: string | undefined): Decision {
  const reason = "the judge gave no answer last time, so only it is asked";
  return { ...run(doubt ? `${UNVERIFIED}: ${reason}` : reason), completes: true, unverified: doubt !== undefined };
}

/** Why a result that is up to date is still not carried. A failure is, and so is a timeout until its limit is raised. */
function whyAgain(result: AttemptResult, timeoutMs: number, onlyPasses: boolean): string | undefined {
  const { verdict, timedOutAfterMs } = result;
  if (result.pendingWork) return "its test left work pending last time";
  if (verdict === "passed") return result.agentMs > timeoutMs ? "it took longer than today's timeout" : undefined;
  if (timedOutAfterMs !== undefined && outcomeOf(result) === "miss" && !onlyPasses)
    return timeoutMs > timedOutAfterMs ? "its timeout was raised" : undefined;
  return verdict === "failed" && !onlyPasses ? undefined : `${verdict} last time`;
}

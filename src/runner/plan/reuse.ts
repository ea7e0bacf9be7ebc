// Whether a slot runs or carries an earlier attempt, and why. Nothing here reads a file or the store.
import { outcomeOf } from "../../analysis/outcome.ts";
import type { AttemptResult } from "../../model/attempt.ts";
import { hasPin } from "../../model/fingerprint.ts";
import type { Earlier, History } from "../../store/read/history.ts";
import { type Decision, isUnverified, type Present, run, UNVERIFIED } from "./decision.ts";
import type { PlannedEval, PlannedSlot } from "./plan.ts";
import { staleness } from "./staleness.ts";

type Decided = Pick<PlannedSlot, "earlier" | "decision" | "first">;

const NEW: Decided = { earlier: undefined, decision: run("no earlier result") };
const NOT_PINNED = run("the agent is not pinned: give it a `version`, or the experiment `inputs`");
const NOT_PINNED_OR_JUDGED = run("the agent is not pinned. Only the judge was missing, and --rerun would ask only it");
const NOT_REACHED = "the unfinished run had not reached it";

/** The agent was really called for it, as the slot's own measurement. */
export const isLive = ({ madeIn }: Earlier): boolean => madeIn?.mode !== "replay" && !madeIn?.against?.confirms;

/** A replay stands for a slot too, if it was graded, its recording was pinned, and it needs no live run to confirm it. */
export function standsForSlot(earlier: Earlier): boolean {
  if (earlier.madeIn?.mode !== "replay") return isLive(earlier);
  if (earlier.result.unconfirmed) return false;
  return hasPin(earlier.fingerprint) && (earlier.result.verdict !== "errored" || earlier.result.unknown === "judge");
}

/** Whose turns are graded again. A retry is never the record, so where there was one, it is the slot's first result. */
export function toGradeAgain(earlier: Earlier): Pick<PlannedSlot, "earlier" | "first"> {
  const { first } = earlier;
  // A first result that errored has no turns to its end, and stays as it is.
  return first?.result.verdict === "failed"
    ? { earlier: { ...earlier, ...first, first: undefined } }
    : { earlier, first };
}

export function decide(of: PlannedEval, attempt: number, history: History, present: Present): Decided {
  const latest = history.latest(of.entry.id, attempt, hasPin(of.fingerprint) ? standsForSlot : isLive);
  const decided = latest ? decideFrom(latest, of, attempt, history, present) : NEW;
  if (decided.decision.origin !== "executed") return decided;

  // An attempt that was cut off fills no slot, but its turns may still serve.
  const cutOff = history.cutOff(of.entry.id, attempt);
  if (!cutOff || !isLive(cutOff) || cutOff.runKey <= (latest?.runKey ?? 0)) return decided;
  const finishing = decideFrom(cutOff, of, attempt, history, present);
  if (finishing.earlier !== cutOff || !finishing.decision.completes) return decided;
  return { ...finishing, first: decided.first };
}

const keptFirst = ({ first }: Earlier): Decided["first"] =>
  first && outcomeOf(first.result) !== "unknown" ? first : undefined;

function decideFrom(latest: Earlier, of: PlannedEval, attempt: number, history: History, present: Present): Decided {
  const { entry, fingerprint } = of;
  const { reuse, resumeFrom } = present;
  const pinned = hasPin(fingerprint);
  if (reuse === "none") return { earlier: latest, decision: run("--rerun all") };

  const isCurrent = (earlier: Earlier): boolean => standsForSlot(earlier) && !staleness(earlier, of, history, present);
  const stale = staleness(latest, of, history, present);
  const current = stale && pinned ? history.under(entry.id, attempt, fingerprint).find(isCurrent) : undefined;
  const earlier = current ?? latest;
  const change = current ? undefined : stale;
  const resumed = resumeFrom !== undefined && earlier.runKey >= resumeFrom.key;
  const resumedOverChange = change?.onlyPin === true && resumed;
  if (change && !resumedOverChange && !change.onlyJudge) return { earlier, decision: change.decision() };

  const accepted = history.acceptance(earlier.locator, fingerprint) !== undefined;
  // Whatever that run meant to carry, it carried from its start.
  const missedOut = !resumed && !accepted && resumeFrom?.evalIds.has(entry.id) === true;
  const meant = missedOut ? resumeFrom.reuse : reuse;
  if (meant === "none") return { earlier, decision: run(NOT_REACHED) };
  const lacksJudge = history.lackedOnlyJudge(earlier);
  if (!pinned && !resumed && meant !== "passed") {
    if (missedOut) return { earlier, decision: run(NOT_REACHED) };
    return { earlier, decision: lacksJudge ? NOT_PINNED_OR_JUDGED : (change?.decision() ?? NOT_PINNED) };
  }

  let doubt: string | undefined;
  if (resumedOverChange || (resumed && resumeFrom.treeChanged))
    doubt = "the project changed before the run was resumed";
  else if (!pinned && (!resumed || isUnverified(earlier))) doubt = "the agent is not pinned";

  const again = whyAgain(earlier.result, of.timeoutMs, meant === "passed");
  if (change?.onlyJudge) {
    const isGraded = !again && earlier.result.verdict !== "errored";
    if (!isGraded && !lacksJudge) return { earlier, decision: change.decision() };
    return { ...toGradeAgain(earlier), decision: judgeAlone(change.decision().reason, doubt) };
  }
  if (again) {
    // Turns that may be another agent's are not worth finishing.
    const decision = lacksJudge && !change ? judgeAlone("the judge gave no answer last time", doubt) : run(again);
    return {
      earlier,
      first: keptFirst(earlier) ?? (outcomeOf(earlier.result) === "miss" ? earlier : undefined),
      decision,
    };
  }
  const [origin, first] = [accepted ? "accepted" : "carried", keptFirst(earlier)] as const;
  if (doubt) return { earlier, first, decision: { origin, reason: `${UNVERIFIED}: ${doubt}`, unverified: true } };
  const reason = pinned ? (accepted ? "accepted for this fingerprint" : "unchanged") : "resumed";
  return { earlier, first, decision: { origin, reason } };
}

function judgeAlone(why: string, doubt: string | undefined): Decision {
  const reason = `${why}, so only the judge is asked`;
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

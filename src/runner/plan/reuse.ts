// Whether a slot runs or carries an earlier attempt, and why. Nothing here reads a file or the store.
import { outcomeOf } from "../../analysis/outcome.ts";
import type { AttemptResult } from "../../model/attempt.ts";
import { AGENT_VERSION, type Fingerprint, sharedPart, splitFingerprint, splitSetup } from "../../model/fingerprint.ts";
import type { Ingredients } from "../../model/hash.ts";
import type { RunHeader } from "../../model/run.ts";
import type { Earlier, History } from "../../store/read/history.ts";
import type { Reuse } from "../options.ts";
import { listed, subjectOf, whatChanged } from "./changes.ts";
import type { PlannedEval, PlannedSlot } from "./plan.ts";

export interface Decision {
  origin: "executed" | "carried" | "accepted";
  reason: string;
  /** Its agent may have changed unseen since its turns were made. */
  unverified?: boolean;
  /** Only the judge was missing from the earlier attempt, whose turns serve again. */
  completes?: true;
  /** Only the grading changed, so `--replay` would spare the agent. */
  replayable?: true;
  /** Where nothing but the pin stops a result from being carried: the paths and `$NAME`s that changed. */
  unpinnedBy?: Changes;
}

/** What became of each path or `$NAME`. */
export type Changes = ReadonlyMap<string, string>;

/** How things stand today, for one experiment. */
export interface Present {
  reuse: Reuse;
  /** The run that `--resume` goes on from. `treeChanged` is known only where there is no pin to tell. */
  resumeFrom?: { key: number; evalIds: ReadonlySet<string>; reuse: RunHeader["reuse"]; treeChanged: boolean };
  ingredients(name: string): Ingredients | undefined;
  /** Of a file or folder by its path, or of a variable as `$NAME`. Undefined for a variable that does not count. */
  hashOf(name: string): string | undefined;
  /** What counts for the eval, and differs from the list of pinned files with that name. */
  changesSince(list: string | undefined, of: PlannedEval): Changes;
}

type Decided = Pick<PlannedSlot, "earlier" | "decision" | "first">;

const run = (reason: string): Decision => ({ origin: "executed", reason });
const NEW: Decided = { earlier: undefined, decision: run("no earlier result") };
const NOT_PINNED = run("the agent is not pinned: give it a `version`, or the experiment `inputs`");
const NOT_REACHED = "the unfinished run had not reached it";
/** Reports know such a slot by the first word of its reason. */
const UNVERIFIED = "unverified";

const isPinned = (fingerprint: Fingerprint): boolean => splitFingerprint(fingerprint).pin !== undefined;
const isUnverified = ({ reason }: Earlier): boolean => reason?.startsWith(UNVERIFIED) === true;

/** The agent was really called for it, as the slot's own measurement. */
export const isLive = ({ madeIn }: Earlier): boolean => madeIn?.mode !== "replay" && !madeIn?.against?.confirms;

/** A replay stands for a slot too, if it was graded and its recording was pinned. */
export function standsForSlot(earlier: Earlier): boolean {
  if (earlier.madeIn?.mode !== "replay") return isLive(earlier);
  return isPinned(earlier.fingerprint) && (earlier.result.verdict !== "errored" || earlier.result.unknown === "judge");
}

export function decide(of: PlannedEval, attempt: number, history: History, present: Present): Decided {
  const { entry, fingerprint } = of;
  const { reuse, resumeFrom } = present;
  const pinned = isPinned(fingerprint);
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

interface Staleness {
  /** The eval, the agent and its version are as they were. Other files or variables are not. */
  onlyPin: boolean;
  /** Wording it takes some reading, so that waits until it is needed. */
  decision(): Decision;
}

/** Undefined when the attempt was made, or accepted, with everything as it is today. */
export function staleness(
  earlier: Earlier,
  of: PlannedEval,
  history: History,
  present: Present,
): Staleness | undefined {
  const { fingerprint, result, madeIn } = earlier;
  if (madeIn?.mode === "watch") return { onlyPin: false, decision: () => run("its last result came from --watch") };
  const accepted = history.acceptance(earlier.locator, of.fingerprint);
  const sameFingerprint = accepted !== undefined || fingerprint === of.fingerprint;
  const moved = accepted ? undefined : pinMoveOf(earlier, of);
  const changed = changedDependencies(accepted ?? dependenciesOf(result), of, present);
  if (sameFingerprint && changed.length === 0 && !moved) return undefined;

  const sameCode = sameFingerprint || sharedPart(fingerprint) === sharedPart(of.fingerprint);
  const onlyPin = sameCode && changed.every((name) => name.startsWith("$"));
  function decision(): Decision {
    const pinChanges = sameFingerprint ? new Map() : present.changesSince(earlier.heldIn?.pin, of);
    const changes: Changes =
      changed.length === 0
        ? pinChanges
        : new Map([...changed.map((name) => [name, "changed"] as const), ...pinChanges]);
    const sentences = sentencesOf(changes);
    const reason = sameFingerprint
      ? listed(moved ? [`during its last run, ${moved}`] : sentences)
      : whatChanged(fingerprint, of.fingerprint, present, sentences);
    const graded = result.verdict === "passed" || result.verdict === "failed";
    const onlyFiles = changed.every((name) => name in (result.files ?? {}));
    return {
      ...run(reason),
      replayable: (graded && !moved && onlyFiles && isSameAgent(fingerprint, of.fingerprint)) || undefined,
      unpinnedBy: onlyPin && !moved && changes.size > 0 ? changes : undefined,
    };
  }
  return { onlyPin, decision };
}

const sentences = new WeakMap<Changes, string[]>();

/** Thousands of slots may share one set of changes. */
function sentencesOf(changes: Changes): string[] {
  return sentences.getOrInsertComputed(changes, () =>
    Array.from(changes, ([name, how]) => `${subjectOf(name)} ${how}`),
  );
}

/** What changed while the attempt's run was under way. */
export function pinMoveOf(earlier: Earlier, { entry }: PlannedEval): string | undefined {
  const { madeIn, fingerprint } = earlier;
  if (!madeIn) return isPinned(fingerprint) && isUnverified(earlier) ? "the project changed" : undefined;
  return madeIn.pinMoved?.[entry.file] ?? madeIn.pinMoved?.["*"];
}

/** Whether two fingerprints differ in nothing but the eval's own files and the judge. */
export function isSameAgent(before: Fingerprint, after: Fingerprint): boolean {
  const [was, is] = [splitFingerprint(before), splitFingerprint(after)];
  const [wasSetup, isSetup] = [splitSetup(was.setup), splitSetup(is.setup)];
  return was.pin === is.pin && wasSetup.agent === isSetup.agent && wasSetup.version === isSetup.version;
}

/** What showed only as the attempt ran: files that it used, variables that were read, and the version that answered. */
export function dependenciesOf({ files, seen }: AttemptResult): Record<string, string> | undefined {
  return files && seen ? { ...files, ...seen } : (files ?? seen);
}

export function todayOf(name: string, { fingerprint }: PlannedEval, present: Present): string | undefined {
  if (name !== AGENT_VERSION) return present.hashOf(name);
  return present.ingredients(splitFingerprint(fingerprint).setup)?.[name];
}

function changedDependencies(hashes: Record<string, string> | undefined, of: PlannedEval, present: Present): string[] {
  if (!hashes) return [];
  return Object.keys(hashes).filter((name) => (todayOf(name, of, present) ?? hashes[name]) !== hashes[name]);
}

// Grading recorded turns again: under `--replay`, and where only the judge was missing.
import type { Catalog } from "../../model/catalog.ts";
import {
  AGENT_VERSION,
  joinFingerprint,
  joinSetup,
  sharedPart,
  splitFingerprint,
  splitSetup,
} from "../../model/fingerprint.ts";
import { formatLocator } from "../../model/locator.ts";
import type { Found } from "../../protocol/attempt-events.ts";
import type { Replay } from "../../protocol/messages.ts";
import { isMaskedForGood } from "../../secrets/mask.ts";
import type { Store } from "../../store/db/store.ts";
import { readEvidence } from "../../store/read/evidence.ts";
import type { Earlier, History } from "../../store/read/history.ts";
import { eventsOf } from "../../store/read/journal.ts";
import { judgingOf } from "../../store/read/judging.ts";
import type { ExpOptions } from "../options.ts";
import type { Present } from "./decision.ts";
import type { PlannedEval, PlannedSlot } from "./plan.ts";
import { isLive, toGradeAgain } from "./reuse.ts";
import { hadOtherEnvironment, isSameAgent, pinMoveOf } from "./staleness.ts";

/** The attempt whose turns `--replay` grades, and the slot's later one, whose judge may have answered more. */
export function attemptToReplay(
  evalId: string,
  attempt: number,
  history: History,
  named: boolean,
): Pick<PlannedSlot, "earlier" | "first" | "judgedLast"> {
  const earlier = history.latest(evalId, attempt, named ? undefined : isLive);
  const judgedLast = history.latest(
    evalId,
    attempt,
    ({ result, runKey }) => runKey === earlier?.runKey || result.judgeCostUSD !== undefined,
  )?.locator;
  return earlier ? { ...toGradeAgain(earlier), judgedLast } : { earlier, judgedLast };
}

/**
 * The fingerprint for replays of these recordings. It is the one that a run with the recorded version would have, if all
 * else on the agent's side is as it was. Otherwise it has no pin, and so is never carried.
 */
export function replayFingerprint(of: PlannedEval, recordings: Earlier[], catalog: Catalog, present: Present): string {
  const [recorded] = recordings;
  const today = splitFingerprint(of.fingerprint);
  if (!recorded || today.pin === undefined) return sharedPart(of.fingerprint);
  const recordedSetup = splitFingerprint(recorded.fingerprint).setup;
  const setup = joinSetup({ ...splitSetup(today.setup), version: splitSetup(recordedSetup).version });
  const fingerprint = joinFingerprint({ ...today, setup });
  const isSound = (earlier: Earlier): boolean =>
    isSameAgent(earlier.fingerprint, fingerprint) &&
    earlier.madeIn?.mode !== "watch" &&
    !pinMoveOf(earlier, of) &&
    !hadOtherEnvironment(earlier, present);
  // Where nothing changed, the recording itself stays the slot's result.
  const isNew = ({ fingerprint: before, result }: Earlier): boolean =>
    before !== fingerprint || Object.entries(result.files ?? {}).some(([path, hash]) => present.hashOf(path) !== hash);
  if (!recordings.every((earlier) => isSound(earlier) && isNew(earlier))) return sharedPart(of.fingerprint);
  const version = present.ingredients(recordedSetup)?.[AGENT_VERSION];
  catalog.ingredients[setup] ??= { ...catalog.ingredients[today.setup], ...(version && { [AGENT_VERSION]: version }) };
  return fingerprint;
}

/** What answers the sends of a slot that is graded again. It is large, so ask for it only as the attempt starts. */
export function replayFor(
  store: Store,
  { earlier, decision, judgedLast }: PlannedSlot,
  { mode }: ExpOptions,
): Replay | undefined {
  if (earlier && decision.completes) return recordingOf(store, earlier);
  if (!earlier || mode !== "replay") return undefined;
  const assertions = readEvidence(store, earlier.locator, "outcome").value?.assertions;
  return { ...replayOf(store, earlier, judgedLast), misses: assertions?.filter(({ outcome }) => outcome === "failed") };
}

type Recorded = Pick<Earlier, "locator" | "result">;

/** What finishes an attempt that only lacked its judge. Undefined if its turns cannot serve, and the agent must be asked. */
export function recordingOf(
  store: Store,
  recorded: Recorded,
  assertions = foundBy(store, recorded),
): Replay | undefined {
  const replay = replayOf(store, recorded);
  if (!assertions || isMaskedForGood(JSON.stringify(replay.turns))) return undefined;
  // The agent will not load its files again, but the result still depends on them.
  const { seen, files, metrics } = recorded.result;
  return { ...replay, seen: seen && { ...files, ...seen }, completes: true, assertions, metrics };
}

function foundBy(store: Store, { locator, result }: Recorded): Found[] | undefined {
  // Only the journal says whether a test that was stopped or ran out of time had reached its end.
  const wasCutShort = result.unknown === "stopped" || result.timedOutAfterMs !== undefined;
  const outcome = wasCutShort ? undefined : readEvidence(store, locator, "outcome").value;
  return outcome?.assertions ?? judgingOf(store, locator)?.found;
}

function replayOf(store: Store, { locator, result }: Recorded, judgedLast = locator): Replay {
  return {
    locator: formatLocator(locator),
    turns: readEvidence(store, locator, "turns").value ?? [],
    judge: [...new Set([locator, judgedLast])].flatMap((at) => readEvidence(store, at, "judge").value ?? []),
    changes: changesOf(store, locator),
    agentTimedOut: result.agentTimedOut,
    seen: result.seen,
  };
}

function changesOf(store: Store, locator: number): Replay["changes"] {
  try {
    return eventsOf(store, locator, "changes").map(({ changes }) => changes);
  } catch {
    // A damaged record is as good as none, which the attempt reports.
    return undefined;
  }
}

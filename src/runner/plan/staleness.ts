// Whether an earlier attempt was made with everything as it is today, and if not, what changed.
import {
  AGENT_VERSION,
  type Fingerprint,
  hasPin,
  joinFingerprint,
  joinSetup,
  sharedPart,
  splitFingerprint,
  splitSetup,
} from "../../model/fingerprint.ts";
import { splitPinName } from "../../project/pin/pin-name.ts";
import { WHOLE_ENVIRONMENT } from "../../project/pin/variable-hashes.ts";
import type { Earlier, History } from "../../store/read/history.ts";
import { listed, subjectOf, whatChanged } from "./changes.ts";
import { type Changes, type Decision, isUnverified, type Present, run } from "./decision.ts";
import type { PlannedEval } from "./plan.ts";

interface Staleness {
  /** The eval, the agent and its version are as they were. Other files or variables are not. */
  onlyPin: boolean;
  /** Nothing but the judge's settings has changed. */
  onlyJudge: boolean;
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
  if (madeIn?.mode === "watch")
    return { onlyPin: false, onlyJudge: false, decision: () => run("its last result came from --watch") };
  const accepted = history.acceptance(earlier.locator, of.fingerprint);
  const sameFingerprint = accepted !== undefined || fingerprint === of.fingerprint;
  const moved = accepted ? undefined : pinMoveOf(earlier, of);
  const dependencies = accepted ?? dependenciesOf(earlier);
  const changed = changedDependencies(dependencies, of, present);
  if (sameFingerprint && changed.length === 0 && !moved) return undefined;

  const sameCode = sameFingerprint || sharedPart(fingerprint) === sharedPart(of.fingerprint);
  const onlyPin = sameCode && changed.every((name) => name.startsWith("$"));
  const onlyJudge = changed.length === 0 && !moved && withoutJudge(fingerprint) === withoutJudge(of.fingerprint);
  /** The whole environment is given as the variables that differ, while their list is still kept. */
  function changesBehind(name: string): [name: string, how: string][] {
    const variables = name === WHOLE_ENVIRONMENT ? [...present.variablesChangedSince(dependencies?.[name] ?? "")] : [];
    return variables.length > 0 ? variables : [[name, "changed"]];
  }
  function decision(): Decision {
    const pinChanges = sameFingerprint ? new Map() : present.changesSince(splitPinName(earlier.heldIn?.pin).files, of);
    const changes: Changes =
      changed.length === 0 ? pinChanges : new Map([...changed.flatMap(changesBehind), ...pinChanges]);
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
  return { onlyPin, onlyJudge, decision };
}

function withoutJudge(fingerprint: Fingerprint): Fingerprint {
  const parts = splitFingerprint(fingerprint);
  return joinFingerprint({ ...parts, setup: joinSetup({ ...splitSetup(parts.setup), judge: "" }) });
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
  if (!madeIn) return hasPin(fingerprint) && isUnverified(earlier) ? "the project changed" : undefined;
  return madeIn.pinMoved?.[entry.file] ?? madeIn.pinMoved?.["*"];
}

/** Whether two fingerprints differ in nothing but the eval's own files and the judge. */
export function isSameAgent(before: Fingerprint, after: Fingerprint): boolean {
  const [was, is] = [splitFingerprint(before), splitFingerprint(after)];
  const [wasSetup, isSetup] = [splitSetup(was.setup), splitSetup(is.setup)];
  return was.pin === is.pin && wasSetup.agent === isSetup.agent && wasSetup.version === isSetup.version;
}

/** What showed only as the attempt ran: files that it used, variables that were read, and the version that answered. */
export function dependenciesOf({
  result: { files, seen },
  madeIn,
  heldIn,
}: Earlier): Record<string, string> | undefined {
  if (seen?.[WHOLE_ENVIRONMENT] === undefined) return files && seen ? { ...files, ...seen } : (files ?? seen);
  const { environment = "unknown" } = splitPinName((madeIn ?? heldIn)?.pin);
  return { ...files, ...seen, [WHOLE_ENVIRONMENT]: environment };
}

/** Whether an attempt passed on an environment that differs from today's. */
export function hadOtherEnvironment(earlier: Earlier, present: Present): boolean {
  const hash = dependenciesOf(earlier)?.[WHOLE_ENVIRONMENT];
  return hash !== undefined && hash !== present.hashOf(WHOLE_ENVIRONMENT);
}

export function todayOf(name: string, { fingerprint }: PlannedEval, present: Present): string | undefined {
  if (name !== AGENT_VERSION) return present.hashOf(name);
  return present.ingredients(splitFingerprint(fingerprint).setup)?.[name];
}

function changedDependencies(hashes: Record<string, string> | undefined, of: PlannedEval, present: Present): string[] {
  if (!hashes) return [];
  return Object.keys(hashes).filter((name) => (todayOf(name, of, present) ?? hashes[name]) !== hashes[name]);
}

// Checks pins again while a run goes on, and at its end. After a change its verdicts stand, but are never carried.
import { messageOf } from "../../model/errors.ts";
import { AGENT_VERSION, hasPin, splitFingerprint } from "../../model/fingerprint.ts";
import type { RunHeader } from "../../model/run.ts";
import type { Pin } from "../../project/pin/pin.ts";
import { clip } from "../../secrets/mask.ts";
import type { Store } from "../../store/db/store.ts";
import { commit } from "../../store/db/write.ts";
import { notePinMoved, storedIngredients, versionsSeen } from "../../store/read/history.ts";
import type { Invocation } from "../invocation.ts";
import { listed, subjectOf } from "./changes.ts";
import type { PlannedEval, PlannedRun } from "./plan.ts";

export interface GuardedRun {
  planned: PlannedRun;
  key: number;
  header: RunHeader;
}

/** Checks are at least this far apart, and take at most this share of the time. */
const SPACING_MS = 1000;
const SHARE = 0.02;

/** Call it once the runs are in the store, and `finish` once their attempts are. */
export function guardPins({ emit }: Invocation, store: Store, runs: GuardedRun[]): { finish(): Promise<void> } {
  const reader = runs.find(({ planned }) => planned.pinReader)?.planned.pinReader;
  if (!reader) return { finish: async () => {} };
  const guarded = runs.flatMap((run) => {
    const due = new Set(run.planned.slots.flatMap(({ of, decision }) => (decision.origin === "executed" ? of : [])));
    const evals = [...due].filter(({ fingerprint }) => hasPin(fingerprint));
    return evals.length > 0 ? { ...run, evals } : [];
  });
  reader.save(guarded.length === 0);
  if (guarded.length === 0) return { finish: async () => {} };

  /** `moves` is by the file of the evals that each affects. The first that is found for a file stays. */
  function record({ key, header }: GuardedRun, moves: Record<string, string>, advice = ""): void {
    const [news] = Object.keys(moves).filter((file) => !(header.pinMoved?.[file] ?? header.pinMoved?.["*"]));
    if (news === undefined) return;
    header.pinMoved = { ...moves, ...header.pinMoved };
    commit(store, () => notePinMoved(store, key, header.pinMoved));
    const message = `While ${header.experimentId} was running, ${moves[news]}. The verdicts stand, but will not be carried.`;
    emit({ type: "warning", message: message + advice });
  }

  const check = async (): Promise<void> => {
    const pins = await reader.again().catch(messageOf);
    for (const run of guarded) {
      const [before, now] = [
        run.planned.pin as Pin,
        typeof pins === "string" ? undefined : pins.get(run.header.experimentId),
      ];
      if (!now) record(run, { "*": `its pin could not be checked (${pins})` });
      else if (now.name !== before.name) record(run, ...movesOf(run.evals, before, now));
    }
  };

  let finished = false;
  let checking: Promise<void> | undefined;
  let timer: Timer;
  function checkAfter(ms: number): void {
    timer = setTimeout(async () => {
      const start = performance.now();
      // A store that cannot be written stops the run by itself.
      checking = check().catch(() => {});
      await checking;
      if (finished) return;
      reader?.save(false);
      checkAfter(Math.max(SPACING_MS, (performance.now() - start) / SHARE));
    }, ms).unref();
  }
  checkAfter(SPACING_MS);

  return {
    async finish() {
      finished = true;
      clearTimeout(timer);
      await checking;
      await check();
      reader.save(true);
      for (const run of guarded) record(run, redeployOf(store, run.key, run.evals));
    },
  };
}

function movesOf(evals: PlannedEval[], before: Pin, now: Pin): [moves: Record<string, string>, advice: string] {
  const changes = [...now.files.changesFrom(before.files.hashes())];
  const byFile = new Map(evals.map((planned) => [planned.entry.file, planned]));
  const moves = new Map<string, string>();
  let example: string | undefined;
  for (const [file, { entry, pairing }] of byFile) {
    const { covers } = before.forEval(pairing?.setup ?? "", entry);
    const own = changes.filter(([name]) => covers(name));
    if (own.length > 0) moves.set(file, listed(own.map(([name, how]) => `${subjectOf(name)} ${how}`)));
    example ??= own[0]?.[0];
  }
  const [first = ""] = moves.values();
  const advice = ` If the run writes that file, have git ignore it, or add ${JSON.stringify(`!${example}`)} to \`inputs\`.`;
  return [moves.size === byFile.size ? { "*": first } : Object.fromEntries(moves), advice];
}

/** Behind a load balancer, any attempt may have met the other version. */
function redeployOf(store: Store, runKey: number, evals: PlannedEval[]): Record<string, string> {
  const setups = new Map(evals.map(({ entry, fingerprint }) => [entry.id, splitFingerprint(fingerprint).setup]));
  const versions = new Map(
    [...new Set(setups.values())].map((name) => [name, storedIngredients(store, name)?.[AGENT_VERSION]]),
  );
  if (versions.values().every((version) => version === undefined)) return {};
  for (const { evalId, version } of versionsSeen(store, runKey)) {
    const planned = versions.get(setups.get(evalId) ?? "") ?? version;
    if (planned !== version)
      return { "*": `${AGENT_VERSION} changed from ${clip(planned, 60)} to ${clip(version, 60)}` };
  }
  return {};
}

// The planner's view of the store and the disk.
import { resolve } from "node:path";
import type { Catalog } from "../../model/catalog.ts";
import { splitFingerprint } from "../../model/fingerprint.ts";
import type { EvalEntry } from "../../model/run.ts";
import { hashPath } from "../../project/fingerprint/hash-path.ts";
import type { Pin } from "../../project/pin/pin.ts";
import { variableHash, WHOLE_ENVIRONMENT } from "../../project/pin/variable-hashes.ts";
import type { Store } from "../../store/db/store.ts";
import { historyOf, storedIngredients } from "../../store/read/history.ts";
import { evalsOf, listedEvals, requireRun, runsOf, type StoredRun } from "../../store/read/runs.ts";
import type { ExpOptions } from "../options.ts";
import type { Changes, Present } from "./decision.ts";
import type { BackgroundOf } from "./plan.ts";

/** What was read of the disk before planning. */
export interface Disk {
  /** By experiment. */
  pins: ReadonlyMap<string, Pin>;
  /** When a file of the project was last saved. It is read only to resume an experiment that has no pin. */
  lastSavedAt?: number;
}

const NO_CHANGES: Changes = new Map();

export function backgrounds(
  root: string,
  store: Store,
  catalog: Catalog,
  { reuse, replay, strict }: Pick<ExpOptions, "reuse" | "replay" | "strict">,
  warn: (message: string) => void,
  { pins, lastSavedAt = 0 }: Disk = { pins: new Map() },
): BackgroundOf {
  const hashOf = remembering((name) =>
    name.startsWith("$") ? variableHash(name.slice(1), process.env[name.slice(1)]) : hashPath(resolve(root, name)),
  );
  const ingredients = remembering((name) => catalog.ingredients[name] ?? storedIngredients(store, name));

  return (experimentId) => {
    const pin = pins.get(experimentId);
    const unfinished = reuse === "resume" ? unfinishedRun(store, experimentId) : undefined;
    if (reuse === "resume" && !unfinished)
      warn(`${experimentId} has no unfinished run to resume, so it runs as usual.`);
    const resumeFrom = unfinished && {
      key: unfinished.key,
      evalIds: new Set(evalsOf(store, unfinished.key).map(({ id }) => id)),
      reuse: unfinished.header.reuse,
      treeChanged: !pin && lastSavedAt > Date.parse(unfinished.header.startedAt),
    };
    const runKey = replay ? requireRun(store, replay, [experimentId]).key : undefined;
    return {
      history: historyOf(store, experimentId, { strict, evals: catalog.evals.length, runKey }),
      present: {
        reuse,
        resumeFrom,
        ingredients,
        hashOf(name) {
          if (name === WHOLE_ENVIRONMENT) return pin?.environment.name;
          return name.startsWith("$") && pin?.drops(name) ? undefined : hashOf(name);
        },
        variablesChangedSince: (list) => pin?.environment.changesSince(list) ?? NO_CHANGES,
        changesSince: changesOf(pin),
      },
      pin,
      lastEvalsOf: lastEvalsIn(store, experimentId),
    };
  };
}

function remembering<Value>(compute: (key: string) => Value): (key: string) => Value {
  const known = new Map<string, Value>();
  return (key) => known.getOrInsertComputed(key, compute);
}

function changesOf(pin: Pin | undefined): Present["changesSince"] {
  const known = new Map<string, Changes>();
  return (list, { entry, fingerprint }) => {
    if (!pin || list === undefined) return NO_CHANGES;
    const { setup } = splitFingerprint(fingerprint);
    return known.getOrInsertComputed(`${list} ${setup} ${entry.source}`, () => {
      const { covers } = pin.forEval(setup, entry);
      return new Map(
        pin.files
          .changesSince(list)
          .entries()
          .filter(([name]) => covers(name)),
      );
    });
  };
}

/** A run that took only some evals may have left rows out, so runs are read back to the last one that took all. */
function lastEvalsIn(store: Store, experimentId: string): (file: string) => EvalEntry[] {
  let byFile: Map<string, EvalEntry[]> | undefined;
  function read(): EvalEntry[] {
    const byId = new Map<string, EvalEntry>();
    for (const { key, header } of runsOf(store, experimentId)) {
      for (const entry of listedEvals(store, key) ?? []) byId.getOrInsert(entry.id, entry);
      if (header.full) break;
    }
    return [...byId.values()];
  }
  return (file) => {
    byFile ??= Map.groupBy(read(), (entry) => entry.file);
    return byFile.get(file) ?? [];
  };
}

/** The last run that did not finish, unless runs that did have since covered all of its evals. */
function unfinishedRun(store: Store, experimentId: string): StoredRun | undefined {
  const idsOf = (key: number): string[] => evalsOf(store, key).map(({ id }) => id);
  const completed: number[] = [];
  for (const run of runsOf(store, experimentId)) {
    const { key, header, state } = run;
    if (header.mode !== "run" || state === "running") continue;
    if (state !== "completed")
      return new Set(idsOf(key)).isSubsetOf(new Set(completed.flatMap(idsOf))) ? undefined : run;
    if (header.full) return undefined;
    completed.push(key);
  }
  return undefined;
}

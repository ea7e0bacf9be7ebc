import { resolve } from "node:path";
import type { Catalog } from "../model/catalog.ts";
import type { Ingredients } from "../model/hash.ts";
import { hashPath } from "../project/hash-path.ts";
import { getBlob } from "../store/blobs.ts";
import { historyOf } from "../store/history.ts";
import { requireRun, runsOf } from "../store/read.ts";
import type { Store } from "../store/store.ts";
import type { ExpOptions } from "./options.ts";
import type { Past } from "./plan.ts";

function remembering<Value>(compute: (key: string) => Value): (key: string) => Value {
  const known = new Map<string, Value>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as Value;
  };
}

/** Gives the planner its view of the store and the disk. */
export function pastOf(
  root: string,
  store: Store,
  catalog: Catalog,
  { reuse, replayRun }: Pick<ExpOptions, "reuse" | "replayRun">,
  warn: (message: string) => void,
): Past {
  const hashOfFile = remembering((path) => hashPath(resolve(root, path)));
  const ingredients = remembering((hash): Ingredients | undefined => {
    try {
      return catalog.ingredients[hash] ?? JSON.parse(getBlob(store, hash) ?? "");
    } catch {
      // They only word the reason.
      return undefined;
    }
  });
  return (experimentId) => {
    const resumeFrom = reuse === "resume" ? unfinishedRun(store, experimentId) : undefined;
    if (reuse === "resume" && resumeFrom === undefined)
      warn(`${experimentId} has no unfinished run to resume, so it runs as usual.`);
    const runKey = replayRun === undefined ? undefined : requireRun(store, replayRun, [experimentId]).key;
    return { history: historyOf(store, experimentId, runKey), present: { reuse, resumeFrom, ingredients, hashOfFile } };
  };
}

/** A full run that was completed since leaves nothing to go on with. */
function unfinishedRun(store: Store, experimentId: string): number | undefined {
  for (const { key, header, state } of runsOf(store, experimentId)) {
    if (header.mode !== "run" || state === "running") continue;
    if (state !== "completed") return key;
    if (header.full) return undefined;
  }
  return undefined;
}

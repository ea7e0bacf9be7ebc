import { resolve } from "node:path";
import type { Catalog } from "../../model/catalog.ts";
import type { Ingredients } from "../../model/hash.ts";
import { hashPath } from "../../project/fingerprint/hash-path.ts";
import { getBlob } from "../../store/db/blobs.ts";
import type { Store } from "../../store/db/store.ts";
import { historyOf } from "../../store/read/history.ts";
import { evalsOf, requireRun, runsOf } from "../../store/read/runs.ts";
import type { ExpOptions } from "../options.ts";
import type { Past } from "./plan.ts";
import type { Present } from "./reuse.ts";

function remembering<Value>(compute: (key: string) => Value): (key: string) => Value {
  const known = new Map<string, Value>();
  return (key) => known.getOrInsertComputed(key, compute);
}

/** Gives the planner its view of the store and the disk. */
export function pastOf(
  root: string,
  store: Store,
  catalog: Catalog,
  { reuse, replay }: Pick<ExpOptions, "reuse" | "replay">,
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
    const runKey = replay ? requireRun(store, replay, [experimentId]).key : undefined;
    return { history: historyOf(store, experimentId, runKey), present: { reuse, resumeFrom, ingredients, hashOfFile } };
  };
}

/** The last run that did not finish, unless runs that did have since covered all of its evals. */
function unfinishedRun(store: Store, experimentId: string): Present["resumeFrom"] {
  const idsOf = (key: number): string[] => evalsOf(store, key).map(({ id }) => id);
  const completed: number[] = [];
  for (const { key, header, state } of runsOf(store, experimentId)) {
    if (header.mode !== "run" || state === "running") continue;
    if (state !== "completed") {
      const evalIds = new Set(idsOf(key));
      return evalIds.isSubsetOf(new Set(completed.flatMap(idsOf))) ? undefined : { key, evalIds };
    }
    if (header.full) return undefined;
    completed.push(key);
  }
  return undefined;
}

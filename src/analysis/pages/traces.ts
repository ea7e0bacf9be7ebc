import { formatLocator } from "../../model/locator.ts";
import type { Store } from "../../store/db/store.ts";
import { tracedLocators } from "../../store/read/pages.ts";
import { experimentIdsOf } from "../../store/read/runs.ts";
import { worstFirst } from "../worst-first.ts";
import { latestOf } from "./latest.ts";

export interface TracedEval {
  evalId: string;
  /** The worst attempt that has spans, from each experiment. */
  locators: string[];
}

/** The evals whose latest results have spans. */
export async function tracedEvals(store: Store): Promise<TracedEval[]> {
  const traced = tracedLocators(store);
  if (traced.size === 0) return [];
  const slots = (await latestOf(store, experimentIdsOf(store)))
    .flatMap(({ evals }) => evals)
    .flatMap(
      (each) => worstFirst(each.slots, ({ result }) => result.verdict).find(({ locator }) => traced.has(locator)) ?? [],
    );
  return [...Map.groupBy(slots, ({ evalId }) => evalId)]
    .map(([evalId, own]) => ({ evalId, locators: own.map(({ locator }) => formatLocator(locator)) }))
    .sort((a, b) => (a.evalId < b.evalId ? -1 : 1));
}

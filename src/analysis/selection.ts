// From what was typed to the results that it names.
import { UserError } from "../model/errors.ts";
import { select } from "../model/selector.ts";
import type { Store } from "../store/db/store.ts";
import { experimentIdsOf, requireRun, requireRuns } from "../store/read/runs.ts";
import { recordedEvalIds } from "../store/read/slots.ts";
import { evalHistories, type History, trendOf } from "./history.ts";
import { fillLatest, listLatest } from "./latest.ts";
import { narrow, type Results, resultsOfRun } from "./results.ts";

export interface Selection {
  /** Eval selectors. With none, all. */
  evals: readonly string[];
  /** Experiment selectors, joined by commas. */
  exp?: string;
  run?: string;
}

function selectExperiments(store: Store, exp: string | undefined): string[] {
  return select(experimentIdsOf(store), exp?.split(",") ?? [], "experiment");
}

function selectEvals(all: Results[], selectors: readonly string[]): Results[] {
  if (selectors.length === 0) return all;
  const known = new Set(all.flatMap(({ evals }) => evals.map(({ entry }) => entry.id)));
  const chosen = select([...known], selectors, "eval");
  return all.map((results) => narrow(results, chosen)).filter((results) => results.evals.length > 0);
}

export function selectResults(store: Store, { evals, exp, run }: Selection): Results[] {
  const experimentIds = selectExperiments(store, exp);
  if (run !== undefined) {
    const named = requireRuns(store, run, experimentIds).map((each) => resultsOfRun(store, each));
    return selectEvals(named, evals);
  }
  const listed = experimentIds.flatMap((id) => listLatest(store, id) ?? []);
  // Every run is damaged, then, and asking for the newest says so.
  if (listed.length === 0 && experimentIds.length > 0) requireRun(store, "latest", experimentIds);
  const chosen = selectEvals(listed, evals);
  for (const results of chosen) fillLatest(results);
  return chosen;
}

/** History also covers evals that have since been deleted. */
export function selectHistory(store: Store, { evals, exp }: Selection): History {
  const recorded = selectExperiments(store, exp).map((id) => [id, recordedEvalIds(store, id)] as const);
  const chosen = new Set(select([...new Set(recorded.flatMap(([, evalIds]) => evalIds))], evals, "eval"));
  return {
    evals: recorded.flatMap(([id, evalIds]) =>
      evalHistories(
        store,
        id,
        evalIds.filter((evalId) => chosen.has(evalId)),
      ),
    ),
    experiments: evals.length > 0 ? undefined : recorded.map(([id]) => trendOf(store, id)),
  };
}

export function requireResults(store: Store): void {
  if (experimentIdsOf(store).length > 0) return;
  throw new UserError("There are no results here yet.", {
    fix: "Run an experiment with: niceeval exp\nOr bring some in with: niceeval import FILE",
  });
}

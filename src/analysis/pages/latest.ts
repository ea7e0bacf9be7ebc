// The latest results as the viewer reads them: a slice at a time, so that it answers other requests meanwhile.
import { setImmediate } from "node:timers/promises";
import type { Store } from "../../store/db/store.ts";
import type { StoredRun } from "../../store/read/runs.ts";
import { fillLatest, listLatest } from "../latest.ts";
import { type Results, summaryOfRun } from "../results.ts";
import type { Summary } from "../summary.ts";

const SLICE_EVALS = 1000;

/** A run under `--against` stops once it has its answer, so it is no row of a leaderboard. */
export const isRanked = ({ header }: StoredRun): boolean => !header.against;

export async function latestOf(store: Store, experimentIds: readonly string[]): Promise<Results[]> {
  const all: Results[] = [];
  for (const id of experimentIds) {
    const results = listLatest(store, id, { takes: isRanked });
    if (!results) continue;
    for (let first = 0; first < results.evals.length; first += SLICE_EVALS) {
      await setImmediate();
      fillLatest({ ...results, evals: results.evals.slice(first, first + SLICE_EVALS) });
    }
    all.push(results);
  }
  return all;
}

/** The summary of a run that has a result for each of its experiment's evals, so that no earlier run counts. */
export function summaryIfWhole(store: Store, run: StoredRun): Summary | undefined {
  const summary = run.header.full && run.state === "completed" ? summaryOfRun(store, run) : undefined;
  return summary && (summary.notRecorded === 0 || summary.unknown === 0) ? summary : undefined;
}

import { allRuns } from "../../store/db/reach.ts";
import type { Store } from "../../store/db/store.ts";
import type { StoredRun } from "../../store/read/runs.ts";
import { isFullRun } from "../compare/sides.ts";
import { type RunInfo, runInfo, summaryOfRun } from "../results.ts";
import type { Summary } from "../summary.ts";

export interface ListedRun {
  run: RunInfo;
  summary: Summary;
}

export function listedRun(run: StoredRun, summary: Summary): ListedRun {
  return { run: runInfo(run), summary };
}

export function newestFirst(store: Store): StoredRun[] {
  return allRuns(store)
    .flatMap(({ run }) => run ?? [])
    .reverse();
}

export interface RunRow extends ListedRun {
  /** The run that it is compared with, until another is chosen. The oldest run has none. */
  baselineId: string | undefined;
}

/**
 * Newest first. A run's baseline is the one that `compare` would take, or failing that its experiment's run before, or
 * any run before.
 */
export function runList(store: Store): RunRow[] {
  const [lastFull, lastOwn] = [new Map<string, string>(), new Map<string, string>()];
  const rows: RunRow[] = [];
  for (const run of newestFirst(store).reverse()) {
    const { id, experimentId } = run.header;
    const baselineId = lastFull.get(experimentId) ?? lastOwn.get(experimentId) ?? rows.at(-1)?.run.id;
    rows.push({ ...listedRun(run, summaryOfRun(store, run)), baselineId });
    lastOwn.set(experimentId, id);
    if (isFullRun(run) && run.state === "completed") lastFull.set(experimentId, id);
  }
  return rows.reverse();
}

/** The ids of the runs that every page leaves out, since their records cannot be read. */
export function damagedRuns(store: Store): string[] {
  return allRuns(store).flatMap(({ id, run }) => (run ? [] : [id]));
}

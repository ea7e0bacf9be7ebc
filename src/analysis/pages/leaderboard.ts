import { experimentIdsOf, runsOf } from "../../store/read.ts";
import type { Store } from "../../store/store.ts";
import { latestResults, latestSummary, type Results } from "../results.ts";
import { type ListedRun, listedRun } from "./runs.ts";

export interface Leaderboard {
  /** The folder of its experiments, or an empty string at the top. */
  group: string;
  /** Each one's newest run. Unless that is full and completed, the summary takes in earlier ones. */
  entrants: ListedRun[];
}

const groupOf = (experimentId: string): string => experimentId.split("/").slice(0, -1).join("/");

export function experimentsIn(store: Store, group: string): string[] {
  return experimentIdsOf(store).filter((id) => groupOf(id) === group);
}

/** The latest results of these experiments, or of all. */
export function latestOf(store: Store, experimentIds = experimentIdsOf(store)): Results[] {
  return experimentIds.flatMap((id) => latestResults(store, id) ?? []);
}

/** One for each group. Those that ran last come first, and among them the largest. */
export function leaderboards(store: Store): Leaderboard[] {
  const entrants = experimentIdsOf(store).flatMap((id): ListedRun[] => {
    const [run] = runsOf(store, id);
    const summary = latestSummary(store, id);
    return run && summary ? [listedRun(run, summary)] : [];
  });
  const lastRan = (board: Leaderboard): string =>
    board.entrants
      .map(({ run }) => run.invocationId)
      .sort()
      .at(-1) ?? "";
  return [...Map.groupBy(entrants, ({ run }) => groupOf(run.experimentId))]
    .map(([group, entrants]) => ({ group, entrants }))
    .sort((a, b) => lastRan(b).localeCompare(lastRan(a)) || b.entrants.length - a.entrants.length);
}

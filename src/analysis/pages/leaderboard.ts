import type { Store } from "../../store/db/store.ts";
import { experimentIdsOf, runsOf } from "../../store/read/runs.ts";
import { summaryOf } from "../results.ts";
import { latestOf, summaryIfWhole } from "./latest.ts";
import { type ListedRun, listedRun } from "./runs.ts";

export interface Group {
  /** The folder of its experiments, or an empty string at the top. */
  name: string;
  experimentIds: string[];
}

const groupOf = (experimentId: string): string => experimentId.split("/").slice(0, -1).join("/");

export function experimentsIn(store: Store, group: string): string[] {
  return experimentIdsOf(store).filter((id) => groupOf(id) === group);
}

/** Those that ran last come first, and among them the largest. */
export function groups(store: Store): Group[] {
  const newest = experimentIdsOf(store).flatMap((id) => runsOf(store, id).next().value?.header ?? []);
  return [...Map.groupBy(newest, ({ experimentId }) => groupOf(experimentId))]
    .map(([name, own]) => {
      const lastRan =
        own
          .map(({ invocationId }) => invocationId)
          .sort()
          .at(-1) ?? "";
      return { name, experimentIds: own.map(({ experimentId }) => experimentId), lastRan };
    })
    .sort((a, b) => b.lastRan.localeCompare(a.lastRan) || b.experimentIds.length - a.experimentIds.length);
}

/** Each experiment's newest run. Unless that is full and completed, the summary takes in earlier ones. */
export async function leaderboard(store: Store, group: string): Promise<ListedRun[]> {
  const entrants: ListedRun[] = [];
  for (const id of experimentsIn(store, group)) {
    const [run] = runsOf(store, id);
    const summary = run && (summaryIfWhole(store, run) ?? (await latestOf(store, [id])).map(summaryOf)[0]);
    if (summary) entrants.push(listedRun(run, summary));
  }
  return entrants;
}

import type { Store } from "../../store/db/store.ts";
import { evalsPiece, experimentIdsOf, runsOf, type StoredRun } from "../../store/read/runs.ts";
import { inRankOrder, type Ranking, withTests } from "../compare/ranking.ts";
import { runInfo } from "../results.ts";
import { isRanked, type LatestSummary, latestOf, rankLatest, summarizeLatest } from "./latest.ts";
import { remembered } from "./remembered.ts";
import type { ListedRun } from "./runs.ts";

export interface Group {
  /** The folder of its experiments, or an empty string at the top. */
  name: string;
  experimentIds: string[];
}

const groupOf = (experimentId: string): string => experimentId.split("/").slice(0, -1).join("/");

/** The newest run of each experiment that can be ranked. A variant, made by flags for one question, cannot. */
function newestRuns(store: Store): StoredRun[] {
  return experimentIdsOf(store)
    .flatMap((id) => runsOf(store, id).find(isRanked) ?? [])
    .filter(({ header }) => header.variantOf === undefined);
}

const newestIn = (store: Store, group: string): StoredRun[] =>
  newestRuns(store).filter(({ header }) => groupOf(header.experimentId) === group);

export function experimentsIn(store: Store, group: string): string[] {
  return newestIn(store, group).map(({ header }) => header.experimentId);
}

/** Those that ran last come first, and among them the largest. */
export function groups(store: Store): Group[] {
  const newest = newestRuns(store).map(({ header }) => header);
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

export type LeaderboardRow = ListedRun & LatestSummary;

/** Each experiment's newest run. Unless that is full and completed, the summary takes in earlier ones. */
export const leaderboard = remembered(async (store, group): Promise<LeaderboardRow[]> => {
  const rows: LeaderboardRow[] = [];
  for (const run of newestIn(store, group)) {
    const summed = await summarizeLatest(store, run);
    if (summed) rows.push({ run: runInfo(run), ...summed });
  }
  return rows;
});

/** Whether their last full runs listed the same evals, and no run since has added any. */
function tookTheSameEvals(store: Store, rows: LeaderboardRow[]): boolean {
  const lists = rows.map(({ run, evals }) => {
    const full = runsOf(store, run.experimentId).find((each) => isRanked(each) && each.header.full);
    return full?.header.evals === evals ? evalsPiece(store, full.key) : undefined;
  });
  return lists.every((list) => list !== undefined && list === lists[0]);
}

/** Whether every eval of it counts by its pass rate, so that the rate in its summary is the figure that ranks it. */
const isRankedByPassRate = ({ summary, evals }: LeaderboardRow): boolean =>
  summary.passRate?.evals === evals && !summary.points;

/** A group's ranking without its tests, which take longer. It reads no attempt where the summaries are enough. */
export const groupRanks = remembered(async (store, group): Promise<Ranking> => {
  const rows = await leaderboard(store, group);
  if (rows.every(isRankedByPassRate) && tookTheSameEvals(store, rows)) {
    const unranked = rows.map(({ run, summary }) => {
      return { run, summary, value: summary.passRate?.value ?? null, partial: null };
    });
    return { experiments: inRankOrder(unranked), common: rows[0]?.evals ?? 0, rankedBy: "passRate" };
  }
  return rankLatest(store, rows);
});

export const groupRanking = remembered(async (store, group) =>
  withTests(await groupRanks(store, group), await latestOf(store, experimentsIn(store, group))),
);

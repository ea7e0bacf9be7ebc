import type { Store } from "../../store/db/store.ts";
import { evalsPiece, experimentIdsOf, runsOf, type StoredRun } from "../../store/read/runs.ts";
import { type Ranking, rankAmong, ranks, withTests } from "../compare/ranking.ts";
import { summaryOf } from "../results.ts";
import { isRanked, latestOf, summaryIfWhole } from "./latest.ts";
import { remembered } from "./remembered.ts";
import { type ListedRun, listedRun } from "./runs.ts";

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

export interface Entrant extends ListedRun {
  /** The number of evals whose results come from earlier runs. */
  earlier: number;
}

/** Each experiment's newest run. Unless that is full and completed, the summary takes in earlier ones. */
export const leaderboard = remembered(async (store, group): Promise<Entrant[]> => {
  const entrants: Entrant[] = [];
  for (const run of newestIn(store, group)) {
    const whole = summaryIfWhole(store, run);
    const [latest] = whole ? [] : await latestOf(store, [run.header.experimentId]);
    const summary = latest ? summaryOf(latest) : whole;
    const earlier = latest?.evals.filter((own) => own.run.key !== run.key).length ?? 0;
    if (summary) entrants.push({ ...listedRun(run, summary), earlier });
  }
  return entrants;
});

/**
 * The ranking without its tests, where the stored summaries are enough: each experiment has one whole run of the same
 * evals, and all of those have a pass rate and no points. Otherwise null, and every attempt has to be read.
 */
function ranksAtOnce(store: Store, group: string): Ranking | null {
  const runs = newestIn(store, group);
  const rows = runs.flatMap((run) => {
    const summary = summaryIfWhole(store, run);
    const rate = summary?.passRate;
    return rate?.evals === run.header.evals && summary && !summary.points ? { run, summary, value: rate.value } : [];
  });
  if (rows.length < runs.length || new Set(runs.map(({ key }) => evalsPiece(store, key))).size !== 1) return null;
  const values = rows.sort((a, b) => b.value - a.value).map(({ value }) => value);
  const experiments = rows.map(({ run, summary, value }) => ({
    ...listedRun(run, summary),
    rank: rankAmong(values, value),
    experimentId: run.header.experimentId,
    value,
    partial: null,
    againstFirst: null,
  }));
  return { experiments, common: runs[0]?.header.evals ?? 0, rankedBy: "passRate" };
}

/** A group's ranking without its tests, which take longer. */
export const groupRanks = remembered(async (store, group): Promise<Ranking> => {
  const atOnce = ranksAtOnce(store, group);
  if (atOnce) return atOnce;
  const summaries = new Map((await leaderboard(store, group)).map(({ run, summary }) => [run.id, summary]));
  const all = await latestOf(store, experimentsIn(store, group));
  return ranks(all, (results) => summaries.get(results.run.header.id) ?? summaryOf(results));
});

export const groupRanking = remembered(async (store, group) =>
  withTests(await groupRanks(store, group), await latestOf(store, experimentsIn(store, group))),
);

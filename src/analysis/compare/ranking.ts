import { setImmediate } from "node:timers/promises";
import type { Breakdown } from "../breakdown.ts";
import { type Results, type RunInfo, runInfo, summaryOf } from "../results.ts";
import { meanOf } from "../statistics/rates.ts";
import type { Summary } from "../summary.ts";
import { countsOf, passRateOf, scoreOf, trialsOf } from "../trials.ts";
import { type Decision, decide } from "./decision.ts";
import { pairEvals } from "./pairing.ts";

export interface RankedExperiment {
  /** Counts from 1. Equal results share a rank. */
  rank: number;
  experimentId: string;
  run: RunInfo;
  summary: Summary;
  /** What its rank rests on, from 0 to 1, with unknown slots as misses. Null when it has no eval. */
  value: number | null;
  /** It took too few of the group's evals to be ranked with the others, so it comes after them. */
  partial: { took: number; of: number } | null;
  /** How it differs from the first, on the evals that both have. Null for the first itself. */
  againstFirst: Pick<Decision, "pairs" | "delta" | "interval" | "pValue" | "conclusion"> | null;
}

/** The data of `compare GROUP`. */
export interface Ranking {
  experiments: RankedExperiment[];
  /** The number of evals that the ranks rest on: those that every experiment took, apart from a partial one. */
  common: number;
  /** With `score`, some of those evals count by their score. */
  rankedBy: Decision["decidedBy"];
  /** Under `--by`. */
  breakdown?: Breakdown;
}

/** What an experiment has of an eval, with unknown slots as misses. */
interface Taken {
  value: number;
  /** `rate` is a pass rate, `points` a score eval's share, and `unrated` the score of an eval that cannot miss. */
  kind: "rate" | "points" | "unrated" | "skipped";
}

function takenBy({ evals }: Results): Map<string, Taken> {
  return new Map(
    evals.map((own): [string, Taken] => {
      const trials = trialsOf(own);
      const { id, scored } = own.entry;
      const [rate] = passRateOf(trials) ?? [];
      if (rate !== undefined && !scored) return [id, { kind: "rate", value: rate }];
      if (rate === undefined && countsOf(trials).unrated === 0) return [id, { kind: "skipped", value: 0 }];
      return [id, { kind: scored ? "points" : "unrated", value: scoreOf(trials)?.[0] ?? rate ?? 1 }];
    }),
  );
}

/**
 * Each experiment's value for the evals that can rank it. A skip is a miss where another experiment was measured. Evals
 * in which nothing can miss rank only where there are no others.
 */
function valuesOf(all: readonly Map<string, Taken>[]): { values: Map<string, number>[]; byScore: Set<string> } {
  const idsWhere = (...kinds: Taken["kind"][]): Set<string> =>
    new Set(all.flatMap((taken) => [...taken].flatMap(([id, { kind }]) => (kinds.includes(kind) ? id : []))));
  const [rated, unrated] = [idsWhere("rate", "points"), idsWhere("unrated")];
  const onlyUnrated = rated.isSubsetOf(unrated);
  const ranking = onlyUnrated ? unrated : rated;
  const values = all.map((taken) => {
    const own = [...taken].filter(([id]) => ranking.has(id));
    return new Map(own.map(([id, { kind, value }]) => [id, kind === "unrated" && !onlyUnrated ? 1 : value]));
  });
  return { values, byScore: onlyUnrated ? unrated : idsWhere("points") };
}

/** Lets the viewer answer other requests before a step that goes through every eval. */
async function inTurn<T>(step: () => T): Promise<T> {
  await setImmediate();
  return step();
}

async function against(first: Results, other: Results): Promise<RankedExperiment["againstFirst"]> {
  const pairing = await inTurn(() => pairEvals(first, other));
  const { pairs, delta, interval, pValue, conclusion } = await inTurn(() => decide(pairing));
  return { pairs, delta, interval, pValue, conclusion };
}

/** Counts from 1, among figures that are sorted with the best first. Equal ones share a rank. */
export function rankAmong(sorted: readonly number[], own: number): number {
  return sorted.findIndex((other) => other - own < 1e-9) + 1;
}

export async function ranking(all: readonly Results[]): Promise<Ranking> {
  const taken: Map<string, Taken>[] = [];
  for (const results of all) taken.push(await inTurn(() => takenBy(results)));
  const { values, byScore } = await inTurn(() => valuesOf(taken));

  // Ranks rest on the evals that all have. One that took under half of the usual evals must not shrink those to its own.
  const takers = (id: string): number => values.filter((own) => own.has(id)).length;
  const usual = [...new Set(values.flatMap((own) => [...own.keys()]))].filter((id) => takers(id) * 2 >= all.length);
  const members = all.map((results, index) => {
    const own = values[index] ?? new Map<string, number>();
    const took = usual.filter((id) => own.has(id)).length;
    return { results, own, partial: took * 2 < usual.length ? { took, of: usual.length } : null };
  });
  const whole = members.filter(({ partial }) => !partial);
  const common = [...(whole[0]?.own.keys() ?? [])].filter((id) => whole.every(({ own }) => own.has(id)));
  const rows = members
    .map(({ results, own, partial }) => {
      const counted = common.length > 0 && !partial ? common : [...own.keys()];
      const value = meanOf(counted.map((id) => own.get(id) ?? 0));
      return { results, partial, value, order: (value ?? -1) - (partial ? 3 : 0) };
    })
    .sort((a, b) => b.order - a.order);

  const experiments: RankedExperiment[] = [];
  for (const [index, { results, partial, value, order }] of rows.entries()) {
    experiments.push({
      rank: rankAmong(
        rows.map((row) => row.order),
        order,
      ),
      experimentId: results.run.header.experimentId,
      run: runInfo(results.run),
      summary: await inTurn(() => summaryOf(results)),
      value,
      partial,
      againstFirst: index > 0 && rows[0] ? await against(rows[0].results, results) : null,
    });
  }
  const basis = common.length > 0 ? common : values.flatMap((own) => [...own.keys()]);
  return { experiments, common: common.length, rankedBy: basis.some((id) => byScore.has(id)) ? "score" : "passRate" };
}

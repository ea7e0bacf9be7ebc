import { setImmediate } from "node:timers/promises";
import type { Breakdown } from "../breakdown.ts";
import { type EvalSlots, type Results, type RunInfo, runInfo, summaryOf } from "../results.ts";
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

function takenOf(own: EvalSlots): Taken {
  const trials = trialsOf(own);
  const { scored } = own.entry;
  const rate = passRateOf(trials)?.[0];
  if (rate !== undefined && !scored) return { kind: "rate", value: rate };
  if (rate === undefined && countsOf(trials).unrated === 0) return { kind: "skipped", value: 0 };
  return { kind: scored ? "points" : "unrated", value: scoreOf(trials)?.[0] ?? rate ?? 1 };
}

/** One eval in all the experiments. */
interface Row {
  /** In the order of the experiments, with a gap for each that did not take it. */
  taken: (Taken | undefined)[];
  /** How many of them took it in each way. */
  counts: Record<Taken["kind"], number>;
}

const isRated = ({ counts }: Row): boolean => counts.rate + counts.points > 0;
const isUnrated = ({ counts }: Row): boolean => counts.unrated > 0;
const takersOf = ({ counts }: Row): number => counts.rate + counts.points + counts.unrated + counts.skipped;

export type Summarized = Pick<RankedExperiment, "run" | "summary">;
type Unranked = Pick<RankedExperiment, "run" | "summary" | "value" | "partial">;

/** The best first, and last those that took too few evals. Ranks count from 1, and equal figures share one. */
export function inRankOrder(unranked: readonly Unranked[]): RankedExperiment[] {
  // A value lies between 0 and 1, so these offsets put one without a value, and then a partial one, below all others.
  const merit = ({ value, partial }: Unranked): number => (value ?? -1) - (partial ? 3 : 0);
  const sorted = unranked.toSorted((a, b) => merit(b) - merit(a));
  return sorted.map((own) => ({
    rank: sorted.findIndex((other) => merit(other) - merit(own) < 1e-9) + 1,
    experimentId: own.run.experimentId,
    ...own,
    againstFirst: null,
  }));
}

/**
 * The ranking without its tests. A skip is a miss where another experiment was measured. Evals in which nothing can
 * miss rank only where there are no others.
 */
function ranksOf(all: readonly Summarized[], every: Row[]): Ranking {
  const onlyUnrated = every.every((row) => isUnrated(row) || !isRated(row));
  const rows = every.filter(onlyUnrated ? isUnrated : isRated);
  const countedValue = (taken: Taken | undefined): number =>
    taken?.kind === "unrated" && !onlyUnrated ? 1 : (taken?.value ?? 0);

  // Ranks rest on the evals that all have. One that took under half of the usual evals must not shrink those to its own.
  const usual = rows.filter((row) => takersOf(row) * 2 >= all.length);
  const members = all.map(({ run, summary }, index) => {
    const took = usual.filter(({ taken }) => taken[index]).length;
    return { run, summary, index, partial: took * 2 < usual.length ? { took, of: usual.length } : null };
  });
  const whole = members.filter(({ partial }) => !partial);
  const common = whole.length > 0 ? rows.filter(({ taken }) => whole.every(({ index }) => taken[index])) : [];
  const unranked = members.map(({ run, summary, index, partial }): Unranked => {
    const counted = common.length > 0 && !partial ? common : rows.filter(({ taken }) => taken[index]);
    const value = meanOf(counted.map(({ taken }) => countedValue(taken[index])));
    return { run, summary, value, partial };
  });
  const byScore = (common.length > 0 ? common : rows).some(({ counts }) => onlyUnrated || counts.points > 0);
  return { experiments: inRankOrder(unranked), common: common.length, rankedBy: byScore ? "score" : "passRate" };
}

/** Ranks experiments whose evals are handed over a few at a time. `index` is the experiment's place among them. */
export function startRanking(all: readonly Summarized[]): {
  add(index: number, evals: readonly EvalSlots[]): void;
  end(): Ranking;
} {
  const rows = new Map<string, Row>();
  const emptyRow = (): Row => ({
    taken: new Array(all.length),
    counts: { rate: 0, points: 0, unrated: 0, skipped: 0 },
  });
  return {
    add(index, evals) {
      for (const own of evals) {
        const row = rows.getOrInsertComputed(own.entry.id, emptyRow);
        const taken = takenOf(own);
        row.taken[index] = taken;
        row.counts[taken.kind]++;
      }
    },
    end: () => ranksOf(all, [...rows.values()]),
  };
}

/** Lets the viewer answer other requests before a step that goes through every eval. */
async function afterPause<T>(step: () => T): Promise<T> {
  await setImmediate();
  return step();
}

/** Tests each experiment against the first. */
export async function withTests(ranked: Ranking, all: readonly Results[]): Promise<Ranking> {
  const byId = new Map(all.map((results) => [results.run.header.experimentId, results]));
  const [first, ...others] = ranked.experiments;
  if (!first) return ranked;
  const experiments = [first];
  for (const other of others) {
    const [baseline, candidate] = [first, other].map(({ experimentId }) => byId.get(experimentId)) as [
      Results,
      Results,
    ];
    const pairing = await afterPause(() => pairEvals(baseline, candidate));
    const { pairs, delta, interval, pValue, conclusion } = await afterPause(() => decide(pairing));
    experiments.push({ ...other, againstFirst: { pairs, delta, interval, pValue, conclusion } });
  }
  return { ...ranked, experiments };
}

export function ranking(all: readonly Results[]): Promise<Ranking> {
  const ranker = startRanking(all.map((results) => ({ run: runInfo(results.run), summary: summaryOf(results) })));
  for (const [index, { evals }] of all.entries()) ranker.add(index, evals);
  return withTests(ranker.end(), all);
}

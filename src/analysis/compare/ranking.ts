import { setImmediate } from "node:timers/promises";
import type { Breakdown } from "../breakdown.ts";
import { type Results, type RunInfo, runInfo, summaryOf } from "../results.ts";
import { meanOf } from "../statistics/rates.ts";
import type { Summary } from "../summary.ts";
import { type Decision, decide, decidingValue } from "./decision.ts";
import { measuresOf } from "./measures.ts";
import { pairEvals } from "./pairing.ts";

export interface RankedExperiment {
  /** Counts from 1. Equal results share a rank. */
  rank: number;
  experimentId: string;
  run: RunInfo;
  summary: Summary;
  /** How it differs from the first, on the evals that both have. Null for the first itself. */
  againstFirst: Pick<Decision, "pairs" | "delta" | "interval" | "pValue" | "conclusion"> | null;
}

/** The data of `compare GROUP`. */
export interface Ranking {
  experiments: RankedExperiment[];
  /** The number of evals that every experiment graded, which are what the ranks rest on. */
  common: number;
  /** Under `--by`. */
  breakdown?: Breakdown;
}

/** What each graded eval is judged by. */
function gradedValues({ evals }: Results): Map<string, number> {
  const values = new Map<string, number>();
  for (const slots of evals) {
    const measures = measuresOf(slots);
    if (measures.passRate !== null) values.set(slots.entry.id, decidingValue(slots, measures));
  }
  return values;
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

export async function ranking(all: readonly Results[]): Promise<Ranking> {
  const graded: Map<string, number>[] = [];
  for (const results of all) graded.push(await inTurn(() => gradedValues(results)));
  // Erring on the hard evals must not raise a rank, so ranks rest on the evals that all have, where there are any.
  const ranked = graded.filter(({ size }) => size > 0);
  const common = [...(ranked[0]?.keys() ?? [])].filter((id) => ranked.every((values) => values.has(id)));
  const rows = all
    .map((results, index) => {
      const values = graded[index] ?? new Map<string, number>();
      const counted = common.length > 0 && values.size > 0 ? common : [...values.keys()];
      return { results, shared: meanOf(counted.map((id) => values.get(id) ?? 0)) ?? -1 };
    })
    .sort((a, b) => b.shared - a.shared);

  const experiments: RankedExperiment[] = [];
  for (const [index, { results, shared }] of rows.entries()) {
    experiments.push({
      rank: rows.findIndex((row) => row.shared - shared < 1e-9) + 1,
      experimentId: results.run.header.experimentId,
      run: runInfo(results.run),
      summary: await inTurn(() => summaryOf(results)),
      againstFirst: index > 0 && rows[0] ? await against(rows[0].results, results) : null,
    });
  }
  return { experiments, common: common.length };
}

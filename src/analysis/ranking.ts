import { type Breakdown, breakdown, type Dimension } from "./breakdown.ts";
import { type Decision, decide, decidingValue } from "./decision.ts";
import { measuresOf } from "./measures.ts";
import { pairEvals } from "./pairing.ts";
import { type Results, type RunInfo, runInfo, summaryOf } from "./results.ts";
import { meanOf } from "./statistics.ts";
import type { Summary } from "./summary.ts";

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

export function ranking(all: readonly Results[], by?: Dimension): Ranking {
  const graded = all.map(({ evals }) => {
    const values = new Map<string, number>();
    for (const slots of evals) {
      const measures = measuresOf(slots);
      if (measures.passRate !== null) values.set(slots.entry.id, decidingValue(slots, measures));
    }
    return values;
  });
  // Erring on the hard evals must not raise a rank, so ranks rest on the evals that all have, where there are any.
  const ranked = graded.filter(({ size }) => size > 0);
  const common = [...(ranked[0]?.keys() ?? [])].filter((id) => ranked.every((values) => values.has(id)));
  const rows = all
    .map((results, index) => {
      const values = graded[index] ?? new Map<string, number>();
      const own = meanOf([...values.values()]) ?? -1;
      return { results, own, shared: meanOf(common.flatMap((id) => values.get(id) ?? [])) ?? own };
    })
    .sort((a, b) => b.shared - a.shared);

  const experiments = rows.map(({ results, shared }, index): RankedExperiment => {
    const comparison = index > 0 && rows[0] ? decide(pairEvals(rows[0].results, results)) : undefined;
    const { pairs = 0, delta = null, interval = null, pValue = null, conclusion } = comparison ?? {};
    return {
      rank: rows.findIndex((row) => row.shared - shared < 1e-9) + 1,
      experimentId: results.run.header.experimentId,
      run: runInfo(results.run),
      summary: summaryOf(results),
      againstFirst: conclusion ? { pairs, delta, interval, pValue, conclusion } : null,
    };
  });
  return { experiments, common: common.length, ...(by && { breakdown: breakdown(all, by) }) };
}

import { UserError } from "../model/errors.ts";
import { readEvidence } from "../store/read/evidence.ts";
import { type Measures, meanMeasures, meanOfKnown, measuresOf, trialsOf } from "./compare/measures.ts";
import type { EvalSlots, Results } from "./results.ts";
import { clusteredRate, type Rate } from "./statistics/rates.ts";

export type Dimension = "tag" | "assertion" | `label:${string}`;

export function parseDimension(text: string): Dimension {
  if (text === "tag" || text === "assertion" || /^label:./.test(text)) return text as Dimension;
  throw new UserError(`Results cannot be broken down by "${text}".`, {
    fix: "Use --by tag, --by assertion or --by label:KEY",
  });
}

export interface Category {
  /** The tag, the assertion's name or the label's value. Null stands for having no tag, or no such label. */
  key: string | null;
  /** One for a tag or an assertion. A label's value pools all that have it. */
  experimentIds: string[];
  evals: number;
  passRate: Rate | null;
  meanScore: number | null;
}

/** The data of `show --by`. */
export interface Breakdown {
  by: Dimension;
  categories: Category[];
}

/** An eval's tags, or its experiment's value for a label. */
export function keysOf({ entry, run }: EvalSlots, by: Exclude<Dimension, "assertion">): (string | null)[] {
  if (by === "tag") return entry.tags?.length ? entry.tags : [null];
  return [Object.entries(run.header.config.labels ?? {}).find(([key]) => `label:${key}` === by)?.[1] ?? null];
}

function observe({ store }: Results, slots: EvalSlots, by: Dimension): [key: string | null, Measures][] {
  if (by !== "assertion") return keysOf(slots, by).map((key) => [key, measuresOf(slots)]);
  return trialsOf(slots)
    .flatMap(({ locator }) => readEvidence(store, locator, "outcome").value?.assertions ?? [])
    .map(({ name, outcome, threshold, score }) => [
      name,
      { passRate: outcome === "unavailable" || threshold === null ? null : Number(outcome === "passed"), score },
    ]);
}

/** For each category, each of its evals' measures. An eval counts once, however many experiments are pooled. */
export function categorize(all: readonly Results[], by: Dimension): Map<string | null, Map<string, Measures>> {
  const seen = new Map<string | null, Map<string, Measures[]>>();
  for (const results of all) {
    for (const slots of results.evals) {
      for (const [key, measures] of observe(results, slots, by)) {
        seen
          .getOrInsertComputed(key, () => new Map())
          .getOrInsert(slots.entry.id, [])
          .push(measures);
      }
    }
  }
  return new Map(
    [...seen].map(([key, evals]) => [key, new Map([...evals].map(([evalId, each]) => [evalId, meanMeasures(each)]))]),
  );
}

function categoryOf(key: string | null, evals: Measures[], experimentIds: string[]): Category {
  return {
    key,
    experimentIds,
    evals: evals.length,
    passRate: clusteredRate(evals.flatMap(({ passRate }) => passRate ?? [])),
    meanScore: meanOfKnown(evals.map(({ score }) => score)),
  };
}

/** The weakest categories come first, since they are what a reader looks for. */
export function breakdown(all: readonly Results[], by: Dimension): Breakdown {
  const pooled = by.startsWith("label:");
  const labelOf = ({ run }: Results): string | undefined => run.header.config.labels?.[by.slice("label:".length)];
  const pools = pooled ? [...Map.groupBy(all, labelOf).values()] : all.map((results) => [results]);
  const strength = ({ passRate, meanScore }: Category): number => passRate?.value ?? meanScore ?? 2;
  const categories = pools.flatMap((pool) => {
    const experimentIds = pool.map(({ run }) => run.header.experimentId);
    return [...categorize(pool, by)]
      .map(([key, evals]) => categoryOf(key, [...evals.values()], experimentIds))
      .sort((a, b) => strength(a) - strength(b));
  });
  if (pooled && categories.every(({ key }) => key === null)) {
    const known = new Set(all.flatMap(({ run }) => Object.keys(run.header.config.labels ?? {})));
    throw new UserError(`No experiment here has the ${by.replace(":", ' "')}".`, {
      fix: known.size > 0 ? `Their labels: ${[...known].join(", ")}` : 'Give an experiment labels: { provider: "…" }',
    });
  }
  return { by, categories };
}

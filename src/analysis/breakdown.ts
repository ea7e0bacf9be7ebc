import type { AssertionRecord } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { readEvidence } from "../store/read/evidence.ts";
import type { EvalSlots, Results } from "./results.ts";
import { type Bounds, boundedRate, meanOf, type Rate } from "./statistics/rates.ts";
import { measuredAttempts, passRateOf, scoreOf, trialsOf } from "./trials.ts";

export type Dimension = "tag" | "assertion" | `label:${string}` | `metadata:${string}`;

export function parseDimension(text: string): Dimension {
  if (text === "tag" || text === "assertion" || /^(label|metadata):./.test(text)) return text as Dimension;
  throw new UserError(`Results cannot be broken down by "${text}".`, {
    fix: "Use --by tag, --by assertion, --by label:KEY or --by metadata:KEY",
  });
}

/** A pass rate and a mean score with unknown slots as misses, each null where there is nothing to make it from. */
export interface Measures {
  passRate: number | null;
  /** The pass rate with unknown slots as passes. */
  atMost: number | null;
  score: number | null;
}

export function meanMeasures(all: readonly Measures[]): Measures {
  const mean = (field: keyof Measures): number | null => meanOf(all.flatMap((each) => each[field] ?? []));
  return { passRate: mean("passRate"), atMost: mean("atMost"), score: mean("score") };
}

export interface Category {
  /** The tag, the assertion's name or the value of a label or of metadata. Null stands for having none. */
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

/** An eval's tags or its value for a key of its metadata, or its experiment's value for a label. */
export function keysOf({ entry, run }: EvalSlots, by: Exclude<Dimension, "assertion">): (string | null)[] {
  if (by === "tag") return entry.tags?.length ? entry.tags : [null];
  const values = (by.startsWith("label:") ? run.header.config.labels : entry.metadata) ?? {};
  const key = by.slice(by.indexOf(":") + 1);
  return [Object.hasOwn(values, key) ? String(values[key]) : null];
}

/** Gives the category that an assertion belongs to. */
export type AssertionNamer = (assertion: AssertionRecord) => string;

/**
 * An assertion without a label is named after its arguments, which may differ from row to row. Where one line of source
 * made several such names, they are one category: `includes(…) at evals/faq.eval.ts:9`.
 */
export function assertionNamer(all: readonly Results[]): AssertionNamer {
  const placeOf = ({ name, file, line }: AssertionRecord): string | undefined => {
    const method = /^[\w.]+(?=\()/.exec(name)?.[0];
    return method && file ? `${method}(…) at ${file}:${line}` : undefined;
  };
  const firstNames = new Map<string | undefined, string>();
  const varying = new Set<string | undefined>();
  for (const { store, evals } of all) {
    for (const { locator } of evals.flatMap(({ slots }) => slots)) {
      const assertions = readEvidence(store, locator, "outcome").value?.assertions ?? [];
      // Several calls on one line of one attempt differ by themselves, and not by row.
      for (const [place, alike] of Map.groupBy(assertions, placeOf)) {
        const names = alike.map(({ name }) => name).join();
        if (firstNames.getOrInsert(place, names) !== names) varying.add(place);
      }
    }
  }
  return (assertion) => (varying.has(placeOf(assertion)) && placeOf(assertion)) || assertion.name;
}

/** What results are grouped by: a dimension of their evals, or their assertions by category. */
export type Grouping = Exclude<Dimension, "assertion"> | AssertionNamer;

export function groupingOf(all: readonly Results[], by: Dimension): Grouping {
  return by === "assertion" ? assertionNamer(all) : by;
}

function observe({ store }: Results, slots: EvalSlots, by: Grouping): [key: string | null, Measures][] {
  const trials = trialsOf(slots);
  if (typeof by === "string") {
    const [passRate = null, atMost = null] = passRateOf(trials) ?? [];
    const score = scoreOf(trials, undefined, slots.entry.scored)?.[0] ?? null;
    return keysOf(slots, by).map((key) => [key, { passRate, atMost, score }]);
  }
  return measuredAttempts(trials)
    .flatMap(({ locator }) => readEvidence(store, locator, "outcome").value?.assertions ?? [])
    .map((assertion) => {
      const { outcome, threshold, score } = assertion;
      const passRate = outcome === "unavailable" || threshold === null ? null : Number(outcome === "passed");
      return [by(assertion), { passRate, atMost: passRate, score }];
    });
}

/** For each category, each of its evals' measures. An eval counts once, however many experiments are pooled. */
export function categorize(all: readonly Results[], by: Grouping): Map<string | null, Map<string, Measures>> {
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
    passRate: boundedRate(
      evals.flatMap(({ passRate, atMost }): Bounds[] => (passRate === null ? [] : [[passRate, atMost ?? passRate]])),
    ),
    meanScore: meanMeasures(evals).score,
  };
}

/** The weakest categories come first, since they are what a reader looks for. */
export function breakdown(all: readonly Results[], by: Dimension, grouping = groupingOf(all, by)): Breakdown {
  const pooled = by.startsWith("label:");
  const labelOf = ({ run }: Results): string | undefined => run.header.config.labels?.[by.slice("label:".length)];
  const pools = pooled ? [...Map.groupBy(all, labelOf).values()] : all.map((results) => [results]);
  const strength = ({ passRate, meanScore }: Category): number => passRate?.value ?? meanScore ?? 2;
  const categories = pools.flatMap((pool) => {
    const experimentIds = pool.map(({ run }) => run.header.experimentId);
    return [...categorize(pool, grouping)]
      .map(([key, evals]) => categoryOf(key, [...evals.values()], experimentIds))
      .sort((a, b) => strength(a) - strength(b));
  });
  if (pooled && categories.every(({ key }) => key === null)) {
    const known = new Set(all.flatMap(({ run }) => Object.keys(run.header.config.labels ?? {})));
    throw new UserError(`No experiment here has the ${by.replace(":", ' "')}".`, {
      fix: known.size > 0 ? `Their labels: ${[...known].join(", ")}` : 'Give an experiment labels: { provider: "…" }',
    });
  }
  if (by.startsWith("metadata:") && categories.every(({ key }) => key === null)) {
    const entries = all.flatMap(({ evals }) => evals.map(({ entry }) => entry));
    const known = new Set(entries.flatMap(({ metadata }) => Object.keys(metadata ?? {})));
    throw new UserError(`No eval here has the ${by.replace(":", ' "')}".`, {
      fix: known.size > 0 ? `Their metadata: ${[...known].join(", ")}` : 'Give an eval metadata: { language: "…" }',
    });
  }
  return { by, categories };
}

// Named scores and metrics: what an attempt records besides its verdict, and their means over a run.
import type { AttemptResult, Metric } from "../model/attempt.ts";
import type { Named, NamedMean } from "../model/figures.ts";
import { addValue, type Moments, meanInterval, noMoments } from "./statistics/means.ts";
import { shareInterval } from "./statistics/rates.ts";

export interface Reading extends Named {
  value: number;
}

/** Tells a score from a metric of the same name. */
export const keyOf = ({ kind, name }: Named): string => `${kind} ${name}`;

export function readingsOf({ scores, metrics }: Pick<AttemptResult, "scores" | "metrics">): Reading[] {
  const readings: Reading[] = [];
  for (const name in scores) readings.push({ name, kind: "score", better: "higher", value: scores[name] as number });
  for (const name in metrics) readings.push({ name, kind: "metric", ...(metrics[name] as Metric) });
  return readings;
}

/** An attempt's value for one name. */
export function namedValue(
  { scores = {}, metrics = {} }: Pick<AttemptResult, "scores" | "metrics">,
  { kind, name }: Named,
): number | undefined {
  if (kind === "score") return Object.hasOwn(scores, name) ? scores[name] : undefined;
  return metrics[name]?.value;
}

/** Running means, by `keyOf`. */
export type Means = Map<string, { named: Named; moments: Moments }>;

function addMean(means: Means, named: Named, value: number): void {
  addValue(means.getOrInsertComputed(keyOf(named), () => ({ named, moments: noMoments() })).moments, value);
}

/** Adds an eval to its run's means, from the readings of each of its attempts. It counts once, by its own mean. */
export function addMeans(run: Means, attempts: Reading[][]): void {
  const own: Means = attempts.length > 1 ? new Map() : run;
  for (const readings of attempts) for (const reading of readings) addMean(own, reading, reading.value);
  if (own !== run) for (const { named, moments } of own.values()) addMean(run, named, moments.mean);
}

/** A run may name a score after each of its rows, and a summary must stay small. */
export const MOST_NAMES = 50;

/** Those that the most evals recorded come first. */
export function namedMeans(run: Means): NamedMean[] {
  return [...run]
    .sort(([a, first], [b, second]) => second.moments.count - first.moments.count || (a < b ? -1 : 1))
    .slice(0, MOST_NAMES)
    .map(([, { named, moments }]) => ({
      ...named,
      value: Number(moments.mean.toPrecision(12)),
      evals: moments.count,
      interval: named.kind === "score" ? shareInterval(moments) : meanInterval(moments),
    }));
}

// Named scores and metrics: what an attempt records besides its verdict, and their means over a run.
import type { AttemptResult } from "../model/attempt.ts";
import { addValue, type Moments, meanInterval, noMoments } from "./statistics/means.ts";
import { type Interval, meanOf, shareInterval } from "./statistics/rates.ts";

export interface Named {
  name: string;
  /** A score lies between 0 and 1. A metric is any number. */
  kind: "score" | "metric";
  better: "lower" | "higher";
  unit?: string;
}

export interface Reading extends Named {
  value: number;
}

/** The mean of each eval's own mean, over the evals that recorded it. */
export interface NamedMean extends Reading {
  evals: number;
  /** Null for a metric that one eval recorded. */
  interval: Interval | null;
}

/** Tells a score from a metric of the same name. */
export const keyOf = ({ kind, name }: Named): string => `${kind} ${name}`;

/** An attempt's scores and metrics. A classification scores the share of its cases that were right. */
export function readingsOf({ scores, metrics, classes }: AttemptResult): Reading[] {
  const readings: Reading[] = [];
  const addScore = (name: string, value: number): void =>
    void readings.push({ name, kind: "score", better: "higher", value });
  if (scores) for (const [name, value] of Object.entries(scores)) addScore(name, value);
  if (metrics) for (const [name, metric] of Object.entries(metrics)) readings.push({ name, kind: "metric", ...metric });
  for (const [name, cases] of classes ? Object.entries(classes) : []) {
    if (!Object.hasOwn(scores ?? {}, name)) addScore(name, meanOf(cases.map(({ got, want }) => +(got === want))) ?? 0);
  }
  return readings;
}

/** Running means, by `keyOf`. */
export type Means = Map<string, { named: Named; moments: Moments }>;

function addMean(means: Means, named: Named, value: number): void {
  addValue(means.getOrInsertComputed(keyOf(named), () => ({ named, moments: noMoments() })).moments, value);
}

/** Adds an attempt to its eval's means. */
export function addReadings(means: Means, result: AttemptResult): void {
  for (const { value, ...named } of readingsOf(result)) addMean(means, named, value);
}

/** Adds an eval to its run's means. */
export function addMeans(run: Means, own: Means): void {
  for (const { named, moments } of own.values()) addMean(run, named, moments.mean);
}

/** A run may name a score after each of its rows, and a summary must stay small. */
const MOST_NAMES = 50;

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

// The terms in which results are counted. Reporters are given them too.

/**
 * `unknown` says nothing of the agent, and is never counted in its favour. `unrated` passed, but nothing in it could
 * have missed. `skipped` is a skip before any send. Those last two are no part of a pass rate.
 */
export type Outcome = "pass" | "miss" | "unknown" | "unrated" | "skipped";

/** A named score or a metric. */
export interface Named {
  name: string;
  /** A score lies between 0 and 1. A metric is any number. */
  kind: "score" | "metric";
  better: "lower" | "higher";
  unit?: string;
}

/** The mean of each eval's own mean, over the evals that recorded it. */
export interface NamedMean extends Named {
  value: number;
  evals: number;
  /** At 95%. Null for a metric that one eval recorded. */
  interval: [low: number, high: number] | null;
}

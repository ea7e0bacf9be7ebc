/** The normal quantile that leaves 2.5% in each tail. */
export const Z = 1.959963984540054;

/** With fewer pairs, the sign-flip test can rule out no change of any size, so a change's interval is -1 to 1. */
export const FEWEST_PAIRS = 6;

/** A 95% interval. */
export type Interval = [low: number, high: number];

/** A figure with its unknown slots at their worst, and then at their best. */
export type Bounds = [least: number, most: number];

export interface Rate {
  /** With unknown slots as misses. */
  value: number;
  /** With unknown slots as passes. */
  atMost: number;
  /** It holds whatever the unknown slots are. */
  interval: Interval;
  /** The number of evals behind it. */
  evals: number;
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function meanOf(values: readonly number[]): number | null {
  return values.length === 0 ? null : sum(values) / values.length;
}

function wilson(share: number, size: number): Interval {
  const pull = (Z * Z) / size;
  const centre = (share + pull / 2) / (1 + pull);
  const reach = (Z * Math.sqrt((share * (1 - share) + pull / 4) / size)) / (1 + pull);
  return [share === 0 ? 0 : centre - reach, share === 1 ? 1 : centre + reach];
}

/**
 * Wilson's interval for the mean of `count` shares, at the effective sample size. `squares` is the sum of their squared
 * distances from that mean.
 *
 * That size is the number of evals divided by how much their shares vary, out of the most that they could. At one
 * attempt each they vary the most, which gives Wilson's interval exactly. One imagined eval, as far from the mean as
 * can be, keeps a few evals that happen to agree from giving a narrow interval.
 */
export function shareInterval({ count, mean, squares }: { count: number; mean: number; squares: number }): Interval {
  const spread = squares + Math.max(mean, 1 - mean) ** 2;
  return wilson(mean, count / Math.min(1, spread / (count * mean * (1 - mean))));
}

/** The mean of per-eval pass rates. */
export function clusteredRate(rates: readonly number[]): Rate | null {
  const mean = meanOf(rates);
  if (mean === null) return null;
  const squares = rates.reduce((total, rate) => total + (rate - mean) ** 2, 0);
  const count = rates.length;
  return { value: mean, atMost: mean, interval: shareInterval({ count, mean, squares }), evals: count };
}

/** The pass rate of evals whose own rates are known only within bounds. */
export function boundedRate(rates: readonly Bounds[]): Rate | null {
  const least = clusteredRate(rates.map((bounds) => bounds[0]));
  const most = rates.some((bounds) => bounds[0] !== bounds[1])
    ? clusteredRate(rates.map((bounds) => bounds[1]))
    : least;
  return least && most && { ...least, atMost: most.value, interval: [least.interval[0], most.interval[1]] };
}

/** The chance that `k` attempts drawn without replacement from `total` all lie among `chosen` of them. */
function allAmong(chosen: number, total: number, k: number): number {
  let chance = 1;
  for (let drawn = 0; drawn < k; drawn++) chance *= Math.max(0, chosen - drawn) / (total - drawn);
  return chance;
}

/** pass@k: the unbiased estimate that at least one of `k` attempts passes. It needs `k <= total`. */
export function passAtK(passed: number, total: number, k: number): number {
  return 1 - allAmong(total - passed, total, k);
}

/** pass^k: the unbiased estimate that all of `k` attempts pass. It needs `k <= total`. */
export function passAllK(passed: number, total: number, k: number): number {
  return allAmong(passed, total, k);
}

/** The median and the 95th percentile by nearest rank, so that each is a value that really occurred. */
export function percentiles(values: readonly number[]): { p50: number; p95: number } | null {
  if (values.length === 0) return null;
  const sorted = new Float64Array(values).sort();
  const at = (percent: number): number => sorted[Math.ceil((percent * sorted.length) / 100) - 1] ?? 0;
  return { p50: at(50), p95: at(95) };
}

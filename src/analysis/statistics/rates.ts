/** The normal quantile that leaves 2.5% in each tail. */
export const Z = 1.959963984540054;

/** With fewer pairs, the sign-flip test can rule out no change of any size, so a change's interval is -1 to 1. */
export const FEWEST_PAIRS = 6;

/** A 95% interval. */
export type Interval = [low: number, high: number];

export interface Rate {
  value: number;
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
 * The mean of per-eval pass rates, with Wilson's interval at the effective sample size.
 *
 * That size is the number of evals divided by how much their rates vary, as a share of the most that they could. At
 * one attempt each they vary the most, which gives Wilson's interval exactly. One imagined eval, as far from the
 * mean as can be, keeps a few evals that happen to agree from giving a narrow interval.
 */
export function clusteredRate(rates: readonly number[]): Rate | null {
  const value = meanOf(rates);
  if (value === null) return null;
  const evals = rates.length;
  const spread = rates.reduce((total, rate) => total + (rate - value) ** 2, Math.max(value, 1 - value) ** 2);
  const share = Math.min(1, spread / (evals * value * (1 - value)));
  return { value, interval: wilson(value, evals / share), evals };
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
  const sorted = Float64Array.from(values).sort();
  const at = (percent: number): number => sorted[Math.ceil((percent * sorted.length) / 100) - 1] ?? 0;
  return { p50: at(50), p95: at(95) };
}

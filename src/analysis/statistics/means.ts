import { type Interval, Z } from "./rates.ts";

/** A mean and its spread, updated one value at a time by Welford's method. */
export interface Moments {
  count: number;
  mean: number;
  /** The sum of squared distances from the mean. */
  squares: number;
}

export function noMoments(): Moments {
  return { count: 0, mean: 0, squares: 0 };
}

export function addValue(moments: Moments, value: number): void {
  const distance = value - moments.mean;
  moments.mean += distance / ++moments.count;
  moments.squares += distance * (value - moments.mean);
}

/** Student's quantile that leaves 2.5% in each tail: exact up to two degrees of freedom, then by Fisher's expansion. */
function tQuantile(degrees: number): number {
  if (degrees <= 2) return degrees === 1 ? 12.7062 : 4.3027;
  const terms = [
    (Z ** 3 + Z) / 4,
    (5 * Z ** 5 + 16 * Z ** 3 + 3 * Z) / 96,
    (3 * Z ** 7 + 19 * Z ** 5 + 17 * Z ** 3 - 15 * Z) / 384,
    (79 * Z ** 9 + 776 * Z ** 7 + 1482 * Z ** 5 - 1920 * Z ** 3 - 945 * Z) / 92_160,
  ];
  return terms.reduce((total, term, index) => total + term / degrees ** (index + 1), Z);
}

/** Student's 95% interval of a mean. One value gives none. */
export function meanInterval({ count, mean, squares }: Moments): Interval | null {
  if (count < 2) return null;
  const reach = tQuantile(count - 1) * Math.sqrt(squares / (count - 1) / count);
  return [mean - reach, mean + reach];
}

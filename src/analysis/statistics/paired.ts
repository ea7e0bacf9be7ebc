import { errorFunction } from "simple-statistics";
import { FEWEST_PAIRS, type Interval, meanOf, sum, Z } from "./rates.ts";

export const ALPHA = 0.05;

/** Differences smaller than this are rounding error. */
const TINY = 1e-9;
/** The most additions spent on counting sign patterns. */
const WORK = 4e7;

export interface PairedChange {
  pairs: number;
  /** The mean difference, candidate minus baseline. */
  delta: number;
  interval: Interval;
  pValue: number;
}

/**
 * The two-sided p-value of the sign-flip test: the share of all ways to flip the differences' signs whose sum lies at
 * least as far from 0 as the real one. Where each is -1, 0 or 1, that is the exact McNemar test.
 */
export function signFlipTest(differences: readonly number[]): number {
  const moved = differences.filter((difference) => Math.abs(difference) > TINY);
  if (moved.length === 0) return 1;
  const scale = countingScale(moved.map(Math.abs));
  if (scale === undefined) {
    const deviations = Math.abs(sum(moved)) / Math.sqrt(sum(moved.map((difference) => difference ** 2)));
    return Math.min(1, 1 - errorFunction(deviations / Math.SQRT2));
  }

  const weightOf = (difference: number): number => Math.round(Math.abs(difference) * scale);
  const side = (sign: number): number => sum(moved.filter((difference) => difference * sign > 0).map(weightOf));
  const lighter = Math.min(side(1), side(-1));
  // chances[w] is the chance that the differences flipped to one side weigh w. Only the near tail is needed.
  // Most differences have one size, whose chances are binomial. The rest are added one at a time.
  const [alike = [], ...others] = [...Map.groupBy(moved.map(weightOf), (weight) => weight).values()].sort(
    (a, b) => b.length - a.length,
  );
  const chances = binomialChances(alike.length, alike[0] ?? 0, lighter);
  for (const weight of others.flat()) {
    for (let w = lighter; w >= 0; w--) {
      chances[w] = ((chances[w] ?? 0) + (w >= weight ? (chances[w - weight] ?? 0) : 0)) / 2;
    }
  }
  return Math.min(1, 2 * chances.reduce((total, chance) => total + chance));
}

/** For each total up to `most`: the chance that it is what `coins` fair coins of this weight come to in heads. */
function binomialChances(coins: number, weight: number, most: number): Float64Array {
  const chances = new Float64Array(most + 1);
  // The chance is ways / 2 ** halvings. Both are kept small, since either would overflow with a thousand coins.
  let [ways, halvings] = [1, coins];
  for (let heads = 0; heads <= coins && heads * weight <= most; heads++) {
    chances[heads * weight] = (chances[heads * weight] ?? 0) + ways * 2 ** -halvings;
    for (ways = (ways * (coins - heads)) / (heads + 1); ways >= 2; halvings--) ways /= 2;
  }
  return chances;
}

/**
 * A factor that makes the sizes whole numbers, as shares of a few attempts are, or else the finest that they can be
 * rounded to in the time allowed. Undefined when there are so many that the normal curve is closer than rounding.
 */
function countingScale(sizes: readonly number[]): number | undefined {
  const total = sum(sizes);
  const finest = Math.min(WORK / sizes.length, 1e6) / total;
  const distinct = [...new Set(sizes)];
  for (let scale = 1; scale <= Math.min(finest, 10_000); scale++) {
    if (distinct.every((size) => Math.abs(size * scale - Math.round(size * scale)) < TINY)) return scale;
  }
  return (finest * total) / sizes.length >= 100 ? finest : undefined;
}

/** The change in some measure that lies between 0 and 1, from each eval's own difference. */
export function pairedChange(differences: readonly number[]): PairedChange | null {
  const mean = meanOf(differences);
  if (mean === null) return null;
  const delta = Math.abs(mean) < TINY ? 0 : mean;
  const pValue = signFlipTest(differences);
  if (differences.length < FEWEST_PAIRS) return { pairs: differences.length, delta, interval: [-1, 1], pValue };

  // Bonett and Price's interval: one imagined pair in each direction keeps it honest when few evals moved.
  const largest = differences.reduce((most, difference) => Math.max(most, Math.abs(difference)), 0);
  const imagined = largest > TINY ? largest : 1;
  const padded = [...differences, imagined, -imagined];
  const centre = sum(padded) / padded.length;
  const reach = (Z * Math.sqrt(sum(padded.map((difference) => (difference - centre) ** 2)))) / padded.length;
  let [low, high] = [Math.max(-1, Math.min(delta, centre - reach)), Math.min(1, Math.max(delta, centre + reach))];

  // The test is exact and the interval is not, so where they disagree about 0 the interval gives way.
  if (pValue > ALPHA) [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  else if (delta > 0) low = Math.max(low, 0);
  else high = Math.min(high, 0);
  return { pairs: differences.length, delta, interval: [low, high], pValue };
}

/**
 * The smallest change that these pairs could have shown. It keeps the noise that was seen, and moves one eval after
 * another the way they already lean until the test would notice. Null under six pairs, where nothing can be shown.
 */
export function smallestDetectable(differences: readonly number[]): number | null {
  const lean = sum(differences) < 0 ? -1 : 1;
  const leaning = differences.map((difference) => (Math.abs(difference) > TINY ? difference * lean : 0));
  const along = leaning.filter((difference) => difference > 0);
  const movable = leaning.filter((difference) => difference <= 0).sort((a, b) => b - a);
  const step = along.toSorted((a, b) => a - b)[Math.floor(along.length / 2)] ?? 1;
  const after = (moves: number): number[] => [...along, ...movable.map((rest, index) => (index < moves ? step : rest))];

  let [fewest, most] = [0, movable.length];
  if (signFlipTest(after(most)) > ALPHA) return null;
  while (fewest < most) {
    const middle = Math.floor((fewest + most) / 2);
    if (signFlipTest(after(middle)) <= ALPHA) most = middle;
    else fewest = middle + 1;
  }
  return meanOf(after(most));
}

// How well two raters of pass or fail agree, and what one of them says about the other's errors. All of it is pure.
import { clusteredRate, type Interval, sum, Z } from "../analysis/statistics/rates.ts";

export interface Share {
  value: number;
  interval: Interval;
  /** How many it is a share of. */
  of: number;
}

/** What a person and the judge said of one piece of material: true is a pass. */
export interface Rated {
  person: boolean;
  judge: boolean;
}

export interface Agreement {
  agreement: Share | null;
  /** Of what people passed, the share that the judge passed too. */
  truePositiveRate: Share | null;
  /** Of what people failed, the share that the judge failed too. */
  trueNegativeRate: Share | null;
  kappa: Share | null;
}

/** With Wilson's 95% interval. */
export function shareOf(hits: readonly boolean[]): Share | null {
  const rate = clusteredRate(hits.map(Number));
  return rate && { value: rate.value, interval: rate.interval, of: hits.length };
}

/** Cohen's kappa: agreement beyond chance, from −1 to 1. Null when both always say the same one thing. */
export function kappaOf<Choice>(pairs: readonly (readonly [Choice, Choice])[]): Share | null {
  const share = (choice: Choice, side: 0 | 1): number =>
    pairs.filter((pair) => pair[side] === choice).length / pairs.length;
  const chance = sum([...new Set(pairs.flat() as Choice[])].map((choice) => share(choice, 0) * share(choice, 1)));
  const agreement = shareOf(pairs.map(([first, second]) => first === second));
  if (!agreement || chance === 1) return null;
  // The interval is that of the agreement, on kappa's scale. Unlike the usual normal one, it is not empty when all agree.
  const beyondChance = (share: number): number => Math.max(-1, (share - chance) / (1 - chance));
  const [low, high] = agreement.interval;
  return { value: beyondChance(agreement.value), interval: [beyondChance(low), beyondChance(high)], of: pairs.length };
}

export function agreementOf(rated: readonly Rated[]): Agreement {
  const agreeing = (some: readonly Rated[]): Share | null => shareOf(some.map(({ person, judge }) => person === judge));
  return {
    agreement: agreeing(rated),
    truePositiveRate: agreeing(rated.filter(({ person }) => person)),
    trueNegativeRate: agreeing(rated.filter(({ person }) => !person)),
    kappa: kappaOf(rated.map(({ person, judge }) => [person, judge])),
  };
}

/** Without a bar to clear, the matter is settled once agreement is known to within this. */
export const PRECISE_ENOUGH = 0.05;

/**
 * How many more labels would put `bar` outside the interval, if agreement stays as it is. Null when no number would,
 * since it lies on the bar.
 */
export function labelsToSettle({ value, of }: Share, bar: number | undefined): number | null {
  // Wilson's interval leaves out exactly the shares that lie more than Z of their own deviations away.
  const hardest = bar ?? value + (value > 0.5 ? -PRECISE_ENOUGH : PRECISE_ENOUGH);
  if (Math.abs(value - hardest) < 1e-9) return null;
  return Math.max(0, Math.ceil((Z * Z * hardest * (1 - hardest)) / (value - hardest) ** 2) - of);
}

/**
 * The pass rate that people would give a whole run, from the verdicts of all its attempts and labels on some
 * (prediction-powered inference). Passes and misses are corrected apart, so the labels may hold more of one than the run does.
 */
export function correctedRate(verdicts: readonly boolean[], labelled: readonly Rated[]): Share | null {
  const judged = shareOf(verdicts);
  if (!judged || labelled.length === 0) return null;
  const upheld = (verdict: boolean): Omit<Share, "of"> =>
    shareOf(labelled.filter(({ judge }) => judge === verdict).map(({ person }) => person)) ?? {
      value: Number(verdict),
      interval: [0, 1],
    };
  const [passes, misses] = [upheld(true), upheld(false)];
  const value = judged.value * passes.value + (1 - judged.value) * misses.value;
  // Each of the three shares moves the result by its own weight. Their intervals add as independent errors do.
  const terms = [
    { share: passes, weight: judged.value },
    { share: misses, weight: 1 - judged.value },
    { share: judged, weight: passes.value - misses.value },
  ];
  const reach = (side: 1 | -1): number =>
    Math.hypot(...terms.map(({ share, weight }) => weight * (share.interval[weight * side > 0 ? 1 : 0] - share.value)));
  return { value, interval: [Math.max(0, value - reach(-1)), Math.min(1, value + reach(1))], of: labelled.length };
}

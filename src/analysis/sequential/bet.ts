// Evidence against one claim about a full run, such as "the candidate would score the same as the baseline".
//
// Before each eval's result is seen, a gambler stakes part of their wealth on it, at odds that are fair if the claim is
// true. Wealth that starts at 1 then ever reaches T with a chance of at most 1/T (Ville's inequality), however often
// it is looked at. The odds rest only on the random order, so nothing is assumed of the agent or the evals.
import { sum } from "../statistics/rates.ts";

export interface Draw {
  baseline: number;
  weight: number;
}

/** Shares of the largest safe stake, and how the first wealth is split between them. The bold one finds large changes. */
const STAKES = [
  { share: 0.2, wealth: 0.2 },
  { share: 0.55, wealth: 0.8 },
];

/** A lucky baseline varies less than its agent does. So its variance is raised by a share, and by some flips it never had. */
const HIDDEN_NOISE = { share: 0.25, flips: 1 };

/** For each distinct weight, the lowest and the highest baseline value: between them they hold the worst that a draw can be. */
function extremesOf(order: readonly Draw[]): Draw[] {
  return [...Map.groupBy(order, ({ weight }) => weight)].flatMap(([weight, same]) =>
    [Math.min, Math.max].map((pick) => ({
      weight,
      baseline: same.map(({ baseline }) => baseline).reduce((a, b) => pick(a, b)),
    })),
  );
}

export class Bet {
  private readonly extremes: Draw[];
  private readonly baselineVariance: number;
  /** The most that two runs of these evals can differ by luck, as the mean of their squared changes. */
  private readonly mostNoise: number;
  private readonly logWealth = STAKES.map(({ wealth }) => Math.log(wealth));
  /** Totals over the evals that are not drawn yet. `claimed` is what their values must add up to if the claim is true. */
  private readonly left: { baseline: number; weight: number; claimed: number };
  private drawn = 0;
  private squaredChanges = 0;
  /** How fast the log of the wealth would move with the claimed change, at the largest safe stakes. */
  private sensitivity = 0;

  /** The claim is that a full run would change the mean by `change`. `direction` is the side on which it is doubted. */
  constructor(
    private readonly order: readonly Draw[],
    change: number,
    private readonly direction: 1 | -1,
  ) {
    const baseline = sum(order.map((draw) => draw.baseline));
    const mean = baseline / order.length;
    this.extremes = extremesOf(order);
    this.baselineVariance = sum(order.map((draw) => (draw.baseline - mean) ** 2)) / order.length;
    const claimedMean = Math.min(1, Math.max(0, mean + change));
    this.mostNoise =
      (1 + HIDDEN_NOISE.share) * (this.baselineVariance + claimedMean * (1 - claimedMean)) +
      HIDDEN_NOISE.flips / order.length;
    this.left = { baseline, weight: sum(order.map(({ weight }) => weight)), claimed: baseline + change * order.length };
  }

  /** Takes the candidate's value for the next eval in the order. */
  add(value: number): void {
    const { left, order, direction } = this;
    const draw = order[this.drawn] as Draw;
    const count = order.length - this.drawn;
    // The more evals have flipped so far, the less an eval's baseline value says about the candidate's.
    const slope = Math.max(0, 1 - this.meanSquaredChange() / (2 * this.baselineVariance));
    /** How far a value lies beyond what the claim expects of that eval. Over a draw, it averages 0 if the claim is true. */
    const surprise = ({ baseline, weight }: Draw, of: number): number => {
      const expected = left.claimed / count + slope * (baseline - left.baseline / count);
      return (direction * (of - expected) * left.weight) / count / weight;
    };
    const worstLoss = Math.max(0.05, ...this.extremes.map((extreme) => -surprise(extreme, direction > 0 ? 0 : 1)));
    // Late draws say less about the agent and more about this run's luck, so stakes shrink.
    const stake = Math.sqrt(count / order.length) / worstLoss;
    const gain = stake * surprise(draw, value);
    for (const [index, { share }] of STAKES.entries()) (this.logWealth[index] as number) += Math.log1p(share * gain);

    this.sensitivity += (stake * order.length) / count;
    this.squaredChanges += (value - draw.baseline) ** 2;
    this.drawn++;
    left.baseline -= draw.baseline;
    left.weight -= draw.weight;
    left.claimed -= value;
  }

  /**
   * The log of the wealth, less an allowance for luck: two full runs of one agent differ too. The allowance is what a
   * normal error of that size would add to each stake's wealth on average.
   */
  evidence(): number {
    const luck = this.noise() / this.order.length;
    const logs = STAKES.map(
      ({ share }, index) => (this.logWealth[index] as number) - (luck * (share * this.sensitivity) ** 2) / 2,
    );
    const most = Math.max(...logs);
    return most + Math.log(sum(logs.map((log) => Math.exp(log - most))));
  }

  /** How much of the change so far could be luck. Where the baseline passed nearly all, many new misses cannot be. */
  noise(): number {
    return Math.min(this.meanSquaredChange(), this.mostNoise);
  }

  /** At one attempt each, the share of evals that flipped. It starts at one in ten. */
  private meanSquaredChange(): number {
    return (this.squaredChanges + 1) / (this.drawn + 10);
  }
}

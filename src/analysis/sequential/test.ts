// Whether a candidate is worse than its baseline, decided as its results come in. It is pure, and valid whenever it stops.
import { type Bounds, clusteredRate, type Interval, sum } from "../statistics/rates.ts";
import { Bet, type Draw } from "./bet.ts";

export type SequentialConclusion = "worse" | "no-worse" | "inconclusive";

/** How far the evidence has come toward each conclusion, from 0 to 1. */
export interface Progress {
  worse: number;
  noWorse: number;
}

/** The wealth at which a claim is rejected: a true one gets there at most once in 20 times. */
const PROOF = 20;
/** Distances from the estimate at which the ends of its interval are looked for, each a fifth more than the last. */
const STEPS = Array.from({ length: 30 }, (_, index) => 0.005 * 1.2 ** index);

export class SequentialTest {
  private readonly seen: Bounds[] = [];
  private readonly worse: Bet;
  private readonly noWorse: Bet;
  private readonly baselineMean: number;

  /** `alarms` is the number of tests, this one included, of which any may call the candidate worse. */
  constructor(
    private readonly order: readonly Draw[],
    private readonly margin: number,
    private readonly alarms = 1,
  ) {
    this.baselineMean = sum(order.map(({ baseline }) => baseline)) / order.length;
    this.worse = new Bet(order, 0, -1);
    this.noWorse = new Bet(order, -margin, 1);
  }

  /** Takes the next eval in the order. Each conclusion is given the extreme that speaks against it. */
  add(bounds: Bounds): void {
    this.seen.push(bounds);
    this.worse.add(bounds[1]);
    this.noWorse.add(bounds[0]);
  }

  progress(): Progress {
    // A noisy suite often runs to its end, where `compare` may raise a false alarm too. Together they must stay under 5%.
    const caution = Math.max(1, 5 * this.worse.noise());
    const share = (bet: Bet, proof: number): number => Math.min(1, Math.max(0, bet.evidence() / Math.log(proof)));
    return { worse: share(this.worse, PROOF * caution * this.alarms), noWorse: share(this.noWorse, PROOF) };
  }

  /** The estimated change of a full run, with unknown slots as misses. Null before any eval. */
  delta(): number | null {
    const { order, seen } = this;
    if (seen.length === 0) return null;
    const changes = seen.map(([low], index) => low - (order[index] as Draw).baseline);
    // An eval that was likelier to be drawn stands for fewer of those that were not.
    const standsFor = changes.map((_, index) => 1 / (order[index] as Draw).weight);
    const rest = sum(changes.map((change, index) => change * (standsFor[index] as number))) / sum(standsFor);
    return (sum(changes) + rest * (order.length - seen.length)) / order.length;
  }

  /** The changes that the evidence does not rule out. Each end is wrong at most 5% of the time. */
  interval(): Interval {
    const delta = this.delta();
    return delta === null ? [-1, 1] : [this.limit(delta, -1), this.limit(delta, 1)];
  }

  /** The nearest change on that side of `delta` that is ruled out. That rules out all beyond it too. */
  private limit(delta: number, side: 1 | -1): number {
    const isRejected = (change: number): boolean => {
      const bet = new Bet(this.order, change, side > 0 ? -1 : 1);
      return this.seen.some((bounds) => {
        bet.add(bounds[side > 0 ? 1 : 0]);
        return bet.evidence() >= Math.log(PROOF);
      });
    };
    // A bet may fail against a far claim and win against a near one, so the search goes outward. It tries the claim
    // that the conclusion rests on too, so that the two always agree.
    const steps = STEPS.map((step) => delta + side * step).filter((change) => this.isPossible(change));
    const rejected = [...steps, side > 0 ? 0 : -this.margin]
      .filter((change) => side * change > side * delta)
      .sort((a, b) => side * (a - b))
      .find(isRejected);
    if (rejected === undefined) return this.furthestChange(side);
    let [near, far] = [steps.findLast((change) => side * change < side * rejected) ?? delta, rejected];
    while (Math.abs(far - near) > 1e-4) {
      const change = (near + far) / 2;
      if (isRejected(change)) far = change;
      else near = change;
    }
    return far;
  }

  private isPossible(change: number): boolean {
    return this.baselineMean + change >= 0 && this.baselineMean + change <= 1;
  }

  /** To a candidate that passes all, or none, from where the baseline would stand without its own luck. */
  private furthestChange(side: 1 | -1): number {
    const [low, high] = clusteredRate(this.order.map(({ baseline }) => baseline))?.interval ?? [0, 1];
    return side > 0 ? 1 - low : -high;
  }
}

/** Any test can find it worse, and all must find it no worse. */
export function jointProgress(tests: readonly SequentialTest[]): Progress {
  const each = tests.map((test) => test.progress());
  return {
    worse: Math.max(...each.map(({ worse }) => worse)),
    noWorse: Math.min(...each.map(({ noWorse }) => noWorse)),
  };
}

export function conclusionAt({ worse, noWorse }: Progress): SequentialConclusion {
  return worse === 1 ? "worse" : noWorse === 1 ? "no-worse" : "inconclusive";
}

/**
 * How many evals may be started beyond those that the test has taken. Whatever is under way when it concludes is paid
 * for in vain, so this narrows as a conclusion comes near. One more broken eval is a long stride toward `worse`, while
 * `no-worse` comes in small steps.
 */
export function lookAhead({ worse, noWorse }: Progress, concurrency: number): number {
  const times = Math.min(2.5 * (1 - worse) ** 2, 8 * (1 - noWorse));
  return Math.ceil(concurrency * Math.max(0.25, times));
}

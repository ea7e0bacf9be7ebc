// A candidate's evals held against a baseline's one at a time, in a drawn order. It does no I/O of its own.
import { compare } from "../compare/compare.ts";
import { decidingOf, type Pair, type Paired, pairEval } from "../compare/pairing.ts";
import { type EvalSlots, narrow, type Results } from "../results.ts";
import { type Interval, meanOf, sum } from "../statistics/rates.ts";
import { measuredAttempts, passRateOf } from "../trials.ts";
import { drawOrder, type Weighted } from "./order.ts";
import { conclusionAt, jointProgress, type Progress, type SequentialConclusion, SequentialTest } from "./test.ts";

/** The receipt's `against`. */
export interface SequentialResult {
  conclusion: SequentialConclusion;
  pairs: number;
  delta: number | null;
  interval: Interval;
}

interface Entrant {
  id: string;
  baseline: number;
  costUSD?: number;
  /** As it stands before the candidate has any result. */
  pair: Pair;
}

/** One figure that is tested, over the evals that have it. */
interface Measure {
  of(pair: Pair): Paired | null;
  ids: Set<string>;
  test: SequentialTest;
}

function entrantOf(pair: Pair): Entrant[] {
  const deciding = decidingOf(pair);
  const costs = measuredAttempts(pair.before).flatMap(({ result: { costUSD, judgeCostUSD } }) =>
    costUSD === undefined || judgeCostUSD === null ? [] : costUSD + (judgeCostUSD ?? 0),
  );
  return deciding
    ? [{ id: pair.baseline.entry.id, baseline: deciding.before, costUSD: meanOf(costs) ?? undefined, pair }]
    : [];
}

export class SequentialContest {
  /** The evals that both sides have, and that the baseline measured. */
  readonly order: Weighted<Entrant>[];
  conclusion: SequentialConclusion = "inconclusive";
  progress: Progress = { worse: 0, noWorse: 0 };
  /** Named scores that had fallen when the pass rate was found no worse. The run then goes on, for `compare` to decide. */
  fallen: string[] = [];
  private readonly measures: Measure[];
  private readonly taken: EvalSlots[] = [];

  /** `candidate` has its evals, and no slots yet. */
  constructor(
    private readonly baseline: Results,
    private readonly candidate: Results,
    margin: number,
    seed: string,
  ) {
    const before = new Map(baseline.evals.map((slots) => [slots.entry.id, slots]));
    const entrants = candidate.evals.flatMap((own) => {
      const old = before.get(own.entry.id);
      const pair = old && pairEval(old, own);
      return typeof pair === "object" ? entrantOf(pair) : [];
    });
    this.order = drawOrder(entrants, seed);

    // Points cannot make up for gates that broke, so the pass rate is tested beside the score.
    const rated = this.order.filter(({ pair }) => passRateOf(pair.before));
    const figures = [
      ...(this.order.some(({ pair }) => pair.byScore) ? [{ of: decidingOf, entrants: this.order }] : []),
      ...(rated.length > 0 ? [{ of: (pair: Pair) => pair.passRate, entrants: rated }] : []),
    ];
    this.measures = figures.map(({ of, entrants }) => {
      const draws = entrants.map(({ pair, weight }) => ({ weight, baseline: of(pair)?.before ?? 0 }));
      return {
        of,
        ids: new Set(entrants.map(({ id }) => id)),
        test: new SequentialTest(draws, margin, figures.length),
      };
    });
  }

  /** How many evals of the order it has taken. */
  get pairs(): number {
    return this.taken.length;
  }

  /** The eval that it needs next, if it needs any. */
  get next(): string | undefined {
    return this.conclusion === "inconclusive" ? this.order[this.pairs]?.id : undefined;
  }

  /** Takes the candidate's results for that eval. */
  take(own: EvalSlots): void {
    const pair = pairEval((this.order[this.pairs] as Entrant).pair.baseline, own) as Pair;
    this.taken.push(own);
    for (const { of, ids, test } of this.measures) if (ids.has(own.entry.id)) test.add(of(pair)?.after ?? [0, 1]);
    this.progress = jointProgress(this.measures.map(({ test }) => test));
    if (this.fallen.length === 0 && conclusionAt(this.progress) === "no-worse") this.fallen = this.fallenScores();
    if (this.fallen.length > 0) this.progress.noWorse = 0;
    this.conclusion = conclusionAt(this.progress);
  }

  /** Its figures are those of the measure that came nearest to `worse`. */
  result(): SequentialResult {
    const [deciding] = this.measures.toSorted((a, b) => b.test.progress().worse - a.test.progress().worse);
    const { conclusion, pairs } = this;
    return { conclusion, pairs, delta: deciding?.test.delta() ?? null, interval: deciding?.test.interval() ?? [-1, 1] };
  }

  /** What these evals cost in the baseline, at one attempt each. Null unless all of it is known. */
  costOf(evalIds: ReadonlySet<string>): number | null {
    const costs = this.order.flatMap(({ id, costUSD }) => (evalIds.has(id) ? (costUSD ?? Number.NaN) : []));
    return Number.isNaN(sum(costs)) ? null : sum(costs);
  }

  private fallenScores(): string[] {
    const seen = narrow(
      this.baseline,
      this.taken.map(({ entry }) => entry.id),
    );
    const { measures } = compare(seen, { ...this.candidate, evals: this.taken });
    return measures.flatMap(({ name, fell }) => (fell === "yes" ? name : []));
  }
}

export interface Evidence {
  result: SequentialResult;
  /** How it stood after each eval. */
  series: ({ evalId: string } & Progress)[];
}

/** Takes a stored `--against` run through its test again. */
export function evidenceOf(
  baseline: Results,
  candidate: Results,
  { margin, seed }: { margin: number; seed: string },
): Evidence {
  const empty = { ...candidate, evals: candidate.evals.map((own) => ({ ...own, slots: [] })) };
  const contest = new SequentialContest(baseline, empty, margin, seed);
  const recorded = new Map(candidate.evals.flatMap((own) => (own.slots.length > 0 ? [[own.entry.id, own]] : [])));
  const series: Evidence["series"] = [];
  for (let own = recorded.get(contest.next ?? ""); own; own = recorded.get(contest.next ?? "")) {
    contest.take(own);
    series.push({ evalId: own.entry.id, ...contest.progress });
  }
  return { result: contest.result(), series };
}

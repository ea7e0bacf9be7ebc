// How named scores, metrics, cost and time changed over the paired evals.
import type { AttemptResult } from "../../model/attempt.ts";
import type { Named } from "../../model/figures.ts";
import { costSample, timeSample } from "../costs.ts";
import { keyOf, readingsOf } from "../named.ts";
import { ALPHA, pairedChange, signFlipTest } from "../statistics/paired.ts";
import { type Bounds, FEWEST_PAIRS, type Interval, meanOf } from "../statistics/rates.ts";
import { measuredAttempts, samplesOf, type Trial } from "../trials.ts";
import type { Pair } from "./pairing.ts";

export interface NamedChange extends Omit<Named, "kind"> {
  /** `built-in` is the agent's `cost` or `time` for one attempt. */
  kind: Named["kind"] | "built-in";
  /** The evals that recorded it on both sides. The next five are over those, and null without any. */
  pairs: number;
  baseline: number | null;
  candidate: number | null;
  delta: number | null;
  interval: Interval | null;
  /** Not corrected. Null for cost and time, which are not tested. */
  pValue: number | null;
  /** How far it moved the wrong way: with the candidate's missing values at their best, and at their worst. */
  drop: Bounds;
  /** By the test that is corrected for the number of names. `maybe` hinges on the missing values. */
  fell: "yes" | "maybe" | "no";
  /** The number of evals that recorded it on each side. */
  evals: { baseline: number; candidate: number };
}

/** Where one name's values come from. */
interface Source {
  named: Pick<NamedChange, "name" | "kind" | "better" | "unit">;
  read(result: AttemptResult): number | undefined;
  /** The pairs in which either side has it. */
  pairs: Pair[];
}

/** As many as a summary lists. The names that the most evals have are kept. */
const MOST_NAMES = 50;

function namedSources(pairs: readonly Pair[]): (Source & { inBaseline: number })[] {
  const sources = new Map<string, Source & { inBaseline: number }>();
  const values = new Map<AttemptResult, Map<string, number>>();
  for (const pair of pairs) {
    for (const side of ["before", "after"] as const) {
      for (const { result } of measuredAttempts(pair[side])) {
        for (const { value, ...named } of readingsOf(result)) {
          const key = keyOf(named);
          values.getOrInsertComputed(result, () => new Map()).set(key, value);
          const source = sources.getOrInsertComputed(key, () => {
            return { named, read: (each) => values.get(each)?.get(key), pairs: [], inBaseline: 0 };
          });
          if (source.pairs.at(-1) === pair) continue;
          source.pairs.push(pair);
          if (side === "before") source.inBaseline++;
        }
      }
    }
  }
  return [...sources.values()]
    .filter(({ inBaseline }) => inBaseline > 0)
    .sort((a, b) => b.inBaseline - a.inBaseline || (a.named.name < b.named.name ? -1 : 1));
}

/** One side of an eval: the values that it has, signed so that more is better, and the slots that lack one. */
interface Values {
  known: number[];
  /** The measured slots that should have had it. */
  lacking: number;
  unknown: number;
}

function valuesOf(trials: readonly Trial[], { named, read }: Source, edited: boolean): Values {
  const values: Values = { known: [], lacking: 0, unknown: 0 };
  for (const { outcome, attempt } of samplesOf(trials)) {
    const value = attempt && outcome !== "unknown" ? read(attempt.result) : undefined;
    if (outcome === "skipped") continue;
    if (value !== undefined) values.known.push(named.better === "higher" ? value : -value);
    else if (outcome === "unknown") values.unknown++;
    // An edit may add or drop a name on purpose. An attempt of unknown cost is left out of a mean cost.
    else if ((outcome === "miss" || !edited) && named.kind !== "built-in") values.lacking++;
  }
  return values;
}

function meanWith(known: readonly number[], more: number, value: number): number | null {
  return meanOf([...known, ...Array<number>(more).fill(value)]);
}

function changeFrom(source: Source, tests: number, edited: ReadonlySet<string>): NamedChange {
  const { named } = source;
  const sides = source.pairs.map(({ baseline, before, after }) => {
    const isEdited = edited.has(baseline.entry.id);
    return [valuesOf(before, source, isEdited), valuesOf(after, source, isEdited)] as const;
  });
  const seen = sides.flatMap(([old, now]) => [...old.known, ...now.known]);
  const extreme = (pick: typeof Math.min): number => seen.reduce((a, b) => pick(a, b), seen[0] ?? 0);
  // A metric has no limits of its own, so a missing value lies within those that were seen.
  const [worst, best] = named.kind === "score" ? [0, 1] : [extreme(Math.min), extreme(Math.max)];
  const span = best - worst || 1;

  type Mean = (values: Values) => number | null;
  const series = (oldMean: Mean, newMean: Mean): [number, number][] =>
    sides.flatMap(([old, now]) => {
      const [before, after] = [oldMean(old), newMean(now)];
      return before === null || after === null ? [] : [[before, after] as [number, number]];
    });
  const plain: Mean = ({ known }) => meanOf(known);
  // A slot without the value is given the worst on both sides, or not recording it would hide a bad one.
  const atWorst: Mean = ({ known, lacking, unknown }) => meanWith(known, lacking + unknown, worst);
  const atBest: Mean = ({ known, unknown }) => meanWith(known, unknown, best);
  const scaled = (values: [number, number][]): number[] => values.map(([before, after]) => (after - before) / span);
  const measured = series(plain, plain);
  const [low, high] = [scaled(series(atWorst, atWorst)), scaled(series(plain, atBest))];

  const isTested = named.kind !== "built-in";
  const change = isTested ? pairedChange(scaled(measured)) : null;
  const whole = sides.every((both) => both.every(({ lacking, unknown }) => lacking + unknown === 0));
  const hasFallen = (differences: number[]): boolean =>
    isTested &&
    (meanOf(differences) ?? 0) < 0 &&
    (whole && change ? change.pValue : signFlipTest(differences)) * tests <= ALPHA;
  const dropOf = (differences: number[]): number => Math.max(0, -(meanOf(differences) ?? 0) * span);
  const sign = named.better === "higher" ? 1 : -1;
  const unsigned = (value: number | null): number | null => value && sign * value;
  const [baseline = null, candidate = null] = [0, 1].map((side) =>
    unsigned(meanOf(measured.map((two) => two[side] ?? 0))),
  );
  const having = (side: 0 | 1): number => sides.filter((both) => both[side].known.length > 0).length;
  return {
    ...named,
    pairs: measured.length,
    baseline,
    candidate,
    delta: baseline === null || candidate === null ? null : candidate - baseline,
    interval: change && (change.interval.map((end) => sign * end * span || 0).sort((a, b) => a - b) as Interval),
    pValue: change?.pValue ?? null,
    drop: [dropOf(high), Math.max(dropOf(high), dropOf(low))],
    fell: hasFallen(low) ? (hasFallen(high) ? "yes" : "maybe") : "no",
    evals: { baseline: having(0), candidate: having(1) },
  };
}

/** The baseline's named scores and metrics, then cost and time. */
export function namedChanges(pairs: Pair[], edited: ReadonlySet<string>): NamedChange[] {
  const sources = namedSources(pairs);
  // Bonferroni's correction. A name that too few evals have can never be significant, so it takes no share.
  const tests = Math.max(1, sources.filter(({ inBaseline }) => inBaseline >= FEWEST_PAIRS).length);
  const builtIn = (name: string, unit: string, read: Source["read"]): Source => {
    return { named: { name, kind: "built-in", better: "lower", unit }, read, pairs };
  };
  return [
    ...sources.filter(({ inBaseline }, index) => index < MOST_NAMES || inBaseline >= FEWEST_PAIRS),
    builtIn("cost", "USD", costSample),
    builtIn("time", "ms", timeSample),
  ].map((source) => changeFrom(source, tests, edited));
}

// How named scores, metrics, cost and time changed over the paired evals.
import type { AttemptResult } from "../../model/attempt.ts";
import type { Named } from "../../model/figures.ts";
import { costSample, timeSample } from "../costs.ts";
import { keyOf, MOST_NAMES, namedValue, type Reading, readingsOf } from "../named.ts";
import { ALPHA, pairedChange, signFlipTest } from "../statistics/paired.ts";
import { type Bounds, FEWEST_PAIRS, type Interval, meanOf } from "../statistics/rates.ts";
import { measuredAttempts, type Trial } from "../trials.ts";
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

function sourceOf({ value: _, ...named }: Reading): Source & { inBaseline: number } {
  return { named, read: (result) => namedValue(result, named), pairs: [], inBaseline: 0 };
}

function namedSources(pairs: readonly Pair[]): (Source & { inBaseline: number })[] {
  const sources = new Map<string, Source & { inBaseline: number }>();
  for (const pair of pairs) {
    for (const side of ["before", "after"] as const) {
      for (const { result } of measuredAttempts(pair[side])) {
        for (const reading of readingsOf(result)) {
          const source = sources.getOrInsertComputed(keyOf(reading), () => sourceOf(reading));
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

/** One side of an eval: the values that it has, signed so that more is better, and the slots that have none. */
interface Values {
  known: number;
  total: number;
  least: number;
  most: number;
  /** The measured slots that should have had it. */
  lacking: number;
  unknown: number;
}

function valuesOf(trials: readonly Trial[], { named, read }: Source, edited: boolean): Values {
  const values: Values = { known: 0, total: 0, least: Infinity, most: -Infinity, lacking: 0, unknown: 0 };
  for (const { outcome, sample, attempt } of trials) {
    if (!sample || outcome === "skipped") continue;
    const value = attempt && outcome !== "unknown" ? read(attempt.result) : undefined;
    if (value !== undefined) {
      const signed = named.better === "higher" ? value : -value;
      values.known++;
      values.total += signed;
      values.least = Math.min(values.least, signed);
      values.most = Math.max(values.most, signed);
    } else if (outcome === "unknown") values.unknown++;
    // An edit may add or drop a name on purpose. An attempt of unknown cost is left out of a mean cost.
    else if ((outcome === "miss" || !edited) && named.kind !== "built-in") values.lacking++;
  }
  return values;
}

/** The mean of an eval's values and `more` copies of another. NaN when that makes none. */
function meanWith({ known, total }: Values, more = 0, value = 0): number {
  return (total + (more && more * value)) / (known + more);
}

/** One whole side: the limits of its values, the slots that have none, and the evals that have any. */
function overEvals(side: readonly Values[]): { least: number; most: number; missing: number; evals: number } {
  const all = { least: Infinity, most: -Infinity, missing: 0, evals: 0 };
  for (const { least, most, lacking, unknown, known } of side) {
    all.least = Math.min(all.least, least);
    all.most = Math.max(all.most, most);
    all.missing += lacking + unknown;
    if (known > 0) all.evals++;
  }
  return all;
}

/** Each side's mean over the evals that have a value on both. Empty where there are none. */
function pairedMeans(old: readonly Values[], now: readonly Values[]): number[] {
  let [evals, oldTotal, newTotal] = [0, 0, 0];
  old.forEach((before, index) => {
    const after = now[index] as Values;
    if (before.known === 0 || after.known === 0) return;
    evals++;
    oldTotal += meanWith(before);
    newTotal += meanWith(after);
  });
  return evals > 0 ? [oldTotal / evals, newTotal / evals] : [];
}

function changeFrom(source: Source, tests: number, edited: ReadonlySet<string>): NamedChange {
  const { named, pairs } = source;
  const sideOf = (side: "before" | "after"): Values[] =>
    pairs.map((pair) => valuesOf(pair[side], source, edited.has(pair.baseline.entry.id)));
  const [old, now] = [sideOf("before"), sideOf("after")];
  const [oldSide, newSide] = [overEvals(old), overEvals(now)];
  // A metric has no limits of its own, so a missing value lies within those that were seen.
  const worst = named.kind === "score" ? 0 : Math.min(oldSide.least, newSide.least);
  const best = named.kind === "score" ? 1 : Math.max(oldSide.most, newSide.most);
  const span = best > worst ? best - worst : 1;

  type Mean = (values: Values) => number;
  const differences = (oldMean: Mean, newMean: Mean): number[] =>
    old.map((values, index) => (newMean(now[index] as Values) - oldMean(values)) / span).filter(Number.isFinite);
  const plain: Mean = (values) => meanWith(values);
  // A slot without the value is given the worst on both sides, or not recording it would hide a bad one.
  const atWorst: Mean = (values) => meanWith(values, values.lacking + values.unknown, worst);
  const atBest: Mean = (values) => meanWith(values, values.unknown, best);
  const measured = differences(plain, plain);
  const whole = oldSide.missing + newSide.missing === 0;
  const [low, high] = whole ? [measured, measured] : [differences(atWorst, atWorst), differences(plain, atBest)];

  const isTested = named.kind !== "built-in";
  const change = isTested ? pairedChange(measured) : null;
  const hasFallen = (some: number[]): boolean =>
    isTested && (meanOf(some) ?? 0) < 0 && (whole && change ? change.pValue : signFlipTest(some)) * tests <= ALPHA;
  const dropOf = (some: number[]): number => Math.max(0, -(meanOf(some) ?? 0) * span);
  const sign = named.better === "higher" ? 1 : -1;
  const [baseline = null, candidate = null] = pairedMeans(old, now).map((mean) => sign * mean || 0);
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
    evals: { baseline: oldSide.evals, candidate: newSide.evals },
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

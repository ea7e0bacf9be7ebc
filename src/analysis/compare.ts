import { formatLocator } from "../model/locator.ts";
import { categorize, type Dimension } from "./breakdown.ts";
import { type Measures, meanMeasures, measuresOf } from "./measures.ts";
import { ALPHA, type PairedChange, pairedChange, smallestDetectable } from "./paired.ts";
import { type LeftOut, type Pair, pairEvals } from "./pairing.ts";
import { type EvalSlots, narrow, type Results, type RunInfo, runInfo, summaryOf, tallyOf } from "./results.ts";
import { type Interval, meanOf } from "./statistics.ts";
import type { Summary } from "./summary.ts";
import { isGraded, isMet } from "./tally.ts";

export type Conclusion = "better" | "worse" | "inconclusive";

/** A measure on each side, over the evals that have it on both, and the test of the difference. */
export interface Change extends PairedChange {
  baseline: number;
  candidate: number;
}

export interface ComparedSide {
  run: RunInfo;
  /** Over the paired evals alone. */
  summary: Summary;
  /** The number of evals that it has, paired or not. */
  evals: number;
}

/** One side of an eval that broke or was fixed. Its locator and cause are those of an attempt that shows it. */
export interface MovedSide {
  passed: number;
  graded: number;
  locator: string;
  cause: string | null;
}

export interface MovedEval {
  evalId: string;
  tags: string[];
  change: "broken" | "fixed";
  baseline: MovedSide;
  candidate: MovedSide;
}

export interface ComparedCategory {
  key: string | null;
  baseline: Measures;
  candidate: Measures;
  passRate: Change | null;
  score: Change | null;
}

/** The data of `compare`. */
export interface Comparison {
  pairs: number;
  /** The change that the conclusion rests on, candidate minus baseline. These three are null without pairs. */
  delta: number | null;
  interval: Interval | null;
  pValue: number | null;
  conclusion: Conclusion;
  broken: string[];
  fixed: string[];
  /** With `score`, each score eval counts by its share of points and each other eval by its pass rate. */
  decidedBy: "passRate" | "score";
  /** For an inconclusive result, the smallest change that these pairs could have shown. Null when none could. */
  detectable: number | null;
  /** It would be `better`, but not with the candidate's errors counted as misses. */
  undoneByErrors: boolean;
  passRate: Change | null;
  score: Change | null;
  baseline: ComparedSide;
  candidate: ComparedSide;
  moved: MovedEval[];
  leftOut: LeftOut;
  /** Pairs whose two sides are the same executions, carried or replayed. */
  identical: number;
  /** Under `--by`. */
  breakdown?: { by: Dimension; categories: ComparedCategory[] };
}

type Values = [baseline: number | null | undefined, candidate: number | null | undefined];

function changeOf(values: readonly Values[]): Change | null {
  const known = values.filter((pair): pair is [number, number] => pair.every((value) => typeof value === "number"));
  const change = pairedChange(known.map(([before, after]) => after - before));
  const mean = (side: 0 | 1): number => meanOf(known.map((pair) => pair[side])) ?? 0;
  return change && { baseline: mean(0), candidate: mean(1), ...change };
}

function conclusionOf(change: PairedChange | null): Conclusion {
  if (!change || change.pValue > ALPHA) return "inconclusive";
  return change.delta > 0 ? "better" : "worse";
}

/** What an eval is judged by. */
export function decidingValue(slots: EvalSlots, other?: EvalSlots): number {
  const { passRate, score } = measuresOf(slots, other);
  return (slots.entry.scored ? score : null) ?? passRate ?? 0;
}

/** The candidate's lead, with its own value scaled by `weight`. */
function differenceOf({ baseline, candidate }: Pair, weight = 1): number {
  return decidingValue(candidate, baseline) * weight - decidingValue(baseline, candidate);
}

function withErrorsAsMisses(pair: Pair): number {
  const { trials, lost } = tallyOf(pair.candidate);
  return differenceOf(pair, trials / Math.max(1, trials + lost));
}

/** Both sides are held to the candidate's `passRate`, so that changing that setting alone breaks nothing. */
function movedEval({ baseline, candidate }: Pair): MovedEval[] {
  const [before, after] = [baseline, candidate].map(({ slots }) => {
    const graded = slots.filter(({ result }) => isGraded(result));
    const passed = graded.filter(({ result }) => result.verdict === "passed").length;
    const met = isMet(candidate.run.header.config, passed, graded.length - passed);
    const shown = graded.find(({ result }) => (result.verdict === "passed") === met);
    const locator = formatLocator((shown ?? graded[0])?.locator ?? 0);
    return { met, side: { passed, graded: graded.length, locator, cause: shown?.result.cause ?? null } };
  });
  if (!before || !after || before.met === after.met) return [];
  const tags = [...new Set([baseline, candidate].flatMap(({ entry }) => entry.tags ?? []))];
  const change = after.met ? "fixed" : "broken";
  return [{ evalId: candidate.entry.id, tags, change, baseline: before.side, candidate: after.side }];
}

function isIdentical({ baseline, candidate }: Pair): boolean {
  const executions = ({ slots }: EvalSlots): string =>
    slots.map(({ locator, result }) => result.replayOf ?? formatLocator(locator)).join();
  return executions(baseline) === executions(candidate);
}

function compareCategories(baseline: Results, candidate: Results, by: Dimension): ComparedCategory[] {
  const [before, after] = [categorize([baseline], by), categorize([candidate], by)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((key) => {
      const [old, now] = [
        before.get(key) ?? new Map<string, Measures>(),
        after.get(key) ?? new Map<string, Measures>(),
      ];
      const change = (measure: keyof Measures): Change | null =>
        changeOf([...old].map(([evalId, measures]) => [measures[measure], now.get(evalId)?.[measure]]));
      return {
        key,
        baseline: meanMeasures([...old.values()]),
        candidate: meanMeasures([...now.values()]),
        passRate: change("passRate"),
        score: change("score"),
      };
    })
    .sort((a, b) => ((a.passRate ?? a.score)?.delta ?? 0) - ((b.passRate ?? b.score)?.delta ?? 0));
}

export function compare(baseline: Results, candidate: Results, by?: Dimension): Comparison {
  const { pairs, lost, leftOut } = pairEvals(baseline, candidate);
  const measured = pairs.map(
    (pair) => [measuresOf(pair.baseline, pair.candidate), measuresOf(pair.candidate, pair.baseline)] as const,
  );
  const passRate = changeOf(measured.map(([before, after]) => [before.passRate, after.passRate]));
  const score = changeOf(measured.map(([before, after]) => [before.score, after.score]));

  // Points cannot make up for gates that broke, so a pass rate that is worse decides for score evals too.
  const byScore = pairs.some((pair) => pair.candidate.entry.scored) && conclusionOf(passRate) !== "worse";
  const differences = pairs.map((pair) => differenceOf(pair));
  const deciding = byScore ? pairedChange(differences) : passRate;
  const undoneByErrors =
    conclusionOf(deciding) === "better" &&
    conclusionOf(pairedChange([...pairs, ...lost].map(withErrorsAsMisses))) !== "better";

  const paired = pairs.map((pair) => pair.baseline.entry.id);
  const [before, after] = [narrow(baseline, paired), narrow(candidate, paired)];
  const moved = pairs.flatMap(movedEval);
  const idsOf = (wanted: MovedEval["change"]): string[] =>
    moved.filter(({ change }) => change === wanted).map(({ evalId }) => evalId);
  return {
    pairs: pairs.length,
    delta: deciding?.delta ?? null,
    interval: deciding?.interval ?? null,
    pValue: deciding?.pValue ?? null,
    conclusion: undoneByErrors ? "inconclusive" : conclusionOf(deciding),
    broken: idsOf("broken"),
    fixed: idsOf("fixed"),
    decidedBy: byScore ? "score" : "passRate",
    detectable: conclusionOf(deciding) === "inconclusive" ? smallestDetectable(differences) : null,
    undoneByErrors,
    passRate,
    score,
    baseline: { run: runInfo(baseline.run), summary: summaryOf(before), evals: baseline.evals.length },
    candidate: { run: runInfo(candidate.run), summary: summaryOf(after), evals: candidate.evals.length },
    moved,
    leftOut,
    identical: pairs.filter(isIdentical).length,
    ...(by && { breakdown: { by, categories: compareCategories(before, after, by) } }),
  };
}

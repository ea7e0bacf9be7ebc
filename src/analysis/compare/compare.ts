import { formatLocator } from "../../model/locator.ts";
import { categorize, type Dimension } from "../breakdown.ts";
import { type EvalSlots, narrow, type Results, type RunInfo, runInfo, summaryOf } from "../results.ts";
import { smallestDetectable } from "../statistics/paired.ts";
import type { Summary } from "../summary.ts";
import { isGraded, isMet } from "../tally.ts";
import { type Change, changeOf, type Decision, decide } from "./decision.ts";
import { type Measures, meanMeasures } from "./measures.ts";
import { type LeftOut, type Pair, pairEvals } from "./pairing.ts";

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
export interface Comparison extends Decision {
  broken: string[];
  fixed: string[];
  /** For an inconclusive result, the smallest change that these pairs could have shown. Null when none could. */
  detectable: number | null;
  baseline: ComparedSide;
  candidate: ComparedSide;
  moved: MovedEval[];
  leftOut: LeftOut;
  /** Pairs whose two sides are the same executions, carried or replayed. */
  identical: number;
  /** Under `--by`. */
  breakdown?: { by: Dimension; categories: ComparedCategory[] };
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
  const pairing = pairEvals(baseline, candidate);
  const { pairs, leftOut } = pairing;
  const { differences, ...decision } = decide(pairing);
  const underpowered = decision.conclusion === "inconclusive" && !decision.undoneByErrors;
  const paired = pairs.map((pair) => pair.baseline.entry.id);
  const [before, after] = [narrow(baseline, paired), narrow(candidate, paired)];
  const moved = pairs.flatMap(movedEval);
  const idsOf = (wanted: MovedEval["change"]): string[] =>
    moved.filter(({ change }) => change === wanted).map(({ evalId }) => evalId);
  return {
    ...decision,
    broken: idsOf("broken"),
    fixed: idsOf("fixed"),
    detectable: underpowered ? smallestDetectable(differences) : null,
    baseline: { run: runInfo(baseline.run), summary: summaryOf(before), evals: baseline.evals.length },
    candidate: { run: runInfo(candidate.run), summary: summaryOf(after), evals: candidate.evals.length },
    moved,
    leftOut,
    identical: pairs.filter(isIdentical).length,
    ...(by && { breakdown: { by, categories: compareCategories(before, after, by) } }),
  };
}

import { formatLocator, parseLocator } from "../../model/locator.ts";
import { categorize, type Dimension, groupingOf, type Measures, meanMeasures } from "../breakdown.ts";
import { type EvalSlots, type Results, type RunInfo, runInfo, settingsOf, summaryOf } from "../results.ts";
import { flakyIn } from "../sequential/confirmed.ts";
import { smallestDetectable } from "../statistics/paired.ts";
import type { Summary } from "../summary.ts";
import { type Standing, standingBy } from "../tally.ts";
import { countsOf, type Trial } from "../trials.ts";
import { type Change, changeOf, type Decision, decide } from "./decision.ts";
import type { Regrading } from "./grading.ts";
import { type NamedChange, namedChanges } from "./named-changes.ts";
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
  edited: boolean;
  baseline: MovedSide;
  candidate: MovedSide;
}

/** A paired eval of which the candidate has unknown slots. */
export interface UnknownEval {
  evalId: string;
  tags: string[];
  slots: number;
  /** It was met in the baseline, and those slots decide whether it still is. */
  mayBeBroken: boolean;
  cause: string;
}

export interface ComparedCategory {
  key: string | null;
  baseline: Measures;
  candidate: Measures;
  passRate: Change | null;
  score: Change | null;
}

/** The data of `compare`. */
export interface Comparison extends Decision, Regrading {
  broken: string[];
  /** Those that broke, and then passed under `--confirm`. They are not among the broken. */
  flaky: string[];
  fixed: string[];
  /** For an inconclusive result, the smallest change that these pairs could have shown. Null when none could. */
  detectable: number | null;
  baseline: ComparedSide;
  candidate: ComparedSide;
  moved: MovedEval[];
  unknown: UnknownEval[];
  leftOut: LeftOut;
  measures: NamedChange[];
  /** Pairs whose two sides are the same executions, carried or replayed. */
  identical: number;
  /** Under `--by`. */
  breakdown?: { by: Dimension; categories: ComparedCategory[] };
}

const idOf = ({ baseline }: Pair): string => baseline.entry.id;

function tagsOf({ baseline, candidate }: Pair): string[] {
  return [...new Set([baseline, candidate].flatMap(({ entry }) => entry.tags ?? []))];
}

/** Both sides are held to the stricter `passRate`, so that changing that setting neither breaks an eval nor hides a break. */
function standingIn({ baseline, candidate }: Pair, trials: Trial[]): Standing {
  const config = settingsOf(candidate);
  const { passRate } = baseline.run.header.config;
  return standingBy(passRate > config.passRate ? { ...config, passRate } : config, countsOf(trials));
}

function movedSide(trials: Trial[], met: boolean): MovedSide {
  const { pass, unrated, miss } = countsOf(trials);
  const shown = trials.find(({ outcome }) => (met ? outcome === "pass" || outcome === "unrated" : outcome === "miss"));
  const { locator = 0, result } = (shown ?? trials[0])?.attempt ?? {};
  const passed = pass + unrated;
  return { passed, graded: passed + miss, locator: formatLocator(locator), cause: result?.cause ?? null };
}

function hasMoved(pair: Pair): boolean {
  const after = standingIn(pair, pair.after);
  return (after === "met" || after === "unmet") && after !== standingIn(pair, pair.before);
}

function movedEval(pair: Pair, edited: boolean): MovedEval {
  const fixed = standingIn(pair, pair.after) === "met";
  const sides = { baseline: movedSide(pair.before, !fixed), candidate: movedSide(pair.after, fixed) };
  return { evalId: idOf(pair), tags: tagsOf(pair), change: fixed ? "fixed" : "broken", edited, ...sides };
}

function whyUnknown({ attempt }: Trial): string {
  if (!attempt) return "not recorded";
  const { verdict, cause } = attempt.result;
  if (verdict === "passed") return "nothing in it can miss any more";
  return verdict === "skipped" ? `skipped: ${cause ?? ""}` : (cause ?? verdict);
}

const isUnknown = ({ outcome }: Trial): boolean => outcome === "unknown";

/** For a pair whose candidate has an unknown slot. */
function unknownEval(pair: Pair): UnknownEval {
  const unknown = pair.after.filter(isUnknown);
  const mayBeBroken = standingIn(pair, pair.before) === "met" && standingIn(pair, pair.after) === "open";
  const cause = whyUnknown(unknown[0] as Trial);
  return { evalId: idOf(pair), tags: tagsOf(pair), slots: unknown.length, mayBeBroken, cause };
}

/** The locator of the attempt in which the agent ran. */
const executionOf = ({ attempt }: Trial): number | undefined =>
  attempt?.result.replayOf ? parseLocator(attempt.result.replayOf) : attempt?.locator;

function isIdentical({ before, after }: Pair): boolean {
  return (
    before.length === after.length &&
    before.every((trial, index) => executionOf(trial) === executionOf(after[index] as Trial))
  );
}

function compareCategories(baseline: Results, candidate: Results, by: Dimension): ComparedCategory[] {
  const grouping = groupingOf([baseline, candidate], by);
  const [before, after] = [categorize([baseline], grouping), categorize([candidate], grouping)];
  return [...new Set([...before.keys(), ...after.keys()])]
    .map((key) => {
      const [old, now] = [
        before.get(key) ?? new Map<string, Measures>(),
        after.get(key) ?? new Map<string, Measures>(),
      ];
      const change = (measure: "passRate" | "score"): Change | null =>
        changeOf(
          [...old].map(([evalId, { [measure]: from }]) => {
            const { [measure]: to = null, atMost = null } = now.get(evalId) ?? {};
            const most = measure === "passRate" ? atMost : to;
            return from === null || to === null ? null : { before: from, after: [to, most ?? to] };
          }),
        );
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
  const { pairs, leftOut, edited, rejudged } = pairing;
  const { differences, ...decision } = decide(pairing);
  const { conclusion, atMost, undoneByErrors, undoneByEdits } = decision;
  const underpowered = conclusion === "inconclusive" && !atMost && !undoneByErrors && !undoneByEdits;
  const paired = (results: Results, side: (pair: Pair) => EvalSlots): Results => ({
    ...results,
    evals: pairs.map(side),
  });
  const [before, after] = [paired(baseline, (pair) => pair.baseline), paired(candidate, (pair) => pair.candidate)];
  const editedIds = new Set(edited);
  const flaky = flakyIn(candidate);
  const changed = pairs.filter(hasMoved).map((pair) => movedEval(pair, editedIds.has(idOf(pair))));
  const isFlaky = ({ change, evalId }: MovedEval): boolean => change === "broken" && flaky.has(evalId);
  const moved = changed.filter((each) => !isFlaky(each));
  const idsOf = (wanted: MovedEval["change"]): string[] =>
    moved.filter(({ change }) => change === wanted).map(({ evalId }) => evalId);
  return {
    ...decision,
    broken: idsOf("broken"),
    flaky: changed.filter(isFlaky).map(({ evalId }) => evalId),
    fixed: idsOf("fixed"),
    detectable: underpowered ? smallestDetectable(differences) : null,
    baseline: { run: runInfo(baseline.run), summary: summaryOf(before), evals: baseline.evals.length },
    candidate: { run: runInfo(candidate.run), summary: summaryOf(after), evals: candidate.evals.length },
    moved,
    unknown: pairs.filter(({ after }) => after.some(isUnknown)).map(unknownEval),
    edited,
    rejudged,
    leftOut,
    measures: namedChanges(pairs, editedIds),
    identical: pairs.filter(isIdentical).length,
    ...(by && { breakdown: { by, categories: compareCategories(before, after, by) } }),
  };
}

// A comparison in words and cells, the same in the terminal, in Markdown and in the viewer. Nothing here depends on Bun.
import type { ComparedCategory, ComparedSide, Comparison } from "../../analysis/compare/compare.ts";
import type { Change } from "../../analysis/compare/decision.ts";
import type { LeftOut } from "../../analysis/compare/pairing.ts";
import type { Ranking } from "../../analysis/compare/ranking.ts";
import { FEWEST_PAIRS, type Interval } from "../../analysis/statistics/rates.ts";
import { formatCost, formatDuration, formatPercent, plural } from "../../text/format.ts";
import { formatCostSum, formatPercentiles, formatPoints, formatRate, formatScore, NONE } from "../figures.ts";

type Measure = Comparison["decidedBy"];

/** A pass rate's change in percentage points, and a score's on its own scale of 0 to 1. */
function size(change: number, measure: Measure): string {
  const scaled = Math.abs(measure === "passRate" ? change * 100 : change);
  const rounded = Number(scaled.toFixed(measure === "passRate" ? 1 : 3));
  return String(rounded || Number(scaled.toPrecision(1)));
}

function signed(change: number, measure: Measure): string {
  return `${change > 0 ? "+" : change < 0 ? "-" : ""}${size(change, measure)}`;
}

function formatChange(change: number, measure: Measure): string {
  return `${signed(change, measure)}${measure === "passRate" ? " pp" : ""}`;
}

function formatRange([low, high]: Interval, measure: Measure): string {
  return `${signed(low, measure)} to ${signed(high, measure)}`;
}

function formatP(pValue: number): string {
  return pValue < 0.001 ? "<0.001" : String(Number(pValue.toFixed(3)));
}

function pText(pValue: number): string {
  return pValue < 0.001 ? "p < 0.001" : `p = ${formatP(pValue)}`;
}

export function conclusionText(comparison: Comparison): string {
  const { conclusion, pairs, delta, pValue, decidedBy, detectable, undoneByErrors } = comparison;
  if (delta === null || pValue === null) return "Inconclusive: no eval could be paired.";
  const amount = (change: number): string =>
    `${size(change, decidedBy)}${decidedBy === "passRate" ? " percentage points" : ""}`;
  const moved = delta === 0 ? "did not change" : `${delta > 0 ? "rose" : "fell"} by ${amount(delta)}`;
  const finding = `the ${decidedBy === "passRate" ? "pass rate" : "score"} ${moved} over ${plural(pairs, "paired eval")} (${pText(pValue)})`;
  if (conclusion !== "inconclusive") return `${conclusion === "better" ? "Better" : "Worse"}: ${finding}.`;
  if (undoneByErrors)
    return `Inconclusive: ${finding}, but that does not hold with the candidate's errors counted as misses.`;
  const power =
    detectable === null
      ? `It takes at least ${FEWEST_PAIRS} paired evals to show any change`
      : `The smallest change that this much data could have shown is ${amount(detectable)}`;
  return `Inconclusive: ${finding}. ${power}.`;
}

function changeCells(change: Change | null, measure: Measure): string[] {
  if (!change) return [NONE, "", ""];
  const range = change.pairs < FEWEST_PAIRS ? "too few evals" : formatRange(change.interval, measure);
  return [formatChange(change.delta, measure), range, formatP(change.pValue)];
}

const formatMeasure = (value: number | null, measure: Measure): string =>
  measure === "passRate" && value !== null ? formatPercent(value) : formatScore(value);

const CHANGE_HEADER = ["baseline", "candidate", "change", "95% interval", "p"];

/** A header, then a row for each measure that the paired evals have. */
export function measureRows(comparison: Comparison): string[][] {
  const tested = (title: string, measure: Measure): string[][] => {
    const change = comparison[measure];
    if (!change) return [];
    return [
      [
        change.pairs < comparison.pairs ? `${title} (${plural(change.pairs, "eval")})` : title,
        formatMeasure(change.baseline, measure),
        formatMeasure(change.candidate, measure),
        ...changeCells(change, measure),
      ],
    ];
  };
  const plain = (
    title: string,
    read: (side: ComparedSide) => number | null | undefined,
    format: (n: number) => string,
  ): string[][] => {
    const [before = null, after = null] = [read(comparison.baseline), read(comparison.candidate)];
    if (before === null && after === null) return [];
    const ratio = before && after !== null ? Math.round((after / before - 1) * 100) : null;
    const cells = [before, after].map((value) => (value === null ? "unknown" : format(value)));
    return [[title, ...cells, ratio === null ? NONE : `${ratio > 0 ? "+" : ""}${ratio}%`, "", ""]];
  };
  const rows = [
    ...tested("pass rate", "passRate"),
    ...tested("score", "score"),
    ...plain("cost per attempt", ({ summary }) => summary.meanCostUSD, formatCost),
    ...plain("agent p50", ({ summary }) => summary.agentMs?.p50, formatDuration),
    ...plain("agent p95", ({ summary }) => summary.agentMs?.p95, formatDuration),
  ];
  return rows.length > 0 ? [["", ...CHANGE_HEADER], ...rows] : [];
}

/** A header, then a row for each category's pass rate, and another for its score where that says more. */
export function categoryRows(
  title: string,
  categories: readonly ComparedCategory[],
  nameOf: (key: string | null) => string,
): string[][] {
  const rows = categories.flatMap((category) => {
    const { key, baseline, candidate } = category;
    const row = (label: string, measure: Measure): string[] => [
      label,
      formatMeasure(baseline[measure], measure),
      formatMeasure(candidate[measure], measure),
      ...changeCells(category[measure], measure),
    ];
    const sides = [baseline, candidate];
    const rated = sides.some(({ passRate }) => passRate !== null);
    const scored = sides.some(({ score, passRate }) => score !== null && score !== passRate);
    return [
      ...(rated ? [row(nameOf(key), "passRate")] : []),
      ...(scored ? [row(rated ? "  score" : nameOf(key), "score")] : []),
    ];
  });
  return [[title, ...CHANGE_HEADER], ...rows];
}

const LEFT_OUT: Record<keyof LeftOut, string> = {
  errored: "errored",
  skipped: "skipped",
  notRecorded: "not-recorded",
  changed: "source or data changed",
  onlyInBaseline: "only in the baseline",
  onlyInCandidate: "only in the candidate",
};

export function leftOutGroups({ leftOut }: Comparison): [reason: string, evalIds: string[]][] {
  return Object.entries(leftOut).flatMap(([reason, ids]) =>
    ids.length > 0 ? [[LEFT_OUT[reason as keyof LeftOut], ids]] : [],
  );
}

/** What a reader should know before trusting the conclusion. */
export function caveats({ identical, baseline, candidate }: Comparison): string[] {
  const [before, after] = [baseline.run.config.strict, candidate.run.config.strict];
  return [
    ...(identical > 0
      ? [`In ${plural(identical, "pair")}, both sides are the same execution, carried or replayed.`]
      : []),
    ...(before === after ? [] : [`Only the ${after ? "candidate" : "baseline"} ran under --strict.`]),
  ];
}

/** A header, then a row for each experiment. */
export function rankingRows({ experiments }: Ranking, nameOf: (id: string) => string): string[][] {
  const scored = experiments.some(({ summary }) => summary.points);
  const erred = experiments.some(({ summary }) => summary.errored);
  const rows = experiments.map(({ rank, experimentId, summary, againstFirst }) => [
    `${rank}. ${nameOf(experimentId)}`,
    formatRate(summary.passRate),
    ...(scored ? [formatPoints(summary.points)] : []),
    ...(erred ? [String(summary.errored)] : []),
    formatCostSum(summary.cost),
    formatPercentiles(summary.agentMs),
    againstFirst
      ? `${againstFirst.conclusion}${againstFirst.pValue === null ? "" : ` (${pText(againstFirst.pValue)})`}`
      : "",
  ]);
  const header = [
    "experiment",
    "pass rate (95%)",
    ...(scored ? ["points"] : []),
    ...(erred ? ["error"] : []),
    "cost",
    "p50/p95",
    "against the first",
  ];
  return [header, ...rows];
}

export function rankingBasis({ common }: Ranking): string {
  return common > 0
    ? `Ranked on the ${plural(common, "eval")} that all of them graded.`
    : "No eval was graded by all of them, so each is ranked on its own evals.";
}

// A comparison in words and cells, the same in the terminal, in Markdown and in the viewer. Nothing here depends on Bun.
import type { ComparedCategory, ComparedSide, Comparison } from "../../analysis/compare/compare.ts";
import type { Change } from "../../analysis/compare/decision.ts";
import type { NamedChange } from "../../analysis/compare/named-changes.ts";
import type { LeftOut } from "../../analysis/compare/pairing.ts";
import { FEWEST_PAIRS, type Interval, sum } from "../../analysis/statistics/rates.ts";
import { formatCost, formatCount, formatDuration, formatPercent, plural } from "../../text/format.ts";
import { formatNumber, formatReading, formatScore, NONE } from "../figures.ts";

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

export function pText(pValue: number): string {
  return pValue < 0.001 ? "p < 0.001" : `p = ${formatP(pValue)}`;
}

/** Up to three ids, and the number of the rest. */
function someOf(ids: readonly string[]): string {
  return `${ids.slice(0, 3).join(", ")}${ids.length > 3 ? ` and ${formatCount(ids.length - 3)} more` : ""}`;
}

function finding(comparison: Comparison): string {
  const { conclusion, pairs, delta, pValue, atMost, decidedBy, detectable, unknown } = comparison;
  if (delta === null || pValue === null) {
    return `Inconclusive: ${pairs > 0 ? "no paired eval has a pass rate or a score" : "no eval could be paired"}.`;
  }
  const amount = (change: number): string =>
    `${size(change, decidedBy)}${decidedBy === "passRate" ? " percentage points" : ""}`;
  const moved = (change: number): string =>
    change === 0 ? "did not change" : `${change > 0 ? "rose" : "fell"} by ${amount(change)}`;
  const over = `over ${plural((decidedBy === "passRate" && comparison.passRate?.pairs) || pairs, "paired eval")}`;
  const slots = plural(sum(unknown.map((each) => each.slots)), "unknown slot");
  const bounds = atMost
    ? ` with its ${slots} as misses, and ${moved(atMost.delta)} with those as passes (${pText(atMost.pValue)})`
    : "";
  const found = `the ${decidedBy === "passRate" ? "pass rate" : "score"} ${moved(delta)} ${over} (${pText(pValue)})${bounds}`;
  if (conclusion !== "inconclusive") return `${conclusion === "better" ? "Better" : "Worse"}: ${found}.`;
  if (comparison.undoneByEdits) return `Inconclusive: ${found}, but only on evals that were not graded alike.`;
  if (atMost) return `Inconclusive: ${found}.`;
  if (comparison.undoneByErrors) {
    return `Inconclusive: ${found}, but that does not hold with the candidate's unknown slots as misses.`;
  }
  const power =
    detectable === null
      ? `It takes at least ${FEWEST_PAIRS} paired evals to show any change`
      : `The smallest change that this much data could have shown is ${amount(detectable)}`;
  return `Inconclusive: ${found}. ${power}.`;
}

/** Marks text that comes from a project, so that Markdown can show it as code. */
type Quote = (text: string) => string;

/** The conclusion, and then whatever would make it mislead by itself. */
export function conclusionText(comparison: Comparison, quote: Quote = String): string {
  const { measures, rejudged, edited, leftOut, baseline, candidate } = comparison;
  const listed = (ids: readonly string[], what: string): string | false =>
    ids.length > 0 &&
    `${plural(ids.length, "eval")} ${ids.length === 1 ? "was" : "were"} ${what}: ${someOf(ids.map(quote))}.`;
  const fallen = measures
    .filter(({ fell }) => fell === "yes")
    .map((measure) => {
      const [from, to] = [measure.baseline, measure.candidate].map((value) =>
        formatReading(value, { kind: measure.kind }),
      );
      return `${quote(measure.name)} from ${from} to ${to}`;
    });
  const [before, after] = [baseline.run.config.strict, candidate.run.config.strict];
  return [
    finding(comparison),
    fallen.length > 0 && `Significantly worse: ${someOf(fallen)}.`,
    rejudged && `The judge changed, from ${quote(rejudged.baseline)} to ${quote(rejudged.candidate)}.`,
    before !== after && `Only the ${after ? "candidate" : "baseline"} ran under --strict.`,
    listed(edited, "edited"),
    listed(leftOut.onlyInBaseline, candidate.run.full ? "removed" : "not run"),
  ]
    .filter(Boolean)
    .join(" ");
}

function changeCells(change: Change | null, measure: Measure): string[] {
  if (!change) return [NONE, "", ""];
  const range = change.pairs < FEWEST_PAIRS ? "too few evals" : formatRange(change.interval, measure);
  return [formatChange(change.delta, measure), range, formatP(change.pValue)];
}

function namedRow(measure: NamedChange, all: number, quote: Quote): string[] {
  const { name, kind, pairs, baseline, candidate, delta, interval, pValue, fell } = measure;
  const change = (value: number): string =>
    kind === "score" ? signed(value, "score") : `${value > 0 ? "+" : ""}${formatNumber(value)}`;
  const notes = [measure.unit && quote(measure.unit), pairs < all && plural(pairs, "eval")].filter(Boolean);
  return [
    `${quote(name)}${notes.length > 0 ? ` (${notes.join(", ")})` : ""}`,
    formatReading(baseline, { kind }),
    formatReading(candidate, { kind }),
    delta === null ? NONE : change(Math.abs(delta) < 1e-9 ? 0 : delta),
    !interval ? "" : pairs < FEWEST_PAIRS ? "too few evals" : interval.map(change).join(" to "),
    pValue === null ? "" : `${formatP(pValue)}${fell === "yes" ? " worse" : ""}`,
  ];
}

const formatMeasure = (value: number | null, measure: Measure): string =>
  measure === "passRate" && value !== null ? formatPercent(value) : formatScore(value);

const CHANGE_HEADER = ["baseline", "candidate", "change", "95% interval", "p"];

/** A header, then a row for each measure that the paired evals have. */
export function measureRows(comparison: Comparison, quote: Quote = String): string[][] {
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
      ...(change.atMost
        ? [
            [
              "  at most",
              "",
              formatMeasure(change.atMost.candidate, measure),
              formatChange(change.atMost.delta, measure),
              "",
              formatP(change.atMost.pValue),
            ],
          ]
        : []),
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
  const named = comparison.measures.filter(({ kind }) => kind !== "built-in");
  const cost = comparison.measures.find(({ kind, name }) => kind === "built-in" && name === "cost");
  // Over the same evals, or a side that broke off on the dear ones would look cheap.
  const costOf = (side: ComparedSide): number | null | undefined =>
    cost?.pairs ? cost[side === comparison.baseline ? "baseline" : "candidate"] : side.summary.meanCostUSD;
  const rows = [
    ...tested("pass rate", "passRate"),
    ...(named.length === 0 || comparison.decidedBy === "score" ? tested("score", "score") : []),
    ...plain("cost per attempt", costOf, formatCost),
    ...plain("agent p50", ({ summary }) => summary.agentMs?.p50, formatDuration),
    ...plain("agent p95", ({ summary }) => summary.agentMs?.p95, formatDuration),
    ...named.map((measure) => namedRow(measure, comparison.pairs, quote)),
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
  onlyInBaseline: "only in the baseline",
  onlyInCandidate: "only in the candidate",
};

export function leftOutGroups({ leftOut }: Comparison): [reason: string, evalIds: string[]][] {
  return Object.entries(leftOut).flatMap(([reason, ids]) =>
    ids.length > 0 ? [[LEFT_OUT[reason as keyof LeftOut], ids]] : [],
  );
}

/** The evals of which the candidate has unknown slots, by cause. */
export function unknownGroups({ unknown }: Comparison): [cause: string, evalIds: string[]][] {
  return [...Map.groupBy(unknown, ({ cause }) => cause)]
    .map(([cause, alike]): [string, string[]] => [cause, alike.map(({ evalId }) => evalId)])
    .sort(([, a], [, b]) => b.length - a.length);
}

/** What a reader should know before trusting the conclusion. */
export function caveats({ identical, flaky, baseline, candidate }: Comparison): string[] {
  const retried = baseline.summary.retried + candidate.summary.retried;
  const { unverified } = candidate.summary;
  return [
    identical > 0 && `In ${plural(identical, "pair")}, both sides are the same execution, carried or replayed.`,
    flaky.length > 0 && `${plural(flaky.length, "eval")} broke, but then passed under --confirm.`,
    retried > 0 && `Where a slot was retried (${formatCount(retried)}), its first result counts.`,
    unverified > 0 &&
      `The candidate has ${plural(unverified, "unverified result")}, carried though it may have changed.`,
  ].filter((caveat) => caveat !== false);
}

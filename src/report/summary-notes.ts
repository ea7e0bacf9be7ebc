// What a summary says in words, the same in the terminal, in Markdown and in the viewer. Nothing here depends on Bun.
import type { Confusion } from "../analysis/confusion.ts";
import type { Summary } from "../analysis/summary.ts";
import { formatCount, formatPercent, plural } from "../text/format.ts";
import { formatMeanInterval, formatReading, formatScore, NONE } from "./figures.ts";

/** Marks text that comes from a project, so that each output can make it harmless. */
type Quote = (text: string) => string;

const MOST_IDS = 5;

export const softMissText = (count: number): string => `${formatCount(count)} soft ${count === 1 ? "miss" : "misses"}`;

/** Whatever the counts of verdicts do not say. Each is a phrase with no full stop. */
export function summaryNotes(summary: Summary, quote: Quote = String): string[] {
  const { unknown, unrated, softMisses, retried, unverified, unfinished, expectedFailures, unexpectedPasses } = summary;
  const passing = `${unexpectedPasses.slice(0, MOST_IDS).map(quote).join(", ")}${unexpectedPasses.length > MOST_IDS ? ", …" : ""}`;
  return [
    unknown > 0 && `${plural(unknown, "slot")} unknown, which the pass rate counts as missed`,
    unrated > 0 && `${plural(unrated, "attempt")} with no gate, left out of the pass rate`,
    softMisses > 0 && softMissText(softMisses),
    retried > 0 && `${formatCount(retried)} retried, where the pass rate keeps the first result`,
    unverified > 0 && `${formatCount(unverified)} unverified, carried though the agent may have changed`,
    unfinished > 0 &&
      `${plural(unfinished, "attempt")} unfinished${summary.spent.usd === 0 ? "" : ", and counted in what was spent"}`,
    expectedFailures > 0 && `${plural(expectedFailures, "eval")} failed as expected`,
    unexpectedPasses.length > 0 && `${plural(unexpectedPasses.length, "eval")} passed despite expectFail (${passing})`,
  ].filter((note) => note !== false);
}

/** A header, then a row for each named score and metric. */
export function namedRows({ measures }: Summary, quote: Quote = String): string[][] {
  const rows = measures.map((measure) => [
    quote(measure.name),
    formatReading(measure.value, { kind: measure.kind, unit: measure.unit && quote(measure.unit) }),
    formatMeanInterval(measure),
    formatCount(measure.evals),
  ]);
  return [["score or metric", "mean", "95% interval", "evals"], ...rows];
}

export function confusionTitle(
  { name, cases, accuracy, precision, recall, f1 }: Confusion,
  quote: Quote = String,
): string {
  const means = `precision ${formatScore(precision)}, recall ${formatScore(recall)}, F1 ${formatScore(f1)}`;
  return `${quote(name)}: ${formatPercent(accuracy)} of ${plural(cases, "case")} right; ${means}`;
}

/** A header, then a row for each class that was wanted, with a column for each that was given. */
export function confusionRows({ classes, matrix }: Confusion, quote: Quote = String): string[][] {
  const hasOthers = matrix.some((row) => row.at(-1));
  const rows = classes.map(({ label, precision, recall, f1 }, index) => [
    quote(label),
    ...(matrix[index] ?? []).slice(0, hasOthers ? undefined : -1).map((count) => (count ? formatCount(count) : NONE)),
    ...[precision, recall, f1].map(formatScore),
  ]);
  const given = [...classes.map(({ label }) => quote(label)), ...(hasOthers ? ["(other)"] : [])];
  return [["wanted ↓ given →", ...given, "precision", "recall", "F1"], ...rows];
}

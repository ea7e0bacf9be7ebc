import { PRECISE_ENOUGH, type Share } from "../../labels/agreement.ts";
import type { Disagreement, JudgeCheck, ModelCheck, QuestionCheck } from "../../labels/judge-check.ts";
import { formatCost, formatPercent, plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { formatInterval, formatScore, NONE } from "../figures.ts";
import { firstOf, hanging, limit, name, type Page, paragraphs, wrap } from "../layout.ts";
import { table } from "../text.ts";

export const formatShare = (share: Omit<Share, "of"> | null): string =>
  share ? `${formatPercent(share.value)} (${formatInterval(share.interval)})` : NONE;

export const formatKappa = (kappa: Share | null): string =>
  kappa ? `${formatScore(kappa.value)} (${kappa.interval.map(formatScore).join(" to ")})` : NONE;

function outlook({ moreLabels }: QuestionCheck, bar: number | null): string {
  const matter =
    bar === null
      ? `agreement to within ${100 * PRECISE_ENOUGH} points`
      : `which side of ${formatPercent(bar)} it is on`;
  if (moreLabels === null) return `At this agreement, no number of labels would settle ${matter}.`;
  return moreLabels === 0
    ? `These labels settle ${matter}.`
    : `About ${plural(moreLabels, "more label")} would settle ${matter}.`;
}

function questionLines(check: QuestionCheck, bar: number | null, page: Page): string[] {
  const { question, labels, unanswered, agreement, truePositiveRate, trueNegativeRate, kappa } = check;
  const rows = [
    [
      "agreement",
      formatShare(agreement),
      `of ${plural(labels, "label")}${unanswered > 0 ? `, ${unanswered} unanswered` : ""}`,
    ],
    ["true positive", formatShare(truePositiveRate), `of ${truePositiveRate?.of ?? 0} labelled pass`],
    ["true negative", formatShare(trueNegativeRate), `of ${trueNegativeRate?.of ?? 0} labelled fail`],
    ["kappa", formatKappa(kappa), ""],
  ];
  return [
    ...wrap(question, page.width, limit(page, 3)),
    ...table(rows).map((line) => `  ${line}`),
    ...hanging("  ", outlook(check, bar), page.width),
  ];
}

function disagreementLines({ locator, evalId, opinion, by, note, judge, reason }: Disagreement, page: Page): string[] {
  return [
    `  ${name(locator)}  ${name(evalId)}`,
    ...hanging("    ", `${by}: ${opinion}${note ? `. ${note}` : ""}`, page.width, limit(page, 2)),
    ...hanging("    ", `judge: ${judge}. ${reason}`, page.width, limit(page, 4)),
  ];
}

const GATES = {
  passed: "passed: every question reaches it",
  failed: "failed: a question is below it",
  undecided: "undecided: it hinges on what the judge did not answer",
};

function judgeLines(
  { model, questions, disagreements, costUSD, gate }: ModelCheck,
  bar: number | null,
  page: Page,
): string[] {
  const listed = firstOf(disagreements, limit(page, 10), (shown) =>
    shown.flatMap((one) => disagreementLines(one, page)),
  );
  return paragraphs(
    [`${color.bold(`Judge ${name(model)}`)} · cost ${formatCost(costUSD)}`],
    ...questions.map((question) => questionLines(question, bar, page)),
    listed.length > 0 ? [plural(disagreements.length, "disagreement"), ...listed] : [],
    gate ? [`--min-agreement ${bar} ${GATES[gate]}.`] : [],
  );
}

export function judgeCheckPage(
  { judges, minAgreement, leftOut: { split, notJudged } }: JudgeCheck,
  page: Page,
): string[] {
  const leftOut = (locators: string[], why: string): string[] =>
    locators.length > 0 ? wrap(`Left out, since ${why}: ${locators.join(" ")}`, page.width, limit(page, 2)) : [];
  return paragraphs(...judges.map((judge) => judgeLines(judge, minAgreement, page)), [
    ...leftOut(split, "people are split"),
    ...leftOut(notJudged, "the judge did not decide them"),
  ]);
}

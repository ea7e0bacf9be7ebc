import type { ComparedSide, MovedEval } from "../../analysis/compare/compare.ts";
import type { GatedComparison } from "../../analysis/compare/gates.ts";
import type { Ranking } from "../../analysis/compare/ranking.ts";
import { formatCount } from "../../text/format.ts";
import { color } from "../color.ts";
import { CUT, firstOf, hanging, headedTable, limit, mark, name, type Page, paragraphs } from "../layout.ts";
import { breakdownPage, categoryName, dimensionName } from "../show/breakdown.ts";
import { facts, runFacts } from "../show/heading.ts";
import { oneLine, table } from "../text.ts";
import { replayAdvice } from "./advice.ts";
import { categoryRows, caveats, conclusionText, leftOutGroups, measureRows, unknownGroups } from "./conclusion.ts";
import { rankingBasis, rankingRows } from "./ranking.ts";

const GATE_MARKS = { passed: "passed", failed: "failed", undecided: "errored" } as const;

function sideLines(label: string, { run }: ComparedSide, { width }: Page): string[] {
  return [
    `${color.dim(label.padEnd(11))}${name(facts(run.experimentId, run.config.model))}`,
    ...hanging(" ".repeat(11), runFacts(run), width).map(color.dim),
  ];
}

function drawTable([header, ...rows]: string[][], align: string, page: Page): string[] {
  return header ? firstOf(rows, limit(page, 30), (shown) => headedTable(header, shown, align, page.width)) : [];
}

function movedLines(title: string, moved: MovedEval[], page: Page): string[] {
  const cells = ({ evalId, change, edited, baseline, candidate }: MovedEval): string[] => [
    `${mark(change === "fixed" ? "passed" : "failed")} ${name(evalId)}`,
    `${baseline.passed}/${baseline.graded} → ${candidate.passed}/${candidate.graded}`,
    candidate.locator,
    edited ? color.dim("edited") : "",
  ];
  const draw = (shown: MovedEval[]): string[] =>
    table(shown.map(cells)).flatMap((line, index) => {
      const cause = shown[index]?.candidate.cause;
      return cause ? [line, color.dim(`    ${oneLine(cause, page.full ? 10_000 : page.width - 4)}`)] : [line];
    });
  return moved.length > 0
    ? [color.bold(`${title}: ${formatCount(moved.length)}`), ...firstOf(moved, limit(page, 8), draw)]
    : [];
}

function idGroups(title: string, groups: [reason: string, evalIds: string[]][], page: Page): string[] {
  const most = limit(page, 5);
  const lines = ([reason, ids]: (typeof groups)[number]): string[] => {
    const listed = `${ids.slice(0, most).join(", ")}${ids.length > most ? `, … ${CUT}` : ""}`;
    const text = `${oneLine(reason, page.full ? 10_000 : 100)} (${formatCount(ids.length)}): ${listed}`;
    return hanging("  ", text, page.width, limit(page, 4));
  };
  return groups.length > 0 ? [color.bold(title), ...firstOf(groups, most, (shown) => shown.flatMap(lines))] : [];
}

export function comparisonPage(data: GatedComparison, page: Page): string[] {
  const { moved, breakdown, gates, conclusion } = data;
  const [advice, ...commands] = replayAdvice(data);
  const paint = { better: color.green, worse: color.red, inconclusive: color.bold }[conclusion];
  return paragraphs(
    [...sideLines("baseline", data.baseline, page), ...sideLines("candidate", data.candidate, page)],
    drawTable(
      measureRows(data, (text) => oneLine(text, page.full ? 1000 : 40)),
      "lrrrrr",
      page,
    ),
    breakdown
      ? drawTable(
          categoryRows(dimensionName(breakdown.by), breakdown.categories, (key) => categoryName(key, page)),
          "lrrrrr",
          page,
        )
      : [],
    movedLines(
      "Broken",
      moved.filter(({ change }) => change === "broken"),
      page,
    ),
    movedLines(
      "Fixed",
      moved.filter(({ change }) => change === "fixed"),
      page,
    ),
    idGroups("Flaky", data.flaky.length > 0 ? [["passed under --confirm", data.flaky]] : [], page),
    idGroups("Unknown in the candidate", unknownGroups(data), page),
    idGroups("Left out", leftOutGroups(data), page),
    [
      ...caveats(data).flatMap((text) => hanging("", text, page.width)),
      ...hanging("", conclusionText(data), page.width).map(paint),
    ],
    advice ? [...hanging("", advice, page.width), ...commands.map((command) => `  ${name(command)}`)] : [],
    gates.flatMap(({ gate, outcome, reason }) =>
      hanging(`${mark(GATE_MARKS[outcome])} `, `${gate} ${outcome}: ${reason}`, page.width),
    ),
  );
}

export function rankingPage(data: Ranking, page: Page): string[] {
  return paragraphs(
    drawTable(rankingRows(data, name), "", page),
    data.breakdown ? breakdownPage(data.breakdown, page) : [],
    [rankingBasis(data)],
  );
}

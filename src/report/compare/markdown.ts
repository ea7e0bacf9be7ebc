import type { ComparedSide, MovedEval } from "../../analysis/compare/compare.ts";
import type { GatedComparison } from "../../analysis/compare/gates.ts";
import type { Ranking } from "../../analysis/compare/ranking.ts";
import { formatCount } from "../../text/format.ts";
import { formatGit, formatRate, formatScore, formatTime } from "../figures.ts";
import { paragraphs } from "../layout.ts";
import { code, markdownTable } from "../markdown.ts";
import { facts } from "../show/heading.ts";
import {
  categoryRows,
  caveats,
  conclusionText,
  leftOutGroups,
  measureRows,
  rankingBasis,
  rankingRows,
} from "./conclusion.ts";

const MOST_IDS = 10;

function sideItem(label: string, { run }: ComparedSide): string {
  const { experimentId, config, id, startedAt, git, state } = run;
  return `- ${label}: ${facts(code(experimentId), config.model && code(config.model), `run ${code(id)}`, formatTime(startedAt), git && code(formatGit(git)), state !== "completed" && state)}`;
}

function movedTable(title: string, moved: MovedEval[]): string[] {
  const rows = moved.map(({ evalId, baseline, candidate }) => [
    code(evalId),
    `${baseline.passed}/${baseline.graded}`,
    `${candidate.passed}/${candidate.graded}`,
    code(candidate.locator),
    code(candidate.cause ?? baseline.cause),
  ]);
  return markdownTable([
    [`${title} (${formatCount(moved.length)})`, "baseline", "candidate", "attempt", "cause"],
    ...rows,
  ]);
}

export function comparisonMarkdown(data: GatedComparison): string[] {
  const { conclusion, gates, moved, breakdown } = data;
  return paragraphs(
    [`### niceeval: ${conclusion}`],
    [[conclusionText(data), ...caveats(data)].join(" ")],
    gates.map(({ gate, outcome, reason }) => `- ${code(gate)} **${outcome}**: ${reason}`),
    markdownTable(measureRows(data)),
    breakdown ? markdownTable(categoryRows(code(breakdown.by), breakdown.categories, code)) : [],
    movedTable(
      "Broken",
      moved.filter(({ change }) => change === "broken"),
    ),
    movedTable(
      "Fixed",
      moved.filter(({ change }) => change === "fixed"),
    ),
    [
      sideItem("Baseline", data.baseline),
      sideItem("Candidate", data.candidate),
      ...leftOutGroups(data).map(
        ([reason, ids]) =>
          `- Left out, ${reason} (${formatCount(ids.length)}): ${ids.slice(0, MOST_IDS).map(code).join(", ")}${ids.length > MOST_IDS ? ", …" : ""}`,
      ),
    ],
  );
}

export function rankingMarkdown(data: Ranking): string[] {
  const categories = (data.breakdown?.categories ?? []).map(({ key, experimentIds, evals, passRate, meanScore }) => [
    code(key),
    code(experimentIds.join(", ")),
    formatCount(evals),
    formatRate(passRate),
    formatScore(meanScore),
  ]);
  return paragraphs(
    ["### niceeval: ranking"],
    markdownTable(rankingRows(data, code)),
    markdownTable([
      [code(data.breakdown?.by ?? null), "experiments", "evals", "pass rate (95%)", "score"],
      ...categories,
    ]),
    [rankingBasis(data)],
  );
}

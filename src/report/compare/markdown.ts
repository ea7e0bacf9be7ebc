import type { ComparedSide, MovedEval } from "../../analysis/compare/compare.ts";
import type { GatedComparison } from "../../analysis/compare/gates.ts";
import type { Ranking } from "../../analysis/compare/ranking.ts";
import { formatCount } from "../../text/format.ts";
import { codeBlock } from "../../text/markdown.ts";
import { formatGit, formatRate, formatScore, formatTime } from "../figures.ts";
import { paragraphs } from "../layout.ts";
import { code, markdownTable } from "../markdown.ts";
import { facts } from "../show/heading.ts";
import { replayAdvice } from "./advice.ts";
import { categoryRows, caveats, conclusionText, leftOutGroups, measureRows, unknownGroups } from "./conclusion.ts";
import { rankingBasis, rankingRows } from "./ranking.ts";

const MOST_IDS = 10;

/** A gate's reason may hold the name of a score, which is the project's text. */
const plainOrCode = (text: string): string => (/^(?:[a-z\d ,%'-]|\.(?=\d))*$/i.test(text) ? text : code(text));

function sideItem(label: string, { run }: ComparedSide): string {
  const { experimentId, config, id, startedAt, git, state } = run;
  return `- ${label}: ${facts(code(experimentId), config.model && code(config.model), `run ${code(id)}`, formatTime(startedAt), git && code(formatGit(git)), state !== "completed" && state)}`;
}

function movedTable(title: string, moved: MovedEval[]): string[] {
  const rows = moved.map(({ evalId, edited, baseline, candidate }) => [
    `${code(evalId)}${edited ? " (edited)" : ""}`,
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
  const [advice, ...commands] = replayAdvice(data);
  const idsItem = (title: string, ids: string[]): string =>
    `- ${title} (${formatCount(ids.length)}): ${ids.slice(0, MOST_IDS).map(code).join(", ")}${ids.length > MOST_IDS ? ", …" : ""}`;
  const stopped =
    gates.find(({ outcome }) => outcome === "failed") ?? gates.find(({ outcome }) => outcome !== "passed");
  const gated =
    stopped && conclusion !== "worse" ? `, and a gate ${stopped.outcome === "failed" ? "failed" : "is undecided"}` : "";
  return paragraphs(
    [`### niceeval: ${conclusion}${gated}`],
    [[conclusionText(data, code), ...caveats(data)].join(" ")],
    advice ? [advice, "", codeBlock(commands.join("\n"))] : [],
    gates.map(({ gate, outcome, reason }) => `- ${code(gate)} **${outcome}**: ${plainOrCode(reason)}`),
    markdownTable(measureRows(data, code)),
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
      ...unknownGroups(data)
        .slice(0, MOST_IDS)
        .map(([cause, ids]) => idsItem(`Unknown, ${code(cause)}`, ids)),
      ...(data.flaky.length > 0 ? [idsItem("Flaky", data.flaky)] : []),
      ...(data.edited.length > 0 ? [idsItem("Edited", data.edited)] : []),
      ...leftOutGroups(data).map(([reason, ids]) => idsItem(`Left out, ${reason}`, ids)),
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

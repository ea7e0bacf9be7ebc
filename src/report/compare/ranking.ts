// A ranking in words and cells, the same in the terminal, in Markdown and in the viewer. Nothing here depends on Bun.
import type { Decision } from "../../analysis/compare/decision.ts";
import type { Ranking } from "../../analysis/compare/ranking.ts";
import { formatCost, formatCount, plural } from "../../text/format.ts";
import { formatPercentiles, formatPoints, formatRate, NONE } from "../figures.ts";
import { pText } from "./conclusion.ts";

/** A p-value that counts unknown slots as misses is not what left a result inconclusive. */
function againstText({ conclusion, pValue }: Pick<Decision, "conclusion" | "pValue">, hasUnknown: boolean): string {
  return pValue === null || (hasUnknown && conclusion === "inconclusive")
    ? conclusion
    : `${conclusion} (${pText(pValue)})`;
}

/** A header, then a row for each experiment. */
export function rankingRows({ experiments }: Ranking, nameOf: (id: string) => string): string[][] {
  const scored = experiments.some(({ summary }) => summary.points);
  const erred = experiments.some(({ summary }) => summary.errored);
  const rows = experiments.map(({ rank, experimentId, summary, partial, againstFirst }) => [
    partial ? `${NONE}  ${nameOf(experimentId)} (${tookText(partial)})` : `${rank}. ${nameOf(experimentId)}`,
    formatRate(summary.passRate),
    ...(scored ? [formatPoints(summary.points)] : []),
    ...(erred ? [String(summary.errored)] : []),
    formatCost(summary.meanCostUSD),
    formatPercentiles(summary.agentMs),
    againstFirst ? againstText(againstFirst, summary.unknown > 0) : "",
  ]);
  const header = [
    "experiment",
    "pass rate (95%)",
    ...(scored ? ["points"] : []),
    ...(erred ? ["error"] : []),
    "cost each",
    "p50/p95",
    "against the first",
  ];
  return [header, ...rows];
}

export function tookText({ took, of }: { took: number; of: number }): string {
  return `took ${formatCount(took)} of ${plural(of, "eval")}`;
}

export function rankingBasis({ common, experiments, rankedBy }: Ranking): string {
  const partial = experiments.filter((each) => each.partial).length;
  const basis =
    common > 0
      ? `Ranked ${rankedBy === "score" ? "by score " : ""}on the ${plural(common, "eval")} that ${partial > 0 ? "the numbered ones all" : "all of them"} took.`
      : "No eval was taken by all of them, so each is ranked on its own evals.";
  return partial > 0 ? `${basis} ${formatCount(partial)} took too few to be ranked.` : basis;
}

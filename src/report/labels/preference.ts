import type { JudgedPair, Preference } from "../../labels/preference.ts";
import { formatCost, formatCount, formatPercent, plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { firstOf, hanging, limit, name, type Page, paragraphs, wrap } from "../layout.ts";
import { table } from "../text.ts";
import { formatKappa, formatShare } from "./judge-check.ts";

const HEADLINES = {
  better: "Better: the judge prefers the candidate.",
  worse: "Worse: the judge prefers the baseline.",
  inconclusive: "Inconclusive: these pairs cannot show that the judge prefers either side.",
};

function listed(title: string, pairs: JudgedPair[], page: Page): string[] {
  const draw = ({ evalId, baseline, candidate, verdicts }: JudgedPair): string[] => {
    const reason = (verdicts.find(({ choice }) => choice === null) ?? verdicts[0])?.reason;
    return [
      `  ${name(evalId)}  ${baseline} → ${candidate ?? "not recorded"}`,
      ...(reason ? hanging("    ", reason, page.width, limit(page, 3)) : []),
    ];
  };
  return pairs.length > 0 ? [title, ...firstOf(pairs, limit(page, 5), (shown) => shown.flatMap(draw))] : [];
}

export function preferencePage(data: Preference, page: Page): string[] {
  const { question, baseline, candidate, wins, losses, ties, unknown, winRate, flipped, kappa, pairs } = data;
  const counts = `${formatCount(wins)} won, ${formatCount(losses)} lost, ${formatCount(ties)} tied${unknown > 0 ? `, ${formatCount(unknown)} unknown` : ""}`;
  const atMost = winRate && unknown > 0 ? `, at most ${formatPercent(winRate.atMost)}` : "";
  return paragraphs(
    [
      color.bold(`${name(baseline.experimentId)} → ${name(candidate.experimentId)}`),
      ...wrap(question, page.width, limit(page, 3)),
    ],
    table([
      ["pairs", `${formatCount(pairs.length)}: ${counts}`],
      ["win rate", `${formatShare(winRate)}${atMost}`],
      ["flipped", `${formatShare(flipped)} of ${plural(flipped?.of ?? 0, "pair")} judged in both orders`],
      ["kappa", `${formatKappa(kappa)} between the orders`],
      ["cost", formatCost(data.costUSD)],
    ]),
    listed(
      "Lost (A is the baseline)",
      pairs.filter(({ winner }) => winner === "baseline"),
      page,
    ),
    listed(
      "Unknown",
      pairs.filter(({ winner }) => winner === null),
      page,
    ),
    wrap(HEADLINES[data.conclusion], page.width),
  );
}

// What `exp --against` says as it goes, and at its end.
import type { Comparison } from "../analysis/compare/compare.ts";
import type { Gate } from "../analysis/compare/gates.ts";
import type { SequentialResult } from "../analysis/sequential/contest.ts";
import type { Progress } from "../analysis/sequential/test.ts";
import { formatCost, formatCount, formatPercent, plural } from "../text/format.ts";
import { color } from "./color.ts";
import { name, wrap } from "./layout.ts";

const BAR = 10;
const MOST_NAMED = 10;
const WIDTH = 100;

export function againstStatus(pairs: number, { worse, noWorse }: Progress): string {
  const bar = (share: number): string => "█".repeat(Math.floor(share * BAR)).padEnd(BAR, "·");
  return `evidence from ${plural(pairs, "pair")}: worse ${bar(worse)}  no worse ${bar(noWorse)}`;
}

export interface AgainstEnding {
  result: SequentialResult;
  margin: number;
  comparison: Comparison;
  gates: Gate[];
  /** Named scores whose fall kept the run from stopping. */
  fallen: string[];
  /** `usd` is what those attempts cost in the baseline. */
  saved: { attempts: number; of: number; usd: number | null };
}

const points = (share: number): string => `${share > 0 ? "+" : ""}${Number((100 * share).toFixed(1))}`;

function headline({ result: { conclusion, pairs, delta, interval }, margin }: AgainstEnding): string {
  const change = `The change is about ${points(delta ?? 0)} points (${interval.map(points).join(" to ")}) over ${plural(pairs, "pair")}.`;
  if (conclusion === "worse") return `Worse than the baseline. ${change}`;
  if (conclusion === "no-worse")
    return `No worse than the baseline: a fall of ${Number((100 * margin).toFixed(2))} points is ruled out. ${change}`;
  return `Inconclusive: the evals ran out, so compare decides. ${change}`;
}

function named(title: string, ids: readonly string[]): string[] {
  const rest = ids.length > MOST_NAMED ? `, and ${formatCount(ids.length - MOST_NAMED)} more` : "";
  return ids.length > 0 ? [`${title}: ${ids.slice(0, MOST_NAMED).map(name).join(", ")}${rest}`] : [];
}

export function againstLines(ending: AgainstEnding): string[] {
  const { comparison, gates, fallen, saved } = ending;
  const { broken, flaky, edited, rejudged, leftOut, moved, baseline, candidate } = comparison;
  const money = saved.usd ? `, or about ${formatCost(saved.usd)}` : "";
  const notes = [
    ...(saved.attempts > 0
      ? [
          `Stopping early saved ${formatCount(saved.attempts)} of ${plural(saved.of, "attempt")} (${formatPercent(saved.attempts / saved.of)})${money}.`,
        ]
      : []),
    ...named("It did not stop early, because these had fallen", fallen),
    ...gates.map(({ gate, outcome, reason }) => `${gate} ${outcome}: ${reason}.`),
    ...named("Broken", broken),
    ...named("Flaky, since they passed when tried again", flaky),
    ...named("Edited since the baseline", edited),
    ...named("Removed since the baseline", leftOut.onlyInBaseline),
    ...named(
      "Left out, since the baseline did not measure them",
      [leftOut.errored, leftOut.skipped, leftOut.notRecorded].flat(),
    ),
    ...(rejudged
      ? [
          `The judge changed, from ${rejudged.baseline} to ${rejudged.candidate}. Grade the baseline alike with: niceeval exp ${baseline.run.experimentId} --replay=${baseline.run.id}`,
        ]
      : []),
  ];
  const locator = moved.find(({ change }) => change === "broken")?.candidate.locator;
  return [
    ...wrap(headline(ending), WIDTH).map((line) => color.bold(line)),
    ...notes.flatMap((note) => wrap(note, WIDTH)),
    `${color.dim("Next:")} niceeval show ${locator ?? `--run ${candidate.run.id}`}`,
  ];
}

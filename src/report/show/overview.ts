import type { AttemptSummary } from "../../analysis/attempt/summary.ts";
import type { EvalOverview, ExperimentOverview, Overview } from "../../analysis/overview.ts";
import { shellWord } from "../../analysis/shell-word.ts";
import { meanOf, percentiles } from "../../analysis/statistics/rates.ts";
import { formatCost, formatCount, formatDuration } from "../../text/format.ts";
import { color } from "../color.ts";
import { formatCostSum, formatPoints, formatTime, NONE } from "../figures.ts";
import { firstOf, hanging, limit, mark, name, type Page, paragraphs } from "../layout.ts";
import { summaryTable } from "../summary-table.ts";
import { oneLine, table } from "../text.ts";
import { facts, runFacts } from "./heading.ts";

/** The evals that a page lists, shared among its experiments. */
const MOST_EVALS = 20;

interface EvalRow extends EvalOverview {
  attempts: AttemptSummary[];
  /** The attempt most worth a look. */
  shown: AttemptSummary | undefined;
  /** Its result is not from the newest run. */
  earlier: boolean;
}

/** What needs attention comes first. No verdict stands for an eval that is not recorded. */
const ORDER = ["failed", "errored", undefined, "skipped", "passed"];
const urgency = (attempt: AttemptSummary | undefined): number => ORDER.indexOf(attempt?.verdict);

function evalCells({ id, attempts, shown, standing, earlier }: EvalRow, several: boolean, priced: boolean): string[] {
  if (!shown) return [`${color.dim("?")} ${name(id)}`, ...(several ? [""] : []), "not-recorded"];
  const passed = attempts.filter(({ verdict }) => verdict === "passed").length;
  const costs = attempts.flatMap(({ costUSD }) => costUSD ?? []);
  const points = attempts.flatMap((attempt) => attempt.points ?? []);
  const mean = (field: "earned" | "outOf"): number => meanOf(points.map((each) => each[field])) ?? 0;
  const origins = new Set(attempts.flatMap(({ origin }) => (origin === "executed" ? [] : origin)));
  return [
    `${mark(standing === "met" && shown.verdict !== "errored" ? "passed" : shown.verdict)} ${name(id)}`,
    ...(several ? [`${passed}/${attempts.length}`] : []),
    shown.locator,
    formatDuration(percentiles(attempts.map(({ agentMs }) => agentMs))?.p50 ?? 0),
    ...(priced ? [costs.length === attempts.length ? formatCost(costs.reduce((a, b) => a + b)) : NONE] : []),
    facts(
      points.length > 0 && `${formatPoints({ earned: mean("earned"), outOf: mean("outOf") })} points`,
      earlier && "earlier run",
      ...origins,
    ),
  ];
}

function evalLines(rows: EvalRow[], several: boolean, { width, full }: Page): string[] {
  const priced = rows.some(({ attempts }) => attempts.some(({ costUSD }) => costUSD));
  const cells = rows.map((row) => evalCells(row, several, priced));
  const lines = table(cells, `l${several ? "r" : ""}lr${priced ? "r" : ""}`);
  return rows.flatMap(({ shown }, index) => [
    lines[index] ?? "",
    ...(shown?.cause ? [color.dim(`    ${oneLine(shown.cause, full ? 10_000 : width - 4)}`)] : []),
  ]);
}

/** Where an experiment's results come from, and whatever makes them less than one fresh and finished run. */
function provenance({ experimentId, runs, damagedRuns, summary }: ExperimentOverview, { width }: Page): string[] {
  const [run, oldest] = [runs[0], runs.slice(1).at(-1)];
  const notes = [
    run && runFacts(run),
    oldest && `These results come from ${runs.length} different runs, back to ${formatTime(oldest.startedAt)}.`,
    summary.reused + summary.replayed > 0 &&
      facts(
        summary.reused > 0 && `${formatCount(summary.reused)} carried`,
        summary.replayed > 0 && `${formatCount(summary.replayed)} replayed`,
        `${formatCostSum(summary.spent)} spent`,
      ),
    run &&
      ["interrupted", "unfinished", "budget-exhausted"].includes(run.state) &&
      `Finish it with: niceeval exp ${shellWord(experimentId)} --resume`,
    ...damagedRuns.map((id) => `The record of run ${id} is damaged (core-invalid), so results may be missing.`),
  ];
  return [
    color.bold(name(experimentId)),
    ...notes.flatMap((note) => (note ? hanging("  ", note, width).map(color.dim) : [])),
  ];
}

export function nextStep(attempts: readonly AttemptSummary[]): string[] {
  const missed = attempts.filter(({ verdict }) => verdict === "failed" || verdict === "errored");
  const first = missed.find(({ verdict }) => verdict === "failed") ?? missed[0];
  return first ? [`See why: niceeval show ${first.locator}`] : [];
}

export function overviewPage({ experiments, attempts }: Overview, page: Page): string[] {
  const byExperiment = Map.groupBy(attempts, ({ experimentId }) => experimentId);
  const most = limit(page, Math.max(2, Math.floor(MOST_EVALS / experiments.length)));
  const details = (experiment: ExperimentOverview): string[] => {
    const byEval = Map.groupBy(byExperiment.get(experiment.experimentId) ?? [], ({ evalId }) => evalId);
    const rows = experiment.evals
      .map((entry): EvalRow => {
        const own = byEval.get(entry.id) ?? [];
        return {
          ...entry,
          earlier: entry.runId !== experiment.runs[0]?.id,
          attempts: own,
          shown: own.toSorted((a, b) => urgency(a) - urgency(b))[0],
        };
      })
      .sort((a, b) => urgency(a.shown) - urgency(b.shown));
    const several = experiment.runs.some(({ config }) => config.attempts > 1);
    return [...provenance(experiment, page), ...firstOf(rows, most, (shown) => evalLines(shown, several, page))];
  };
  return paragraphs(
    summaryTable(experiments, page.width, page.full),
    firstOf(experiments, limit(page, 8), (shown) => paragraphs(...shown.map(details)), "experiment"),
    nextStep(attempts),
  );
}

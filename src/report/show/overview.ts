import type { AttemptSummary } from "../../analysis/attempt/summary.ts";
import type { EvalOverview, ExperimentOverview, Overview } from "../../analysis/overview.ts";
import { resumeCommand } from "../../analysis/resume.ts";
import { meanOf, percentiles } from "../../analysis/statistics/rates.ts";
import { formatCost, formatCount, formatDuration, plural } from "../../text/format.ts";
import { originNotes, whyEmpty } from "../attempt-notes.ts";
import { color } from "../color.ts";
import { formatCostSum, formatPoints, formatTime, NONE, readingTexts } from "../figures.ts";
import { attemptMark, firstOf, hanging, limit, name, type Page, paragraphs } from "../layout.ts";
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

/** An eval that is met gets the mark of its best attempt, and any other that of its worst. */
function evalMark({ attempts, standing }: EvalRow, shown: AttemptSummary): string {
  const best =
    attempts.find(({ outcome }) => outcome === "pass") ?? attempts.find(({ verdict }) => verdict === "passed");
  if (standing === "met" && shown.verdict !== "errored") return attemptMark(best ?? shown);
  return standing === "open" && shown.verdict === "passed" ? color.dim("?") : attemptMark(shown);
}

function evalCells(row: EvalRow, several: boolean, priced: boolean): string[] {
  const { id, attempts, shown, standing, earlier, expectFail } = row;
  if (!shown) return [`${color.dim("?")} ${name(id)}`, ...(several ? [""] : []), "not-recorded"];
  const passed = attempts.filter(({ verdict }) => verdict === "passed").length;
  const costs = attempts.flatMap(({ costUSD }) => costUSD ?? []);
  const points = attempts.flatMap((attempt) => attempt.points ?? []);
  const mean = (field: "earned" | "outOf"): number => meanOf(points.map((each) => each[field])) ?? 0;
  const unrated = attempts.filter(({ outcome }) => outcome === "unrated");
  return [
    `${evalMark(row, shown)} ${name(id)}`,
    ...(several ? [`${passed}/${attempts.length}`] : []),
    shown.locator,
    formatDuration(percentiles(attempts.map(({ agentMs }) => agentMs))?.p50 ?? 0),
    ...(priced ? [costs.length === attempts.length ? formatCost(costs.reduce((a, b) => a + b)) : NONE] : []),
    facts(
      points.length > 0 && `${formatPoints({ earned: mean("earned"), outOf: mean("outOf") })} points`,
      unrated.length > 0 && oneLine(readingTexts(unrated).join(", "), 60),
      shown.outcome === "unknown" && "unknown",
      expectFail !== undefined && (standing === "met" ? "passed despite expectFail" : "expected to fail"),
      earlier && "earlier run",
      ...new Set(attempts.flatMap(originNotes)),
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
  const resume = run && resumeCommand(run);
  const notes = [
    run && runFacts(run),
    oldest && `These results come from ${runs.length} different runs, back to ${formatTime(oldest.startedAt)}.`,
    summary.reused + summary.replayed > 0 &&
      facts(
        summary.reused > 0 && `${formatCount(summary.reused)} carried`,
        summary.replayed > 0 && `${formatCount(summary.replayed)} replayed`,
        `${formatCostSum(summary.spent)} spent`,
      ),
    run && summary.notRecorded > 0 && `${plural(summary.notRecorded, "slot")} not recorded: ${whyEmpty(run)}.`,
    run?.pinMoved &&
      `Its pin moved while it ran, so its results are not carried: ${[...new Set(Object.values(run.pinMoved))].join("; ")}`,
    ...damagedRuns.map((id) => `The record of run ${id} is damaged (core-invalid), so results may be missing.`),
  ];
  return [
    color.bold(name(experimentId)),
    ...notes.flatMap((note) => (note ? hanging("  ", note, width).map(color.dim) : [])),
    // Not wrapped, so that it can be copied.
    ...(resume ? [color.dim(`  Finish it with: ${name(resume)}`)] : []),
  ];
}

export function nextStep(attempts: readonly AttemptSummary[]): string[] {
  const missed = attempts.filter(({ verdict }) => verdict === "failed" || verdict === "errored");
  const first = missed.find(({ verdict }) => verdict === "failed") ?? missed[0];
  return first ? [`See why: niceeval show ${first.locator}`] : [];
}

function unfinishedLines(unfinished: readonly AttemptSummary[], page: Page): string[] {
  const cells = ({ locator, evalId, experimentId, costUSD }: AttemptSummary): string[] => [
    `  ${locator}`,
    name(evalId),
    color.dim(facts(name(experimentId), Boolean(costUSD) && `${formatCost(costUSD)} so far`)),
  ];
  if (unfinished.length === 0) return [];
  return [
    color.bold("Unfinished attempts"),
    ...firstOf(unfinished, limit(page, 8), (shown) => table(shown.map(cells))),
  ];
}

export function overviewPage({ experiments, attempts, unfinished }: Overview, page: Page): string[] {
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
    const several = experiment.runs.some(({ config, slots }) => config.attempts > 1 || slots !== undefined);
    return [...provenance(experiment, page), ...firstOf(rows, most, (shown) => evalLines(shown, several, page))];
  };
  return paragraphs(
    summaryTable(experiments, page.width, page.full),
    firstOf(experiments, limit(page, 8), (shown) => paragraphs(...shown.map(details)), "experiment"),
    unfinishedLines(unfinished, page),
    nextStep(attempts),
  );
}

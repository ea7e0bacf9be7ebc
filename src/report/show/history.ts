import type { EvalHistory, History, HistoryEntry, Trend } from "../../analysis/history.ts";
import { keyOf } from "../../analysis/named.ts";
import type { NamedMean } from "../../model/figures.ts";
import { originNotes } from "../attempt-notes.ts";
import { color } from "../color.ts";
import {
  formatGit,
  formatMeanInterval,
  formatRate,
  formatReading,
  formatTime,
  NONE,
  readingTexts,
} from "../figures.ts";
import { attemptMark, firstOf, hanging, headedTable, limit, name, type Page, paragraphs } from "../layout.ts";
import { oneLine, table } from "../text.ts";
import { facts } from "./heading.ts";

/** Up to this many histories, or any number of one eval, get a line for each run. More get one line each. */
const IN_DETAIL = 3;

function marks({ attempts }: HistoryEntry): string {
  const passed = attempts.filter(({ verdict }) => verdict === "passed").length;
  return attempts.length > 5 ? `${passed}/${attempts.length}` : attempts.map(attemptMark).join("");
}

function runCells(entry: HistoryEntry): string[] {
  const { attempts, startedAt, git, changed } = entry;
  const shown = attempts.find(({ verdict }) => verdict !== "passed") ?? attempts[0];
  const origins = new Set(attempts.flatMap(originNotes));
  const notes = facts(
    oneLine(readingTexts(attempts).join(", "), 60),
    formatGit(git),
    ...origins,
    changed.length > 0 && `${changed.join(" and ")} changed`,
  );
  return [`  ${formatTime(startedAt)}`, marks(entry), shown?.locator ?? "", color.dim(name(notes))];
}

function inDetail({ experimentId, evalId, runs }: EvalHistory, most: number): string[] {
  return [
    `${color.bold(name(evalId))} in ${name(experimentId)}, newest first`,
    ...firstOf(runs.toReversed(), most, (shown) => table(shown.map(runCells))),
  ];
}

/** A carried result is no news, so these show only the runs that executed or graded something. */
function verdictMarks({ runs }: EvalHistory, page: Page): string {
  const fresh = runs.filter(({ attempts }) =>
    attempts.some(({ origin }) => origin === "executed" || origin === "replayed"),
  );
  const all = (fresh.length > 0 ? fresh : runs).map(marks).join(" ");
  const room = limit(page, Math.floor(page.width / 2));
  return Bun.stringWidth(all) > room ? `…${Bun.sliceAnsi(all, 1 - room)}` : all;
}

/** A row for each run, and a column for each of the newest run's scores and metrics. */
function trendLines({ experimentId, runs }: Trend, page: Page): string[] {
  const names = runs.at(-1)?.measures ?? [];
  if (names.length === 0) return [];
  const cell = (measure: NamedMean | undefined): string =>
    measure
      ? `${formatReading(measure.value, measure)}${measure.interval ? ` (${formatMeanInterval(measure)})` : ""}`
      : NONE;
  const draw = (shown: NamedMean[]): string[] => {
    const header = ["", "pass rate (95%)", ...shown.map((measure) => oneLine(measure.name, 24))];
    const rows = runs
      .toReversed()
      .map(({ startedAt, passRate, measures }) => [
        `  ${formatTime(startedAt)}`,
        formatRate(passRate),
        ...shown.map((wanted) => name(cell(measures.find((each) => keyOf(each) === keyOf(wanted))))),
      ]);
    return firstOf(rows, limit(page, 10), (some) => headedTable(header, some, "", page.width));
  };
  return [
    `${color.bold(name(experimentId))}, full runs, newest first`,
    ...firstOf(names, limit(page, 3), draw, "name"),
  ];
}

export function historyPage({ evals, experiments = [] }: History, page: Page): string[] {
  return paragraphs(...experiments.map((trend) => trendLines(trend, page)), evalLines(evals, page));
}

function evalLines(evals: EvalHistory[], page: Page): string[] {
  if (evals.length <= IN_DETAIL || evals.every(({ evalId }) => evalId === evals[0]?.evalId)) {
    const most = limit(page, Math.max(3, Math.floor(48 / Math.max(evals.length, IN_DETAIL))));
    return paragraphs(...evals.map((history) => inDetail(history, most)));
  }
  const byExperiment = Map.groupBy(evals, ({ experimentId }) => experimentId);
  const spotless = ({ runs }: EvalHistory): number =>
    Number(runs.every(({ attempts }) => attempts.every(({ verdict }) => verdict === "passed")));
  return paragraphs(
    ...[...byExperiment].map(([experimentId, own]) => [
      `${color.bold(name(experimentId))}, oldest run first`,
      ...firstOf(
        own.sort((a, b) => spotless(a) - spotless(b)),
        limit(page, Math.max(5, Math.floor(45 / byExperiment.size))),
        (shown) => table(shown.map((history) => [`  ${name(history.evalId)}`, verdictMarks(history, page)])),
      ),
    ]),
    hanging("", "One eval's runs, with their locators: niceeval show EVAL --history", page.width),
  );
}

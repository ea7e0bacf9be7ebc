import type { EvalHistory, History, HistoryEntry } from "../../analysis/history.ts";
import { color } from "../color.ts";
import { formatGit, formatTime } from "../figures.ts";
import { firstOf, hanging, limit, mark, name, type Page, paragraphs } from "../layout.ts";
import { table } from "../text.ts";
import { facts } from "./heading.ts";

/** Up to this many histories, or any number of one eval, get a line for each run. More get one line each. */
const IN_DETAIL = 3;

function marks({ attempts }: HistoryEntry): string {
  const passed = attempts.filter(({ verdict }) => verdict === "passed").length;
  return attempts.length > 5 ? `${passed}/${attempts.length}` : attempts.map(({ verdict }) => mark(verdict)).join("");
}

function runCells(entry: HistoryEntry): string[] {
  const { attempts, startedAt, git, changed } = entry;
  const shown = attempts.find(({ verdict }) => verdict !== "passed") ?? attempts[0];
  const origins = new Set(attempts.flatMap(({ origin }) => (origin === "executed" ? [] : origin)));
  const notes = facts(formatGit(git), ...origins, changed.length > 0 && `${changed.join(" and ")} changed`);
  return [`  ${formatTime(startedAt)}`, marks(entry), shown?.locator ?? "", color.dim(name(notes))];
}

function inDetail({ experimentId, evalId, runs }: EvalHistory, most: number): string[] {
  return [
    `${color.bold(name(evalId))} in ${name(experimentId)}, newest first`,
    ...firstOf(runs.toReversed(), most, (shown) => table(shown.map(runCells))),
  ];
}

/** A carried result is no news, so a strip shows only the runs that executed or graded something. */
function strip({ runs }: EvalHistory, page: Page): string {
  const fresh = runs.filter(({ attempts }) =>
    attempts.some(({ origin }) => origin === "executed" || origin === "replayed"),
  );
  const all = (fresh.length > 0 ? fresh : runs).map(marks).join(" ");
  const room = limit(page, Math.floor(page.width / 2));
  return Bun.stringWidth(all) > room ? `…${Bun.sliceAnsi(all, 1 - room)}` : all;
}

export function historyPage({ evals }: History, page: Page): string[] {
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
        (shown) => table(shown.map((history) => [`  ${name(history.evalId)}`, strip(history, page)])),
      ),
    ]),
    hanging("", "One eval's runs, with their locators: niceeval show EVAL --history", page.width),
  );
}

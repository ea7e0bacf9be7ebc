import { unparse } from "papaparse";
import type { AttemptSummary } from "../../analysis/attempt-summary.ts";
import type { Results } from "../../analysis/results.ts";
import { harmless } from "../text.ts";
import { casesOf } from "./cases.ts";

type Cell = string | number | null | undefined;
type Column = [title: string, cell: (attempt: AttemptSummary) => Cell];

const COLUMNS: Column[] = [
  ["locator", ({ locator }) => locator],
  ["origin", ({ origin }) => origin],
  ["durationMs", ({ durationMs }) => durationMs],
  ["agentMs", ({ agentMs }) => agentMs],
  ["costUSD", ({ costUSD }) => costUSD],
  ["judgeCostUSD", ({ judgeCostUSD }) => judgeCostUSD],
  ["inputTokens", ({ usage }) => usage?.inputTokens],
  ["outputTokens", ({ usage }) => usage?.outputTokens],
  ["cacheReadTokens", ({ usage }) => usage?.cacheReadTokens],
  ["cacheWriteTokens", ({ usage }) => usage?.cacheWriteTokens],
  ["points", ({ points }) => points?.earned],
  ["pointsOutOf", ({ points }) => points?.outOf],
  ["tags", ({ tags }) => tags.join(" ")],
  ["cause", ({ cause }) => cause],
];

/** A spreadsheet set to another separator starts a cell after a semicolon, a tab or a line break as well. */
function inert(cell: Cell): Cell {
  return typeof cell === "string" ? harmless(cell).replace(/(^|[;\t\n])(?=[\s"]{0,64}[=+\-@＝＋－＠])/g, "$1'") : cell;
}

export function csvReport(all: readonly Results[]): string {
  const cases = all.flatMap((results) => casesOf(results).map((each) => ({ ...each, runId: results.run.header.id })));
  const scores = [...new Set(cases.flatMap(({ summary }) => Object.keys(summary?.scores ?? {})))].sort();
  const columns = [
    ...COLUMNS,
    ...scores.map((name): Column => [`score:${name}`, (a) => (Object.hasOwn(a.scores, name) ? a.scores[name] : null)]),
  ];
  const header = ["runId", "experimentId", "evalId", "attempt", "verdict", ...columns.map(([title]) => title)];
  const rows = cases.map(({ runId, experimentId, evalId, attempt, summary }): Cell[] => [
    ...[runId, experimentId, evalId, attempt, summary?.verdict ?? "not-recorded"],
    ...columns.map(([, cell]) => summary && cell(summary)),
  ]);
  return `${unparse([header, ...rows].map((row) => row.map(inert)))}\r\n`;
}

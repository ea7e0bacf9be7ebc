import { unparse } from "papaparse";
import type { AttemptSummary } from "../../analysis/attempt/summary.ts";
import { harmless } from "../text.ts";
import { casesOf, type Reported } from "./cases.ts";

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

export function csvReport({ store, runs }: Reported, write: (text: string) => void): void {
  const cases = runs.values().flatMap((run) => casesOf(store, run));
  const scores = [...new Set(cases.flatMap(({ summary }) => Object.keys(summary?.scores ?? {})))].sort();
  const columns = [
    ...COLUMNS,
    ...scores.map((name): Column => [`score:${name}`, (a) => (Object.hasOwn(a.scores, name) ? a.scores[name] : null)]),
  ];
  const writeRow = (cells: Cell[]): void => write(`${unparse([cells.map(inert)])}\r\n`);
  writeRow(["runId", "experimentId", "evalId", "attempt", "verdict", ...columns.map(([title]) => title)]);
  for (const run of runs) {
    for (const { experimentId, evalId, attempt, summary } of casesOf(store, run)) {
      const cells = columns.map(([, cell]) => summary && cell(summary));
      writeRow([run.header.id, experimentId, evalId, attempt, summary?.verdict ?? "not-recorded", ...cells]);
    }
  }
}

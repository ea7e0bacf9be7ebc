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
  ["outcome", ({ outcome }) => outcome],
  ["firstVerdict", ({ first }) => first?.verdict],
];

/** A spreadsheet set to another separator starts a cell after a semicolon, a tab or a line break as well. */
function escapeFormula(cell: Cell): Cell {
  return typeof cell === "string" ? harmless(cell).replace(/(^|[;\t\n])(?=[\s"]{0,64}[=+\-@＝＋－＠])/g, "$1'") : cell;
}

export function csvReport({ store, runs }: Reported, write: (text: string) => void): void {
  const [scores, metrics] = [new Set<string>(), new Set<string>()];
  for (const { summary } of runs.values().flatMap((run) => casesOf(store, run))) {
    for (const name in summary?.scores) scores.add(name);
    for (const name in summary?.metrics) metrics.add(name);
  }
  const own = <Value>(values: Record<string, Value>, name: string): Value | undefined =>
    Object.hasOwn(values, name) ? values[name] : undefined;
  const columns = [
    ...COLUMNS,
    ...[...scores].sort().map((name): Column => [`score:${name}`, (attempt) => own(attempt.scores, name)]),
    ...[...metrics].sort().map((name): Column => [`metric:${name}`, (attempt) => own(attempt.metrics, name)?.value]),
  ];
  const writeRow = (cells: Cell[]): void => write(`${unparse([cells.map(escapeFormula)])}\r\n`);
  // Without a byte-order mark, Excel does not read the file as UTF-8.
  write("\uFEFF");
  writeRow(["runId", "experimentId", "evalId", "attempt", "verdict", ...columns.map(([title]) => title)]);
  for (const run of runs) {
    for (const { experimentId, evalId, attempt, summary } of casesOf(store, run)) {
      const cells = columns.map(([, cell]) => summary && cell(summary));
      writeRow([run.header.id, experimentId, evalId, attempt, summary?.verdict ?? "not-recorded", ...cells]);
    }
  }
}

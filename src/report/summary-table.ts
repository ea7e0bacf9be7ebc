import type { Confusion } from "../analysis/confusion.ts";
import type { Summary } from "../analysis/summary.ts";
import type { RunHeader } from "../model/run.ts";
import { formatCount } from "../text/format.ts";
import { formatCostSum, formatPercentiles, formatPoints, formatRate } from "./figures.ts";
import {
  type Column,
  firstOf,
  hanging,
  headedTable,
  limit,
  mark,
  name,
  type Page,
  paragraphs,
  tableOf,
  UNRATED,
} from "./layout.ts";
import { confusionRows, confusionTitle, namedRows, summaryNotes } from "./summary-notes.ts";
import { oneLine } from "./text.ts";

interface Row {
  experimentId: string;
  summary: Summary;
  /** The runs that its results come from. */
  runs?: Pick<RunHeader, "against">[];
}

/** Under `--against` the comparison decides, and the evals that it spared are no shortfall. */
const isAgainst = ({ runs }: Row): boolean => runs?.length === 1 && runs[0]?.against !== undefined;

function count(title: string, field: "failed" | "errored" | "skipped" | "notRecorded"): Column<Row> {
  return { title, align: "r", cell: (row) => formatCount(row.summary[field]), when: (row) => row.summary[field] };
}

function heldMark(row: Row): string {
  const { held, passRate } = row.summary;
  return isAgainst(row) || (held && !passRate) ? UNRATED : mark(held ? "passed" : "failed");
}

const COLUMNS: Column<Row>[] = [
  {
    title: "  experiment",
    cell: (row) => `${heldMark(row)} ${name(row.experimentId)}`,
  },
  { title: "pass rate (95%)", cell: ({ summary }) => formatRate(summary.passRate) },
  { title: "points", cell: ({ summary }) => formatPoints(summary.points), when: ({ summary }) => summary.points },
  { title: "pass", align: "r", cell: ({ summary }) => formatCount(summary.passed) },
  count("fail", "failed"),
  count("error", "errored"),
  count("skip", "skipped"),
  count("not run", "notRecorded"),
  { title: "cost", align: "r", cell: ({ summary }) => formatCostSum(summary.cost) },
  {
    title: "judge",
    align: "r",
    cell: ({ summary }) => formatCostSum(summary.judgeCost),
    when: ({ summary }) => summary.judgeCost.usd !== 0,
  },
  { title: "p50/p95", align: "r", cell: ({ summary }) => formatPercentiles(summary.agentMs) },
];

/** The scores and metrics that `exp` lists for one experiment. `show --full` has them all. */
const MOST_NAMES = 8;
/** A wider matrix is given as its figures alone. */
const WIDEST_MATRIX = 12;

function matrixLines(confusion: Confusion, page: Page): string[] {
  const all = confusionRows(confusion, (label) => oneLine(label, page.full ? 1000 : 16));
  const narrow = confusion.classes.length > limit(page, WIDEST_MATRIX);
  const [header = [], ...rows] = narrow ? all.map(([label = "", ...cells]) => [label, ...cells.slice(-3)]) : all;
  return [
    ...hanging("", confusionTitle(confusion), page.width),
    ...firstOf(rows, limit(page, WIDEST_MATRIX), (shown) =>
      headedTable(header, shown, `l${"r".repeat(header.length)}`, page.width),
    ),
  ];
}

function namedLines({ experimentId, summary }: Row, several: boolean, page: Page): string[] {
  const [[title = "", ...header] = [], ...rows] = namedRows(summary, (text) => oneLine(text, page.full ? 1000 : 44));
  const titles = [several ? `${title} in ${name(experimentId)}` : title, ...header];
  return paragraphs(
    rows.length > 0
      ? firstOf(rows, limit(page, MOST_NAMES), (shown) => headedTable(titles, shown, "lrrr", page.width))
      : [],
    ...summary.classifications.map((confusion) => matrixLines(confusion, page)),
  );
}

/** A row for each experiment, why each one that did not hold did not, and its named scores and metrics. */
export function summaryTable(rows: Row[], width: number, full = false): string[] {
  const remarks = rows.flatMap((row) => {
    const { experimentId, summary } = row;
    const notes = summaryNotes(summary);
    return [
      ...(summary.shortfall && !isAgainst(row)
        ? hanging("  ", `${experimentId} did not hold: ${summary.shortfall}.`, width)
        : []),
      ...(notes.length > 0 ? hanging("  ", `${experimentId}: ${notes.join("; ")}.`, width) : []),
    ];
  });
  const page = { width, full };
  const measured = rows.map((row) => namedLines(row, rows.length > 1, page)).filter((lines) => lines.length > 0);
  return paragraphs(
    [...tableOf(rows, COLUMNS, width), ...remarks],
    firstOf(measured, limit(page, 4), (shown) => paragraphs(...shown), "experiment"),
  );
}

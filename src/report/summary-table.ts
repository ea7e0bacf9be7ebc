import type { Summary } from "../analysis/summary.ts";
import { formatCount } from "../text/format.ts";
import { formatCostSum, formatPercentiles, formatPoints, formatRate } from "./figures.ts";
import { type Column, hanging, mark, name, tableOf } from "./layout.ts";

interface Row {
  experimentId: string;
  summary: Summary;
}

function count(title: string, field: "failed" | "errored" | "skipped" | "notRecorded"): Column<Row> {
  return { title, align: "r", cell: (row) => formatCount(row.summary[field]), when: (row) => row.summary[field] };
}

const COLUMNS: Column<Row>[] = [
  {
    title: "  experiment",
    cell: ({ experimentId, summary }) => `${mark(summary.held ? "passed" : "failed")} ${name(experimentId)}`,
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

/** A row for each experiment, then why each one that did not hold did not. */
export function summaryTable(rows: Row[], width: number): string[] {
  const shortfalls = rows.flatMap(({ experimentId, summary: { shortfall } }) =>
    shortfall ? hanging("  ", `${experimentId} did not hold: ${shortfall}.`, width) : [],
  );
  return [...tableOf(rows, COLUMNS, width), ...shortfalls];
}

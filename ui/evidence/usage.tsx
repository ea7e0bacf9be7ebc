import type { VNode } from "preact";
import type { UsageRow, UsageSide } from "../../src/analysis/attempt/usage.ts";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { NONE } from "../../src/report/figures.ts";
import { formatCost, formatCount, formatDuration } from "../../src/text/format.ts";
import { Card } from "../parts/layout.tsx";
import { Clipped, type Column, Table } from "../parts/table.tsx";

type Row = Omit<UsageRow, "durationMs"> & { durationMs?: number };

const TOKENS = {
  Input: "inputTokens",
  "Cache read": "cacheReadTokens",
  "Cache write": "cacheWriteTokens",
  Output: "outputTokens",
} as const;

const COLUMNS: Column<Row>[] = [
  { label: "Step", width: 100, grow: 1, cell: ({ name }) => <Clipped text={name} /> },
  { label: "Model", width: 120, grow: 2, cell: ({ model }) => <Clipped text={model} /> },
  ...Object.entries(TOKENS).map(([label, field]): Column<Row> => {
    const cell = ({ usage }: Row): string => (usage?.[field] === undefined ? NONE : formatCount(usage[field]));
    return { label, width: 96, align: "numeric", cell };
  }),
  { label: "Time", width: 80, align: "numeric", cell: ({ durationMs: ms }) => ms !== undefined && formatDuration(ms) },
  { label: "Cost", width: 96, align: "numeric", cell: ({ usage }) => formatCost(usage?.costUSD) },
];

function Side({ title, side: { rows, total }, empty }: { title: string; side: UsageSide; empty: string }): VNode {
  const all: Row[] = rows.length > 1 ? [...rows, { name: "Total", model: null, usage: total }] : rows;
  return (
    <Card title={title}>
      <Table label={title} rows={all} columns={COLUMNS} empty={empty} />
    </Card>
  );
}

export function Usage({ attempt: { agent, judge } }: { attempt: AttemptPage }): VNode {
  return (
    <>
      <Side title="Agent's tokens" side={agent} empty="No turn was recorded." />
      <Side title="Judge's tokens" side={judge} empty="No call to the judge was recorded." />
    </>
  );
}

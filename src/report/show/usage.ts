import type { Consumption, UsageRow, UsageSide } from "../../analysis/attempt/usage.ts";
import { formatCost, formatCount, formatDuration } from "../../text/format.ts";
import { NONE } from "../figures.ts";
import { type Column, firstOf, limit, name, type Page, paragraphs, tableOf } from "../layout.ts";
import { absent, attemptHeading } from "./heading.ts";

type Row = Omit<UsageRow, "durationMs">;

function tokens(
  title: string,
  field: "inputTokens" | "outputTokens" | "cacheReadTokens" | "cacheWriteTokens",
): Column<Row> {
  return {
    title,
    align: "r",
    cell: ({ usage }) => (usage ? formatCount(usage[field] ?? 0) : NONE),
    when: ({ usage }) => usage?.[field] !== undefined,
  };
}

function sideLines(title: string, { rows, total }: UsageSide, page: Page): string[] {
  if (rows.length === 0) return [];
  const columns: Column<Row>[] = [
    { title, cell: (row) => name(row.name) },
    { title: "model", cell: ({ model }) => name(model ?? ""), when: ({ model }) => model },
    tokens("input", "inputTokens"),
    tokens("cache read", "cacheReadTokens"),
    tokens("cache write", "cacheWriteTokens"),
    tokens("output", "outputTokens"),
    { title: "cost", align: "r", cell: ({ usage }) => formatCost(usage?.costUSD) },
    {
      title: "first token",
      align: "r",
      cell: ({ firstTokenMs }) => (firstTokenMs === undefined ? "" : formatDuration(firstTokenMs)),
      when: ({ firstTokenMs }) => firstTokenMs !== undefined,
    },
    { title: "", cell: ({ reused }) => (reused ? "reused" : ""), when: ({ reused }) => reused },
  ];
  const totals = rows.length > 1 ? [{ name: "total", model: null, usage: total }] : [];
  return firstOf(rows, limit(page, 40), (shown) => tableOf([...shown, ...totals], columns, page.width));
}

export function usagePage(data: Consumption, page: Page): string[] {
  const { agent, modelCalls, judge, evidence, summary } = data;
  const reported = evidence.turns === "invalid" || agent.rows.some(({ usage }) => usage);
  return paragraphs(
    attemptHeading(data, page),
    reported ? sideLines("agent", agent, page) : [],
    reported || modelCalls.rows.length > 0 ? [] : absent("unavailable", "the agent reported no usage.", page),
    sideLines("model calls", modelCalls, page),
    sideLines("judge", judge, page),
    modelCalls.rows.some(({ reused }) => reused)
      ? ["A reused call shows what it first cost, which was not spent again."]
      : [],
    summary.replayOf ? ["This is a replay: the agent's cost was not spent again."] : [],
  );
}

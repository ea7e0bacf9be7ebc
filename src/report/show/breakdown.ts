import type { Breakdown, Category, Dimension } from "../../analysis/breakdown.ts";
import { formatCount } from "../../text/format.ts";
import { color } from "../color.ts";
import { formatRate, formatScore } from "../figures.ts";
import { type Column, firstOf, limit, name, type Page, paragraphs, tableOf } from "../layout.ts";
import { oneLine } from "../text.ts";

export function categoryName(key: string | null, { full }: Page): string {
  return key === null ? "(none)" : oneLine(key, full ? 1000 : 44);
}

export function dimensionName(by: Dimension): string {
  return name(by.replace(/^(label|metadata):/, ""));
}

export function breakdownPage({ by, categories }: Breakdown, page: Page): string[] {
  const pooled = by.startsWith("label:");
  const columns: Column<Category>[] = [
    { title: dimensionName(by), cell: ({ key }) => categoryName(key, page) },
    { title: "evals", align: "r", cell: ({ evals }) => formatCount(evals) },
    { title: "pass rate (95%)", cell: ({ passRate }) => formatRate(passRate) },
    {
      title: "score",
      align: "r",
      cell: ({ meanScore }) => formatScore(meanScore),
      when: ({ meanScore }) => meanScore !== null,
    },
    {
      title: "experiments",
      cell: ({ experimentIds }) => oneLine(experimentIds.join(", "), page.full ? 1000 : 30),
      when: () => pooled,
    },
  ];
  const tables = Map.groupBy(categories, ({ experimentIds }) => (pooled ? "" : experimentIds.join()));
  if (tables.size === 0) return ["No attempt was graded, so there is nothing to break down."];
  return paragraphs(
    ...[...tables].map(([title, rows]) => [
      ...(title ? [color.bold(name(title))] : []),
      ...firstOf(rows, limit(page, Math.max(5, Math.floor(50 / tables.size))), (shown) =>
        tableOf(shown, columns, page.width),
      ),
    ]),
  );
}

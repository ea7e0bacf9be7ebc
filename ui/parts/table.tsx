// biome-ignore-all lint/a11y: a <table> cannot draw only the rows in view, so this is one by its roles
import Anser from "anser";
import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import { setParams, useParam } from "../shell/route.ts";
import { useColumnsInView } from "./columns-in-view.ts";
import { Virtual } from "./virtual.tsx";

export interface Column<Row> {
  label: string;
  /** The least width in pixels. */
  width: number;
  /** Its share of the width that is left over. */
  grow?: number;
  align?: "numeric" | "centred";
  cell: (row: Row) => ComponentChildren;
  /** Makes the column sortable. Unknown values go last in either direction. */
  sortBy?: (row: Row) => string | number | null | undefined;
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  /** A column that does not apply may be `false`. */
  columns: (Column<Row> | false)[];
  /** Shown in place of no rows. */
  empty?: ComponentChildren;
  selected?: (row: Row) => boolean;
  onEnd?: () => void;
  /** For rows of prose: on a phone, the cells go one below the other. */
  stacked?: boolean;
}

function sorted<Row>(rows: readonly Row[], by: Column<Row>["sortBy"], direction: number): readonly Row[] {
  if (!by) return rows;
  const keyed = rows.map((row) => ({ row, key: by(row) }));
  keyed.sort(({ key: a }, { key: b }) => {
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    return a === b ? 0 : a > b ? direction : -direction;
  });
  return keyed.map(({ row }) => row);
}

export function leastWidth<Row>(columns: (Column<Row> | false)[]): number {
  return columns.reduce((sum, column) => sum + (column ? column.width : 0), 12);
}

/** About how many pixels the longest of these texts takes, within limits. */
export function widthFor(texts: string[], least: number, most: number): number {
  return Math.min(
    most,
    texts.reduce((widest, text) => Math.max(widest, text.length * 7 + 18), least),
  );
}

export function Table<Row>({ label, rows, columns: given, empty, selected, onEnd, stacked }: Props<Row>): VNode {
  const columns = given.filter((column) => column !== false);
  const sort = useParam("sort");
  const directionOf = (column: Column<Row>): number =>
    column.sortBy ? Number(sort === column.label) - Number(sort === `-${column.label}`) : 0;
  const by = columns.find(directionOf);
  const items = useMemo(() => sorted(rows, by?.sortBy, by ? directionOf(by) : 0), [rows, sort]);
  const [drawn, onScroll] = useColumnsInView(columns);
  if (rows.length === 0) return <div class="empty">{empty ?? "Nothing matches."}</div>;

  const header = (
    <div class="row head" role="row">
      {columns.map((column, index) => {
        const direction = directionOf(column);
        const next = direction === 0 ? column.label : direction > 0 ? `-${column.label}` : undefined;
        return (
          <div
            key={index}
            role="columnheader"
            class={column.align}
            title={column.label}
            aria-sort={direction === 0 ? undefined : direction > 0 ? "ascending" : "descending"}
          >
            {column.sortBy ? (
              <button type="button" class="plain" onClick={() => setParams({ sort: next })}>
                {column.label}
              </button>
            ) : (
              column.label
            )}
          </div>
        );
      })}
    </div>
  );
  const layout = {
    "--tracks": columns.map(({ width, grow }) => (grow ? `minmax(${width}px, ${grow}fr)` : `${width}px`)).join(" "),
    "--least": `${leastWidth(columns)}px`,
  };
  return (
    <div class={stacked ? "table stacked" : "table"} style={layout} onScrollCapture={onScroll}>
      <Virtual
        items={items}
        label={label}
        role="table"
        height={33}
        header={header}
        onEnd={onEnd}
        reveal={selected && items.findIndex(selected)}
      >
        {(row) => (
          <div class={selected?.(row) ? "row selected" : "row"} role="row" data-row tabIndex={-1}>
            {drawn.map(([index, column]) => (
              <div
                key={index}
                role="cell"
                class={column.align}
                data-label={column.label}
                style={{ gridColumn: String(index + 1) }}
              >
                {column.cell(row)}
              </div>
            ))}
          </div>
        )}
      </Virtual>
    </div>
  );
}

/** A header and rows of text, as the terminal shows them too. All columns but the first are figures. */
export function TextTable({
  label,
  rows: [header = [], ...rows],
  empty,
}: {
  label: string;
  rows: string[][];
  empty?: string;
}): VNode {
  const columns = header.map(
    (title, index): Column<string[]> => ({
      label: title || "measure",
      width: widthFor([title, ...rows.map((cells) => cells[index] ?? "")], 48, 180),
      grow: 1,
      align: index === 0 ? undefined : "numeric",
      cell: (cells) => <span class={index === 0 ? "wrapped" : undefined}>{cells[index]}</span>,
    }),
  );
  return <Table {...{ label, rows, columns, empty }} />;
}

/** A cell's text, without a terminal's codes and cut to fit, with all of it in its tooltip. */
export function Clipped({ text, href, muted }: { text?: string | null; href?: string; muted?: boolean }): VNode {
  const Tag = href ? "a" : "span";
  const plain = text?.includes("\x1b[") ? Anser.ansiToText(text) : text;
  return (
    <Tag class={muted ? "clipped muted" : "clipped"} href={href} title={plain ?? undefined}>
      {plain}
    </Tag>
  );
}

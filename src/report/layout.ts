import { type Ended, type Outcome, outcomeOf } from "../analysis/outcome.ts";
import type { Verdict } from "../model/attempt.ts";
import { formatCount, plural } from "../text/format.ts";
import { color } from "./color.ts";
import { harmless, table } from "./text.ts";

/** Stands wherever a page leaves something out, so that the command can end by saying how to see it all. */
export const CUT = "[cut]";

const MARKS: Record<Verdict, string> = {
  passed: color.green("✓"),
  failed: color.red("✗"),
  errored: color.yellow("!"),
  skipped: color.dim("-"),
};

export function mark(verdict: Verdict): string {
  return MARKS[verdict];
}

/** Stands where a score was recorded and nothing was checked. */
export const UNRATED = color.dim("○");

/** An attempt's mark. Only a pass that could have missed gets a tick. */
export function attemptMark({ verdict, outcome }: { verdict: Verdict; outcome: Outcome }): string {
  if (outcome === "unrated") return UNRATED;
  return outcome === "unknown" && verdict === "skipped" ? color.yellow("?") : mark(verdict);
}

export function slotMark(result: Ended): string {
  return attemptMark({ verdict: result.verdict, outcome: outcomeOf(result) });
}

/** How a page is laid out. A `full` page cuts nothing. */
export interface Page {
  width: number;
  full: boolean;
}

/** How many of something a page shows. */
export function limit({ full }: Page, usual: number): number {
  return full ? Number.POSITIVE_INFINITY : usual;
}

/** An id or a path as it is, but for what could steer a terminal or break a line. */
export function name(text: string): string {
  return harmless(text).replace(/[\t\n]/g, " ");
}

/** The first `most` items, drawn, and then a count of the rest. In nested lists, `noun` says what is counted. */
export function firstOf<T>(items: readonly T[], most: number, draw: (shown: T[]) => string[], noun?: string): string[] {
  const left = items.length - most;
  const rest = (): string => (noun ? `… and ${plural(left, `more ${noun}`)}` : `  … and ${formatCount(left)} more`);
  return [...draw(items.slice(0, most)), ...(left > 0 ? [color.dim(`${rest()} ${CUT}`)] : [])];
}

/** Blocks of lines with an empty line between them. */
export function paragraphs(...blocks: string[][]): string[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, index) => (index > 0 ? ["", ...block] : block));
}

/** Harmless text wrapped to `width` columns. Past `most` lines it is cut, and says so. */
export function wrap(text: string, width: number, most = 20): string[] {
  const room = Math.max(width, 20);
  const head = text.slice(0, room * (most + 1) * 2);
  const lines = harmless(head.trimEnd())
    .replaceAll("\t", "  ")
    .split("\n")
    .flatMap((line) => {
      const indent = " ".repeat(Math.min(line.length - line.trimStart().length, Math.floor(room / 2)));
      const parts = Bun.wrapAnsi(line.trim(), room - indent.length, { hard: true }).split("\n");
      return parts.map((part) => (indent + part).trimEnd());
    });
  if (lines.length <= most && head.length === text.length) return lines;
  const note = `… ${plural(text.length, "character")} ${CUT}`;
  // A wide character on the edge is kept whole, which takes one column more.
  const last = Bun.sliceAnsi(lines.slice(0, most).at(-1) ?? "", 0, Math.max(0, room - note.length - 1));
  return [...lines.slice(0, most).slice(0, -1), last + color.dim(note)];
}

/** `text` wrapped beside `lead`, with its later lines indented to match. */
export function hanging(lead: string, text: string, width: number, most?: number): string[] {
  const indent = Bun.stringWidth(lead);
  return wrap(text, width - indent, most).map((line, index) => (index === 0 ? lead : " ".repeat(indent)) + line);
}

/** A table under a dimmed header. Where it is too wide, each row's first cell gets a line of its own. */
export function headedTable(header: string[], rows: string[][], align: string, width: number): string[] {
  let [head = "", ...body] = table([header, ...rows], align);
  if ([head, ...body].some((line) => Bun.stringWidth(line) > width)) {
    [head = "", ...body] = table(
      [header, ...rows].map((row) => ["", ...row.slice(1)]),
      align,
    );
    body = body.flatMap((line, index) => [rows[index]?.[0] ?? "", line]);
  }
  return [color.dim(head), ...body];
}

/** A column of a table. One with `when` is left out unless that holds for some row. */
export interface Column<Row> {
  title: string;
  cell(row: Row): string;
  align?: "r";
  when?(row: Row): unknown;
}

export function tableOf<Row>(rows: readonly Row[], columns: Column<Row>[], width: number): string[] {
  const shown = columns.filter(({ when }) => !when || rows.some(when));
  return headedTable(
    shown.map(({ title }) => title),
    rows.map((row) => shown.map(({ cell }) => cell(row))),
    shown.map(({ align }) => align ?? "l").join(""),
    width,
  );
}

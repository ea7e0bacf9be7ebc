import type { Verdict } from "../model/attempt.ts";
import { plural } from "../model/format.ts";
import { color } from "./color.ts";
import { harmless, table } from "./text.ts";

const MARKS: Record<Verdict, string> = {
  passed: color.green("✓"),
  failed: color.red("✗"),
  errored: color.yellow("!"),
  skipped: color.dim("-"),
};

export function mark(verdict: Verdict): string {
  return MARKS[verdict];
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
  const note = `… (cut, ${plural(text.length, "character")} in all)`;
  const last = Bun.sliceAnsi(lines.slice(0, most).at(-1) ?? "", 0, Math.max(0, room - note.length));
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

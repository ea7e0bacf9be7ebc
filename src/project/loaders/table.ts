// From a table's rows of cells, in a CSV file or a sheet, to one object a row.
import { clip } from "../../secrets/mask.ts";
import { type DataSource, faultAt, type Parsed, quoted } from "./data-file.ts";

export interface TableRow {
  cells: string[];
  /** Where it starts in its file. */
  offset: number;
}

export const MAX_TITLES = 3;
export const QUOTING =
  'Put double quotes around a cell that holds a delimiter, a quote or a line break, and write " in it as "".';
const NO_HEADER = 'If the file has no header, name its columns when you load it: { columns: ["question", "answer"] }';

export const isFilled = (cell: string): boolean => cell.trim() !== "";

/** How many rows of title lie above the first that has several cells. It is -1 where there is no such row. */
export function titlesIn(rows: readonly TableRow[]): number {
  const wide = rows.findIndex(({ cells }) => cells.filter(isFilled).length > 1);
  // A title does not start to the right of its table. A header does, above an unnamed column of row numbers.
  const start = (row: TableRow | undefined): number => row?.cells.findIndex(isFilled) ?? 0;
  return wide > 0 && start(rows[wide - 1]) > start(rows[wide]) ? wide - 1 : wide;
}

/** The first of `all` is the header, unless `columns` stands in for one. */
export function readTable(
  file: DataSource,
  all: TableRow[],
  columns: readonly string[] | undefined,
): Parsed<Record<string, string>[]> {
  const header = columns ? { cells: [...columns], offset: 0 } : all[0];
  if (!header) throw faultAt(file, 0, "there is no header row.");
  const rows = columns ? all : all.slice(1);
  const names = namesOf(file, header);
  const padded =
    file.text !== undefined && names.length > 1 && header.cells.slice(1).every((cell) => cell.startsWith(" "));

  // Blank cells past the header are harmless when every row has them. In one row alone, they may be its cells shifted.
  const even = rows.every(({ cells }) => cells.length === rows[0]?.cells.length);
  const least = names.findLastIndex(isFilled) + 1;

  const value = rows.map(({ cells, offset }) => {
    if (cells.length < least || (cells.length > names.length && (!even || cells.slice(names.length).some(isFilled)))) {
      const cause = `this row has ${cells.length} ${cells.length === 1 ? "cell" : "cells"}, and ${columns ? "`columns`" : "the header"} has ${names.length}.`;
      throw faultAt(file, offset, cause, cells.length < least ? `Give every row all its cells. ${QUOTING}` : QUOTING);
    }
    if (names.length > 1 && names.every((name, column) => name === cells[column]?.trim())) {
      throw columns
        ? faultAt(file, offset, "this row is a header, and `columns` is for a file with none.", "Leave `columns` out.")
        : faultAt(file, offset, "the header is repeated here.", "Remove this row.");
    }
    const row: Record<string, string> = {};
    for (let column = 0; column < names.length; column++) {
      const name = names[column] ?? "";
      const cell = cells[column] ?? "";
      if (padded && /^ +"/.test(cell)) {
        throw faultAt(file, offset, "there is a space before an opening quote.", "Remove the space.");
      }
      // Data frames are saved with their row numbers in an unnamed first column.
      if (name || (column === 0 && isFilled(cell))) row[name] = padded ? cell.trim() : cell;
      else if (isFilled(cell)) {
        throw faultAt(
          file,
          offset,
          `column ${column + 1} holds ${quoted(cell)} but has no header.`,
          "Name that column.",
        );
      }
    }
    return row;
  });
  return {
    value,
    offsetOf: ([row]) => rows[row as number]?.offset ?? 0,
    adviceOn: (field) => (typeof field === "string" ? missingColumn(field, names, rows) : undefined),
  };
}

/** Nothing in a file of one column tells a title from the header. Only the schema does, by asking for a later row. */
function missingColumn(field: string, names: string[], rows: TableRow[]): string | undefined {
  if (names.includes(field)) return undefined;
  const below = rows.slice(0, MAX_TITLES).some(({ cells }) => cells[0]?.trim() === field);
  if (names.length === 1 && below)
    return `${quoted(names[0] ?? "")} was read as the header. If it is a title, remove it.`;
  return `There is no such column. The header has: ${clip(names.map(quoted).join(", "), 400)}\n${NO_HEADER}`;
}

function namesOf(file: DataSource, { cells, offset }: TableRow): string[] {
  const names = cells.map((cell) => cell.trim());
  // On a plain object this key sets the prototype, so its column would vanish.
  if (names.includes("__proto__")) throw faultAt(file, offset, "a column cannot be named __proto__.", "Rename it.");
  const seen = new Set<string>();
  for (const name of names.filter(isFilled)) {
    if (seen.has(name))
      throw faultAt(file, offset, `two columns are named ${quoted(name)}.`, `Rename one of them. ${NO_HEADER}`);
    seen.add(name);
  }
  return names;
}

import { clip } from "../../secrets/mask.ts";
import { layoutOf, MAX_TITLES } from "./csv-layout.ts";
import { type CsvRow, isFilled, rowsOf } from "./csv-rows.ts";
import { type DataFile, faultAt, type Parsed, quoted } from "./data-file.ts";

const QUOTING =
  'Put double quotes around a cell that holds a delimiter, a quote or a line break, and write " in it as "".';

export function readCsv(file: DataFile): Parsed<Record<string, string>[]> {
  const { delimiter, titles } = layoutOf(file);
  const all = rowsOf(file.text, delimiter);
  const badQuote = all.at(-1)?.badQuote;
  if (badQuote !== undefined) {
    throw faultAt(file, badQuote, "a quoted cell starts here, and does not end with its closing quote.", QUOTING);
  }
  const header = all[titles];
  if (!header) throw faultAt(file, 0, "there is no header row.");
  const rows = all.slice(titles + 1);
  const names = namesOf(file, header);
  const padded = names.length > 1 && header.cells.slice(1).every((cell) => cell.startsWith(" "));

  // Blank cells past the header are harmless when every row has them. In one row alone, they may be its cells shifted.
  const even = rows.every(({ cells }) => cells.length === rows[0]?.cells.length);
  const least = names.findLastIndex(isFilled) + 1;

  const value = rows.map(({ cells, offset }) => {
    if (cells.length < least || (cells.length > names.length && (!even || cells.slice(names.length).some(isFilled)))) {
      const cause = `this row has ${cells.length} ${cells.length === 1 ? "cell" : "cells"}, and the header has ${names.length}.`;
      throw faultAt(file, offset, cause, cells.length < least ? `Give every row all its cells. ${QUOTING}` : QUOTING);
    }
    if (names.length > 1 && names.every((name, column) => name === cells[column]?.trim())) {
      throw faultAt(file, offset, "the header is repeated here.", "Remove this row.");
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
function missingColumn(field: string, names: string[], rows: CsvRow[]): string | undefined {
  if (names.includes(field)) return undefined;
  const below = rows.slice(0, MAX_TITLES).some(({ cells }) => cells[0]?.trim() === field);
  if (names.length === 1 && below)
    return `${quoted(names[0] ?? "")} was read as the header. If it is a title, remove it.`;
  return `There is no such column. The header has: ${clip(names.map(quoted).join(", "), 400)}`;
}

function namesOf(file: DataFile, { cells, offset }: CsvRow): string[] {
  const names = cells.map((cell) => cell.trim());
  // On a plain object this key sets the prototype, so its column would vanish.
  if (names.includes("__proto__")) throw faultAt(file, offset, "a column cannot be named __proto__.", "Rename it.");
  const seen = new Set<string>();
  for (const name of names.filter(isFilled)) {
    if (seen.has(name)) throw faultAt(file, offset, `two columns are named ${quoted(name)}.`, "Rename one of them.");
    seen.add(name);
  }
  return names;
}

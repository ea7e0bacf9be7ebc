import { type CsvOptions, layoutOf } from "./csv-layout.ts";
import { type CsvRow, rowsOf } from "./csv-rows.ts";
import { type DataFile, faultAt, type Parsed } from "./data-file.ts";
import { QUOTING, readTable } from "./table.ts";

export function readCsv(file: DataFile, options: CsvOptions): Parsed<Record<string, string>[]> {
  const { delimiter, titles } = layoutOf(file, options);
  const rows =
    delimiter === "\t" && options.quotes === undefined
      ? tabbedRows(file, titles)
      : rowsOf(file.text, delimiter, options.quotes);
  const badQuote = rows.at(-1)?.badQuote;
  if (badQuote !== undefined) {
    const fix = `${QUOTING}\nIf quotes in this file are only text, load it with: { quotes: false }`;
    throw faultAt(file, badQuote, "a quoted cell starts here, and does not end with its closing quote.", fix);
  }
  return readTable(file, rows.slice(titles), options.columns);
}

/** Spreadsheets put quotes around awkward cells of a tab-separated file. Most other programs write each cell as it is. */
function tabbedRows(file: DataFile, titles: number): CsvRow[] {
  const unquoted = rowsOf(file.text, "\t");
  if (!file.text.includes('"')) return unquoted;
  const literal = rowsOf(file.text, "\t", false);
  const width = literal[titles]?.cells.length ?? 0;
  if (width < 2 || literal.slice(titles).some(({ cells }) => cells.length !== width)) return unquoted;

  if (unquoted.at(-1)?.badQuote !== undefined) {
    // A doubled quote inside a quoted cell shows that the file is quoted after all, and broken.
    return literal.some(({ cells }) => cells.some((cell) => /^".*"".*"$/.test(cell))) ? unquoted : literal;
  }
  const swallowed = literal.findIndex(({ offset }, index) => offset !== unquoted[index]?.offset);
  if (swallowed < 0) return unquoted;
  throw faultAt(
    file,
    literal[swallowed - 1]?.offset ?? 0,
    "a quote opens here and closes on a later line, yet each of those lines is a whole row.",
    "If the quotes are only text, load it with { quotes: false }. If this is one cell of several lines, with { quotes: true }.",
  );
}

import Papa from "papaparse";
import { isFilled, type TableRow } from "./table.ts";

export interface CsvRow extends TableRow {
  /** Where a quoted cell starts that is not properly closed. Nothing after it can be trusted, so this row is the last. */
  badQuote?: number;
}

/** The rows that are not blank. Without `quotes`, a quote is a character like any other. */
export function rowsOf(text: string, delimiter: string, quotes = true): CsvRow[] {
  const rows: CsvRow[] = [];
  let offset = 0;
  // The parser allows spaces after a closing quote only before a delimiter or a line's end.
  Papa.parse<string[]>(text.endsWith("\n") ? text : `${text}\n`, {
    delimiter,
    newline: "\n",
    fastMode: quotes ? undefined : true,
    step({ data: cells, errors: [error], meta }, parser) {
      if (error || cells.some(isFilled)) rows.push({ cells, offset, badQuote: error && (error.index ?? offset) });
      if (error) parser.abort();
      offset = meta.cursor;
    },
  });
  return rows;
}

import Papa from "papaparse";

export interface CsvRow {
  cells: string[];
  /** Where it starts in the text. */
  offset: number;
  /** Where a quoted cell starts that is not properly closed. Nothing after it can be trusted, so this row is the last. */
  badQuote?: number;
}

export const isFilled = (cell: string): boolean => cell.trim() !== "";

/** The rows that are not blank. */
export function rowsOf(text: string, delimiter: string): CsvRow[] {
  const rows: CsvRow[] = [];
  let offset = 0;
  Papa.parse<string[]>(text, {
    delimiter,
    newline: "\n",
    step({ data: cells, errors: [error], meta }, parser) {
      if (error || cells.some(isFilled)) rows.push({ cells, offset, badQuote: error && (error.index ?? offset) });
      if (error) parser.abort();
      offset = meta.cursor;
    },
  });
  return rows;
}

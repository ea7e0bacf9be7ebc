import { type CsvRow, rowsOf } from "./csv-rows.ts";
import { type DataFile, faultAt, quoted } from "./data-file.ts";
import { isFilled, MAX_TITLES, titlesIn } from "./table.ts";

export interface CsvOptions {
  /** The names of the columns, for a file that has no header. */
  columns?: readonly string[];
  /** Whether quotes enclose cells. With `false` they are text like any other. */
  quotes?: boolean;
}

export interface CsvLayout {
  delimiter: string;
  /** How many rows of title lie above the header. */
  titles: number;
}

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_LENGTH = 256 * 1024;

/** Finds the delimiter and the header from the start of the file, and throws where two readings are equally good. */
export function layoutOf(file: DataFile, { columns, quotes }: CsvOptions): CsvLayout {
  const sample = file.text.slice(0, SAMPLE_LENGTH);
  // Excel's own way to name the delimiter.
  const declared = /^"?sep=([,;\t|])"?$/m.exec(sample.slice(0, 8))?.[1];
  if (declared && columns) return { delimiter: declared, titles: 1 };
  const named = /\.tsv(\.gz)?$/i.test(file.name) && sample.includes("\t") ? "\t" : undefined;
  const settled = declared ?? named;
  const [best, second] = (settled ? [settled] : DELIMITERS)
    .flatMap((delimiter) => {
      const rows = rowsOf(sample, delimiter, quotes);
      const bareQuotes = delimiter === "\t" && quotes === undefined && rows.at(-1)?.badQuote !== undefined;
      const literal = bareQuotes ? reading(rowsOf(sample, delimiter, false), delimiter, columns) : undefined;
      return (literal?.fit === 1 ? literal : reading(rows, delimiter, columns)) ?? [];
    })
    .sort(bestFirst);
  if (!best) {
    if (!columns && /^\n*(# |```|\S+ .+\n\n.+\n.)/.test(sample)) {
      const cause = "this could be a title or the header, since the table has only one column.";
      throw faultAt(file, sample.search(/./), cause, "Start the file with the header, and the rows straight below it.");
    }
    return { delimiter: settled ?? ",", titles: declared ? 1 : 0 };
  }

  const { header } = best;
  if (second && bestFirst(best, second) === 0) {
    const cause = `the columns could be separated by ${quoted(best.delimiter)} or by ${quoted(second.delimiter)}.`;
    throw faultAt(file, header.offset, cause, `Say which in a first line, such as: sep=${best.delimiter}`);
  }
  // A space after each delimiter is how sentences are written, and also how some people write a table.
  const spaced = header.cells.slice(1).every((cell) => cell.startsWith(" "));
  if (spaced && best.titles > 0 && !declared) {
    const cause = `this could be a header below a title, or text with ${quoted(best.delimiter)} in a single column.`;
    throw faultAt(file, header.offset, cause, "Remove the title, or put double quotes around each such text.");
  }
  return best;
}

interface Reading extends CsvLayout {
  header: CsvRow;
  width: number;
  /** The share of the rows that are as wide as the header. */
  fit: number;
}

/** A row that one delimiter makes the header of most rows is no title for another: think of `a;b` above `1,5;2`. */
function bestFirst(a: Reading, b: Reading): number {
  return Number(b.fit > 0.5) - Number(a.fit > 0.5) || a.titles - b.titles || b.fit - a.fit || b.width - a.width;
}

/** How the rows read as a table of several columns, if they do. */
function reading(rows: CsvRow[], delimiter: string, columns: CsvOptions["columns"]): Reading | undefined {
  const titles = columns ? 0 : titlesIn(rows);
  const header = rows[titles];
  if (!header || titles > MAX_TITLES || (columns && Math.min(columns.length, header.cells.length) < 2))
    return undefined;

  const width = (columns ?? header.cells).length;
  const table = rows.slice(titles);
  const fit = table.filter(({ cells }) => cells.length >= width && !cells.slice(width).some(isFilled)).length;
  if (titles > 0 && (fit < 2 || fit * 2 <= table.length)) return undefined;
  return { delimiter, titles, header, width, fit: fit / table.length };
}

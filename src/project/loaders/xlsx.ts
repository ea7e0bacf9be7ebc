import { strFromU8, unzipSync } from "fflate";
import readWorkbook, { type Sheet } from "read-excel-file/universal";
import { messageOf, UserError } from "../../model/errors.ts";
import { badData, faultAt, isFormat, MAX_BYTES, type Parsed, quoted, tooLarge } from "./data-file.ts";
import { isFilled, MAX_TITLES, readTable, type TableRow, titlesIn } from "./table.ts";

export interface SheetOptions {
  /** The sheet's name, or its number from 1. It is needed when several sheets hold data. */
  sheet?: string | number;
  /** The names of the columns, for a sheet that has no header. */
  columns?: readonly string[];
}

/** A cell whose formula gave an error such as #N/A, or was never worked out. The reader gives both as empty. */
const FAILED_FORMULA =
  /<c r="([A-Z]+)(\d+)"(?:[^>]* t="e"|(?![^>]* t="str")[^>]*><f[^>]*>[^<]*<\/f>(?:<v ?\/>|<v><\/v>)?<\/c>)/g;

export async function readXlsx(
  name: string,
  bytes: Uint8Array,
  { sheet, columns }: SheetOptions,
): Promise<Parsed<Record<string, string>[]>> {
  const { sheets, markup } = await open(name, bytes);
  const { data } = chosen(name, sheets, sheet);
  for (const [, letters = "", number] of markup.flatMap((text) => [...text.matchAll(FAILED_FORMULA)])) {
    const column = [...letters].reduce((total, letter) => total * 26 + letter.charCodeAt(0) - 64, 0);
    if (data[Number(number) - 1]?.[column - 1] !== null) continue;
    const fix = "Open the workbook in a spreadsheet, mend any error such as #N/A, and save it.";
    throw faultAt({ name }, Number(number) - 1, `the formula in ${letters}${number} has no value.`, fix);
  }
  const rows: TableRow[] = data
    .map((cells, offset) => ({ cells: cells.map(textOf), offset }))
    .filter(({ cells }) => cells.some(isFilled));
  const titles = columns ? 0 : titlesIn(rows);
  const table = rows.slice(titles > 0 && titles <= MAX_TITLES ? titles : 0);
  // A table may start to the right of column A.
  const margin = table.reduce(
    (least, { cells }) => Math.min(least, cells.findIndex(isFilled)),
    Number.POSITIVE_INFINITY,
  );
  return readTable(
    { name },
    table.map(({ cells, offset }) => ({ cells: cells.slice(margin), offset })),
    columns,
  );
}

async function open(name: string, bytes: Uint8Array): Promise<{ sheets: Sheet[]; markup: string[] }> {
  if (isFormat(bytes, "oldWorkbook"))
    throw badData(`${name} has a password, or is in the old .xls format.`, "Save it as .xlsx, with no password.");
  if (!isFormat(bytes, "workbook"))
    throw badData(`${name} is not an Excel workbook.`, "If it is a table in text, read it with loadCsv.");
  try {
    let size = 0;
    const parts = unzipSync(bytes, {
      filter(part) {
        size += part.originalSize;
        if (size > MAX_BYTES) throw tooLarge(name);
        return /worksheets\/[^/]+\.xml$/.test(part.name);
      },
    });
    return {
      sheets: await readWorkbook(bytes, { trim: false }),
      markup: Object.values(parts).map((part) => strFromU8(part)),
    };
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw badData(`${name} cannot be read as a workbook: ${messageOf(error)}`, "Open it, and save it again as .xlsx.");
  }
}

function chosen(name: string, sheets: Sheet[], wanted: SheetOptions["sheet"]): Sheet {
  const filled = sheets.filter(({ data }) => data.length > 0);
  const [found, another] =
    wanted === undefined ? filled : sheets.filter(({ sheet }, index) => sheet === wanted || index + 1 === wanted);
  if (found && !another) return found;
  if (filled.length === 0) throw badData(`${name} is empty.`);
  const problem = another ? "has several sheets" : `has no sheet ${JSON.stringify(wanted)}`;
  const names = filled.map(({ sheet }) => quoted(sheet));
  throw badData(`${name} ${problem}. These hold data: ${names.join(", ")}.`, `Name one: { sheet: ${names[0]} }`);
}

function textOf(cell: Sheet["data"][number][number]): string {
  if (cell instanceof Date) return cell.toISOString().replace(/(T00:00:00)?\.000Z$|Z$/, "");
  if (typeof cell === "boolean") return cell ? "TRUE" : "FALSE";
  // A spreadsheet shows 15 digits, so that 0.1 + 0.2 is 0.3.
  if (typeof cell === "number") return String(Number.isInteger(cell) ? cell : Number(cell.toPrecision(15)));
  return cell?.replace(/\r\n?/g, "\n") ?? "";
}

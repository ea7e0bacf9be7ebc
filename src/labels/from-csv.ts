import { resolve } from "node:path";
import * as z from "zod";
import { UserError } from "../model/errors.ts";
import { FORMATS } from "../project/loaders/formats.ts";
import { readFile } from "../project/loaders/read-file.ts";
import { clip } from "../secrets/mask.ts";

const PASS = /^(pass(ed)?|yes|true|1)$/i;
const FAIL = /^(fail(ed)?|no|false|0)$/i;

const optional = z
  .string()
  .trim()
  .optional()
  .transform((text) => text || undefined);

const Row = z.preprocess(
  (row) => Object.fromEntries(Object.entries(row as object).map(([name, cell]) => [name.toLowerCase(), cell])),
  z.object({
    // A CSV puts an apostrophe before the @, or a spreadsheet would take it for a formula.
    locator: z.string().transform((text) => text.trim().replace(/^'/, "")),
    label: z
      .string()
      .trim()
      .refine((text) => text === "" || PASS.test(text) || FAIL.test(text), "expected pass or fail")
      .transform((text) => (text === "" ? undefined : PASS.test(text) ? ("pass" as const) : ("fail" as const))),
    assertion: optional,
    note: optional,
    by: optional,
  }),
);

const HEADER_FIX =
  "Make its first line a header that names the columns: locator,label\nIt may also have assertion, note and by.";

/** The rows of a table of labels. A row whose `label` is empty has not been looked at yet. */
export async function readLabelTable(path: string): Promise<z.output<typeof Row>[]> {
  const format = /\.xlsx$/i.test(path) ? FORMATS.xlsx : FORMATS.csv;
  const read = async (schema?: typeof Row): Promise<unknown> =>
    (await readFile(format, resolve(path), { schema })).value;
  // The loader's own advice for a missing column is about its `columns` option, which this command does not have.
  const [first] = (await read()) as object[];
  if (!first) throw new UserError(`${path} has no row of labels below a header.`, { fix: HEADER_FIX });
  const columns = Object.keys(first);
  const missing = ["locator", "label"].find((name) => !columns.some((column) => column.toLowerCase() === name));
  if (missing) {
    const message = `${path} has no column named ${missing}. Its first line is: ${clip(columns.join(","), 200)}`;
    throw new UserError(message, { fix: HEADER_FIX });
  }
  const rows = (await read(Row)) as z.output<typeof Row>[];
  refuseContradictions(path, rows);
  return rows;
}

function refuseContradictions(path: string, rows: z.output<typeof Row>[]): void {
  const labelled = rows.filter(({ label }) => label);
  const byTarget = Map.groupBy(labelled, ({ locator, assertion, by }) =>
    JSON.stringify([locator, assertion, by?.toLowerCase()]),
  );
  const both = byTarget.values().find((same) => same.some(({ label }) => label !== same[0]?.label));
  if (!both) return;
  throw new UserError(`${path} labels ${both[0]?.locator} as both pass and fail.`, {
    fix: "Remove one of the rows. If they are two people's, name each in a column `by`.",
  });
}

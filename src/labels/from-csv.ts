import { resolve } from "node:path";
import * as z from "zod";
import { FORMATS } from "../project/loaders/formats.ts";
import { readFile } from "../project/loaders/read-file.ts";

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

/** The rows of a table of labels. A row whose `label` is empty has not been looked at yet. */
export async function readLabelTable(path: string): Promise<z.output<typeof Row>[]> {
  const format = /\.xlsx$/i.test(path) ? FORMATS.xlsx : FORMATS.csv;
  return (await readFile(format, resolve(path), { schema: Row })).value as z.output<typeof Row>[];
}

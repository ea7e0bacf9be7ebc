// From a path to checked data, for every loader.
import type { StandardSchemaV1 } from "@standard-schema/spec";
import * as z from "zod";
import { contentHash } from "../../model/hash.ts";
import { parse, strict } from "../../model/parse.ts";
import { projectPath } from "../call-site.ts";
import type { CsvOptions } from "./csv-layout.ts";
import { badData, type Parsed, requireFile, unpacked } from "./data-file.ts";
import { FORMATS, type Format } from "./formats.ts";
import { type Loaded, sharedLoad } from "./shared-loads.ts";
import { validate, validateRows } from "./validate.ts";
import type { SheetOptions } from "./xlsx.ts";

/** What a dataset's reader can be told. Each format takes only the options that apply to it. */
export type TableOptions = CsvOptions & SheetOptions;
type ReadOptions = TableOptions & { schema?: StandardSchemaV1 };

const isSchema = (value: unknown): value is StandardSchemaV1 => Boolean((value as StandardSchemaV1)?.["~standard"]);

/** `settings` is a schema, options or nothing. `what` opens the message if it is none of those. */
export function optionsOf({ options = [] }: Format, settings: unknown, what: string): ReadOptions {
  if (settings === undefined || isSchema(settings)) return { schema: settings };
  const fields = {
    columns: z.array(z.string()).min(1).optional(),
    quotes: z.boolean().optional(),
    sheet: z.union([z.string(), z.int().positive()]).optional(),
  };
  const schema = z.custom<StandardSchemaV1>(isSchema, "this is not a schema").optional();
  const Options = strict({ schema, ...Object.fromEntries(options.map((name) => [name, fields[name]])) });
  return parse(Options, settings, what, {
    fix: `Pass a Standard Schema, such as one made with zod, or { ${["schema", ...options].join(", ")} }.`,
  });
}

/** `path` is absolute. */
export function readFile(format: Format, path: string, { schema, ...options }: ReadOptions): Promise<Loaded> {
  const name = projectPath(path);
  const { size, ctimeMs, ino } = requireFile(path);
  const key = JSON.stringify([path, size, ctimeMs, ino, format.loader, format.rows, options]);
  return sharedLoad(key, size, schema, async () => {
    const bytes = await Bun.file(path).bytes();
    const [file, parsed] = await format.read(name, await unpacked(name, bytes), options);
    const hash = contentHash(bytes);
    if (!format.rows) return { hash, value: schema ? await validate(file, parsed, schema) : parsed.value };
    if (!Array.isArray(parsed.value)) {
      const fix = `Load it with ${format.loader}, and pass the list that it holds.`;
      throw badData(`${name} must hold a list of rows.`, fix);
    }
    return { hash, value: schema ? await validateRows(file, parsed as Parsed<unknown[]>, schema) : parsed.value };
  });
}

const BY_EXTENSION = new Map<string, Format>(
  Object.entries({ ...FORMATS, tsv: FORMATS.csv, ndjson: FORMATS.jsonl, yml: FORMATS.yaml }).filter(
    ([extension]) => extension !== "text",
  ),
);

/** The rows of a dataset, whose format its name gives. `path` is absolute, and `schema` describes one row. */
export async function readRows(path: string, options: ReadOptions, caller: string): Promise<unknown[]> {
  const format = BY_EXTENSION.get(/\.(\w+)$/.exec(path.toLowerCase().replace(/\.gz$/, ""))?.[1] ?? "");
  if (!format) {
    const endings = [...BY_EXTENSION.keys()].map((extension) => `.${extension}`).join(", ");
    throw badData(`${caller} cannot tell the format of ${projectPath(path)}.`, `End its name with one of: ${endings}`);
  }
  const { value } = await readFile({ ...format, rows: true }, path, optionsOf(format, options, caller));
  return value as unknown[];
}

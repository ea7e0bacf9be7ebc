import type { StandardSchemaV1 } from "@standard-schema/spec";
import { UserError } from "../../model/errors.ts";
import { projectFile } from "../files.ts";
import type { CsvOptions } from "./csv-layout.ts";
import { FORMATS, type Format } from "./formats.ts";
import { optionsOf, readFile } from "./read-file.ts";
import type { SheetOptions } from "./xlsx.ts";

type Schema<Output> = StandardSchemaV1<unknown, Output>;

/** A loader's second argument: a schema, or options of which a schema is one. */
type Settings<Output, Options = unknown> = Schema<Output> | ({ schema?: Schema<Output> } & Options);

/**
 * Reads a JSON file. A path that starts with `./` or `../` is relative to the eval file, and any other to the project
 * root. `schema` is any Standard Schema, and describes the whole file.
 *
 * @example
 * const cases = await loadJson("./cases.json", z.array(z.object({ id: z.string(), question: z.string() })));
 */
export function loadJson<Value = unknown>(path: string | URL, settings?: Settings<Value>): Promise<Value> {
  return load(FORMATS.json, path, settings);
}

/**
 * Reads a file with one JSON value a line. `schema` describes one row.
 *
 * @example
 * const cases = await loadJsonl("data/cases.jsonl", z.object({ id: z.string(), question: z.string() }));
 */
export function loadJsonl<Row = unknown>(path: string | URL, settings?: Settings<Row>): Promise<Row[]> {
  return load(FORMATS.jsonl, path, settings);
}

/**
 * Reads a YAML 1.2 file. `schema` describes the whole file.
 *
 * @example
 * const { cases } = await loadYaml("./cases.yaml", z.object({ cases: z.array(z.string()) }));
 */
export function loadYaml<Value = unknown>(path: string | URL, settings?: Settings<Value>): Promise<Value> {
  return load(FORMATS.yaml, path, settings);
}

/**
 * Reads a table that is separated by commas, semicolons, tabs or bars, as one object of strings a row, keyed by header.
 * `schema` describes one row.
 *
 * @example
 * const cases = await loadCsv("./cases.csv", z.object({ question: z.string(), total: z.coerce.number() }));
 * const headerless = await loadCsv("./mgsm.tsv", { columns: ["question", "answer"] });
 */
export function loadCsv<Row = Record<string, string>>(
  path: string | URL,
  settings?: Settings<Row, CsvOptions>,
): Promise<Row[]> {
  return load(FORMATS.csv, path, settings);
}

/**
 * Reads a sheet of an Excel workbook as `loadCsv` would read it saved as CSV. `schema` describes one row.
 *
 * @example
 * const cases = await loadXlsx("./cases.xlsx", { sheet: "Refunds" });
 */
export function loadXlsx<Row = Record<string, string>>(
  path: string | URL,
  settings?: Settings<Row, SheetOptions>,
): Promise<Row[]> {
  return load(FORMATS.xlsx, path, settings);
}

/**
 * Reads a Parquet file as one object a row. `schema` describes one row.
 *
 * @example
 * const cases = await loadParquet("data/test.parquet", z.object({ question: z.string(), answer: z.number() }));
 */
export function loadParquet<Row = Record<string, unknown>>(
  path: string | URL,
  settings?: Settings<Row>,
): Promise<Row[]> {
  return load(FORMATS.parquet, path, settings);
}

/**
 * Reads a UTF-8 file as text, with every line ending as `\n`.
 *
 * @example
 * const policy = await loadText("./policy.md");
 */
export function loadText<Value = string>(path: string | URL, settings?: Settings<Value>): Promise<Value> {
  return load(FORMATS.text, path, settings);
}

async function load<Result>(format: Format, path: string | URL, settings: unknown): Promise<Result> {
  if (!(typeof path === "string" || (path instanceof URL && path.protocol === "file:"))) {
    throw new UserError(`${format.loader} takes a path or a file URL.`);
  }
  const options = optionsOf(
    format,
    settings,
    `The second argument of ${format.loader} is not a schema, nor its options`,
  );
  const source = projectFile(path);
  const { hash, value } = await readFile(format, source.path, options);
  source.used(hash, value);
  return value as Result;
}

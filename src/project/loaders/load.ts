import type { StandardSchemaV1 } from "@standard-schema/spec";
import { UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import { projectFile } from "../files.ts";
import { type DataFile, decode, faultAt, type Parsed, readBytes } from "./data-file.ts";
import { readJson, readJsonl } from "./json.ts";
import { validate, validateRows } from "./validate.ts";

type Schema<Output> = StandardSchemaV1<unknown, Output>;

/**
 * Reads a JSON file. A path that starts with `./` or `../` is relative to the eval file, and any other to the project
 * root. `schema` is any Standard Schema, and describes the whole file.
 *
 * @example
 * const cases = await loadJson("./cases.json", z.array(z.object({ id: z.string(), question: z.string() })));
 */
export function loadJson<Value = unknown>(path: string | URL, schema?: Schema<Value>): Promise<Value> {
  return load("loadJson", path, schema, (file) => readJson(filled(file)), validate);
}

/**
 * Reads a file with one JSON value a line. `schema` describes one row.
 *
 * @example
 * const cases = await loadJsonl("data/cases.jsonl", z.object({ id: z.string(), question: z.string() }));
 */
export function loadJsonl<Row = unknown>(path: string | URL, schema?: Schema<Row>): Promise<Row[]> {
  return load("loadJsonl", path, schema, (file) => readJsonl(filled(file)), validateRows);
}

/**
 * Reads a YAML 1.2 file. `schema` describes the whole file.
 *
 * @example
 * const { cases } = await loadYaml("./cases.yaml", z.object({ cases: z.array(z.string()) }));
 */
export function loadYaml<Value = unknown>(path: string | URL, schema?: Schema<Value>): Promise<Value> {
  return load("loadYaml", path, schema, async (file) => (await import("./yaml.ts")).readYaml(filled(file)), validate);
}

/**
 * Reads a table that is separated by commas, semicolons, tabs or bars, as one object of strings a row, keyed by header.
 * `schema` describes one row.
 *
 * @example
 * const cases = await loadCsv("./cases.csv", z.object({ question: z.string(), total: z.coerce.number() }));
 */
export function loadCsv<Row = Record<string, string>>(path: string | URL, schema?: Schema<Row>): Promise<Row[]> {
  return load("loadCsv", path, schema, async (file) => (await import("./csv.ts")).readCsv(filled(file)), validateRows);
}

/**
 * Reads a UTF-8 file as text, with every line ending as `\n`.
 *
 * @example
 * const policy = await loadText("./policy.md");
 */
export function loadText<Value = string>(path: string | URL, schema?: Schema<Value>): Promise<Value> {
  return load("loadText", path, schema, async ({ text }) => ({ value: text, offsetOf: () => 0 }), validate);
}

async function load<Raw, Result>(
  loader: string,
  path: string | URL,
  schema: StandardSchemaV1 | undefined,
  read: (file: DataFile) => Promise<Parsed<Raw>>,
  check: (file: DataFile, parsed: Parsed<Raw>, schema: StandardSchemaV1) => Promise<unknown>,
): Promise<Result> {
  if (!(typeof path === "string" || (path instanceof URL && path.protocol === "file:"))) {
    throw new UserError(`${loader} takes a path or a file URL.`);
  }
  if (schema !== undefined && !schema?.["~standard"]) {
    throw new UserError(`The second argument of ${loader} is not a schema.`, {
      fix: "Pass a Standard Schema, such as one made with zod, or leave it out.",
    });
  }
  const source = projectFile(path);
  const bytes = await readBytes(source.path);
  const file = decode(source.path, bytes);
  const parsed = await read(file);
  const value = schema ? await check(file, parsed, schema) : parsed.value;
  source.used(contentHash(bytes), value);
  return value as Result;
}

function filled(file: DataFile): DataFile {
  if (!/\S/.test(file.text)) throw faultAt(file, 0, "the file is empty.");
  return file;
}

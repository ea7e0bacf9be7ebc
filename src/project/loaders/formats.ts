// The formats that loaders read. Each library is loaded when its format is first met.
import type { CsvOptions } from "./csv-layout.ts";
import { type DataFile, type DataSource, decode, faultAt, type Parsed } from "./data-file.ts";
import { readJson, readJsonl } from "./json.ts";
import type { SheetOptions } from "./xlsx.ts";

export interface Format {
  loader: string;
  /** The options that it takes beside `schema`. */
  options?: (keyof (CsvOptions & SheetOptions))[];
  /** Its schema describes one row, and not the whole value. */
  rows?: true;
  read(name: string, bytes: Uint8Array, options: CsvOptions & SheetOptions): Promise<[DataSource, Parsed]>;
}

/** Reads a format that is text, and cannot be empty. */
function asText(read: (file: DataFile, options: CsvOptions) => Promise<Parsed>): Format["read"] {
  return async (name, bytes, options) => {
    const file = decode(name, bytes);
    if (!/\S/.test(file.text)) throw faultAt(file, 0, "the file is empty.");
    return [file, await read(file, options)];
  };
}

export const FORMATS = {
  json: { loader: "loadJson", read: asText(readJson) },
  jsonl: { loader: "loadJsonl", rows: true, read: asText(readJsonl) },
  yaml: { loader: "loadYaml", read: asText(async (file) => (await import("./yaml.ts")).readYaml(file)) },
  csv: {
    loader: "loadCsv",
    options: ["columns", "quotes"],
    rows: true,
    read: asText(async (file, options) => (await import("./csv.ts")).readCsv(file, options)),
  },
  xlsx: {
    loader: "loadXlsx",
    options: ["sheet", "columns"],
    rows: true,
    read: async (name, bytes, options) => [{ name }, await (await import("./xlsx.ts")).readXlsx(name, bytes, options)],
  },
  parquet: {
    loader: "loadParquet",
    rows: true,
    read: async (name, bytes) => [{ name }, await (await import("./parquet.ts")).readParquet(name, bytes)],
  },
  text: {
    loader: "loadText",
    async read(name, bytes) {
      const file = decode(name, bytes);
      return [file, { value: file.text, offsetOf: () => 0 }];
    },
  },
} satisfies Record<string, Format>;

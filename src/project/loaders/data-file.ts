import { isUtf8 } from "node:buffer";
import { accessSync, constants, type Stats, statSync } from "node:fs";
import { messageOf, UserError } from "../../model/errors.ts";
import { clip } from "../../secrets/mask.ts";
import { projectPath } from "../call-site.ts";

export const MAX_BYTES = 512 * 2 ** 20;

/** A file that faults can point into. In one that has no text, such as a workbook, an offset is a row's index. */
export interface DataSource {
  /** Relative to the project root. */
  name: string;
  text?: string;
}

/** A data file's text, with every line ending as `\n`. */
export interface DataFile extends DataSource {
  text: string;
}

/** What a reader made of a file. */
export interface Parsed<Value = unknown> {
  value: Value;
  /** Where in the text the part of `value` at this path starts. Called only to report a fault. */
  offsetOf(path: PropertyKey[]): number | Promise<number>;
  /** What to do about a field of a row that does not fit the schema, where the file's form suggests something. */
  adviceOn?(field: PropertyKey | undefined): string | undefined;
}

/** An error that names the file, and the line that holds `offset`. */
export function faultAt({ name, text }: DataSource, offset: number, cause: string, fix?: string): UserError {
  if (text === undefined) return badData(`${name}, row ${offset + 1}: ${cause}`, fix);
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return new UserError(`${name}:${line}: ${cause}`, { fix, code: "bad-data", at: { file: name, line } });
}

export function badData(message: string, fix?: string): UserError {
  return new UserError(message, { fix, code: "bad-data" });
}

export function tooLarge(name: string): UserError {
  return badData(`${name} unpacks to more than the limit of 512 MiB a file.`, "Split it into several files.");
}

/** Finds a file that can be read, and is within the limit. */
export function requireFile(path: string): Stats {
  const name = projectPath(path);
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw badData(`${name} is not a file.`);
    if (stats.size > MAX_BYTES) {
      throw new UserError(`${name} is ${Math.ceil(stats.size / 2 ** 20)} MiB, and the limit is 512 MiB a file.`, {
        fix: "Split it into several files.",
        code: "bad-data",
      });
    }
    accessSync(path, constants.R_OK);
    return stats;
  } catch (error) {
    if (error instanceof UserError) throw error;
    const absent = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new UserError(absent ? `There is no file ${name}.` : `Cannot read ${name}: ${messageOf(error)}`, {
      fix: "A path that starts with ./ or ../ is relative to the eval file. Any other is relative to the project root.",
      code: "bad-data",
    });
  }
}

/** What a file starts with, by the format that this shows it to have. */
const SIGNATURES = {
  gzip: "\x1f\x8b",
  workbook: "PK\x03\x04",
  oldWorkbook: "\xd0\xcf\x11\xe0",
  parquet: "PAR1\x15",
  lfsPointer: "version https://git-lfs.",
};

export function isFormat(bytes: Uint8Array, format: keyof typeof SIGNATURES): boolean {
  return [...SIGNATURES[format]].every((character, index) => bytes[index] === character.charCodeAt(0));
}

/** The data in a file's bytes, which may be gzipped. */
export async function unpacked(name: string, bytes: Uint8Array): Promise<Uint8Array> {
  if (isFormat(bytes, "lfsPointer")) {
    throw faultAt({ name, text: "" }, 0, "this is a Git LFS pointer, not the data.", "Fetch it with: git lfs pull");
  }
  if (!isFormat(bytes, "gzip")) return bytes;
  const { gunzipSync } = await import("node:zlib");
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BYTES });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge(name);
    throw badData(`${name} cannot be unpacked: ${messageOf(error)}.`, "It may be cut short. Fetch or pack it again.");
  }
}

export function decode(name: string, bytes: Uint8Array): DataFile {
  if (isFormat(bytes, "workbook")) throw badData(`${name} is not text.`, "Read an Excel workbook with loadXlsx.");
  if (isFormat(bytes, "parquet")) throw badData(`${name} is a Parquet file.`, "Read it with loadParquet.");
  const file = { name, text: new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n") };
  if (!isUtf8(bytes) || bytes.includes(0)) {
    const fix = 'Save it as UTF-8. In a spreadsheet, choose "CSV UTF-8".';
    throw faultAt(file, file.text.search(/[\0\uFFFD]/), "this is not UTF-8 text.", fix);
  }
  return file;
}

/** A piece of the file, short enough for a message. */
export function quoted(text: string): string {
  return JSON.stringify(clip(text, 60));
}

import { isUtf8 } from "node:buffer";
import { statSync } from "node:fs";
import { messageOf, UserError } from "../../model/errors.ts";
import { clip } from "../../secrets/mask.ts";
import { projectPath } from "../call-site.ts";

export const MAX_BYTES = 512 * 2 ** 20;

/** A data file's text, with every line ending as `\n`. */
export interface DataFile {
  /** Relative to the project root. */
  name: string;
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
export function faultAt({ name, text }: DataFile, offset: number, cause: string, fix?: string): UserError {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < offset; at = text.indexOf("\n", at + 1)) line++;
  return new UserError(`${name}:${line}: ${cause}`, { fix, code: "bad-data", at: { file: name, line } });
}

/** Reads a file within the limit. */
export async function readBytes(path: string): Promise<Uint8Array> {
  const name = projectPath(path);
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new UserError(`${name} is not a file.`, { code: "bad-data" });
    if (stats.size > MAX_BYTES) {
      throw new UserError(`${name} is ${Math.ceil(stats.size / 2 ** 20)} MiB, and the limit is 512 MiB a file.`, {
        fix: "Split it into several files.",
        code: "bad-data",
      });
    }
    return await Bun.file(path).bytes();
  } catch (error) {
    if (error instanceof UserError) throw error;
    const absent = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new UserError(absent ? `There is no file ${name}.` : `Cannot read ${name}: ${messageOf(error)}`, {
      fix: "A path that starts with ./ or ../ is relative to the eval file. Any other is relative to the project root.",
      code: "bad-data",
    });
  }
}

export function decode(path: string, bytes: Uint8Array): DataFile {
  const file = { name: projectPath(path), text: new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n") };
  if (!isUtf8(bytes) || bytes.includes(0)) {
    const fix = 'Save it as UTF-8. In a spreadsheet, choose "CSV UTF-8".';
    throw faultAt(file, file.text.search(/[\0\uFFFD]/), "this is not UTF-8 text.", fix);
  }
  if (file.text.startsWith("version https://git-lfs.")) {
    throw faultAt(file, 0, "this is a Git LFS pointer, not the data.", "Fetch it with: git lfs pull");
  }
  return file;
}

/** Whether a number would print differently from these digits, as `007` and a 20-digit id would. */
export function losesDigits(source: string): boolean {
  return /^-?\d{2,}$/.test(source) && String(Number(source)) !== source;
}

/** A piece of the file, short enough for a message. */
export function quoted(text: string): string {
  return JSON.stringify(clip(text, 60));
}

import { closeSync, mkdirSync, openSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, UserError } from "../model/errors.ts";

const BUFFERED_CHARACTERS = 2 ** 15;

/** Writes a file piece by piece. What was at `path` is replaced only once all of it is written. */
export function writeWhole<T>(path: string, produce: (write: (text: string) => void) => T): T {
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    // A pipe or a device, such as /dev/stdout, must be written to and not replaced.
    if (existing && (!existing.isFile() || /^\/dev\/(std|fd\/)/.test(path))) return stream(path, produce);
    const target = existing ? realpathSync(path) : resolve(path);
    const draft = `${target}.${process.pid}.tmp`;
    mkdirSync(dirname(target), { recursive: true });
    try {
      const result = stream(draft, produce);
      renameSync(draft, target);
      return result;
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error)) throw error;
    throw new UserError(`${path} cannot be written: ${messageOf(error)}.`, {
      fix: "Name a file in a writable folder, on a disk with room.",
    });
  }
}

function stream<T>(path: string, produce: (write: (text: string) => void) => T): T {
  const file = openSync(path, "w");
  try {
    let waiting = "";
    const result = produce((text) => {
      if (waiting.length + text.length > BUFFERED_CHARACTERS) {
        writeFileSync(file, waiting);
        waiting = "";
      }
      waiting += text;
    });
    writeFileSync(file, waiting);
    return result;
  } finally {
    closeSync(file);
  }
}

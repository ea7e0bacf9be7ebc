import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { UserError } from "../model/errors.ts";
import { contentHash } from "../model/hash.ts";
import type { TurnInput } from "../model/turn.ts";
import { projectPath } from "../project/call-site.ts";
import { projectFile } from "../project/files.ts";
import type { Attempt } from "./attempt.ts";

const MAX_BYTES = 64 * 1024 * 1024;
/** Types that say what a file is, whatever its bytes. */
const TELLING = /^(text|image|audio)\/|^application\/(json|xml|yaml|pdf)$/;

/** Source code has many types or none, and is text all the same. Providers know audio types without their `x-`. */
function mimeTypeOf(byExtension: string, bytes: Buffer): string {
  const type = byExtension.replace(/;.*/, "").replace("audio/x-", "audio/");
  return !TELLING.test(type) && isUtf8(bytes) && !bytes.includes(0) ? "text/plain" : type;
}

/** Reads a file for `sendFile`, and notes that the attempt depends on it. */
export function fileToSend(attempt: Attempt, given: string | URL): NonNullable<TurnInput["files"]>[number] {
  const { path } = projectFile(given);
  const { size, type } = Bun.file(path);
  if (size > MAX_BYTES) {
    throw new UserError(`sendFile(): ${projectPath(path)} is over the limit of 64 MiB.`, {
      fix: "Send a smaller file, or a URL that the agent can fetch.",
    });
  }
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new UserError(`sendFile() cannot read ${projectPath(path)} (${(error as NodeJS.ErrnoException).code}).`, {
      code: "no-expectation",
      fix: "A path that starts with ./ or ../ is relative to the eval file, and any other to the project root.",
    });
  }
  attempt.usedFile(path, contentHash(bytes));
  return { filename: basename(path), mimeType: mimeTypeOf(type, bytes), dataBase64: bytes.toBase64() };
}

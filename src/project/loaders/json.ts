import { messageOf, UserError } from "../../model/errors.ts";
import { parseKeepingDigits } from "../../text/long-integers.ts";
import { type DataFile, faultAt, type Parsed, quoted } from "./data-file.ts";

const ESCAPED_COLON = /\\u003a/i;
const SYNTAX = "JSON takes double quotes, and no comments or trailing commas.";

export async function readJson(file: DataFile): Promise<Parsed> {
  const value = parseLosslessly(file.text);
  if (value === undefined) await explain(file, file.text, 0, "If it holds one value a line, read it with loadJsonl.");
  return {
    value: value ?? parseKeepingDigits(file.text),
    async offsetOf(path) {
      const { findNodeAtLocation, parseTree } = await import("jsonc-parser");
      const tree = parseTree(file.text);
      const nodes = path.map((_, depth) => tree && findNodeAtLocation(tree, path.slice(0, depth + 1) as string[]));
      return nodes.findLast(Boolean)?.offset ?? 0;
    },
  };
}

export async function readJsonl(file: DataFile): Promise<Parsed<unknown[]>> {
  const value: unknown[] = [];
  const offsets: number[] = [];
  let offset = 0;
  for (const line of file.text.split("\n")) {
    // Trimming also takes off the byte-order marks inside files that were joined together.
    const source = line.trim();
    if (source) {
      const row = parseLosslessly(source);
      if (row === undefined) await explain(file, source, offset, "If it is one JSON value, read it with loadJson.");
      value.push(row ?? parseKeepingDigits(source));
      offsets.push(offset);
    }
    offset += line.length + 1;
  }
  return { value, offsetOf: ([row]) => offsets[row as number] ?? 0 };
}

/** The quick way. Gives undefined for broken JSON, and where a repeated key may have replaced an earlier one. */
function parseLosslessly(source: string): unknown {
  try {
    const value = parseKeepingDigits(source);
    // Each key that was lost took a colon with it.
    return colons(source) === colons(JSON.stringify(value)) && !ESCAPED_COLON.test(source) ? value : undefined;
  } catch {
    return undefined;
  }
}

function colons(text: string): number {
  let count = 0;
  for (let at = text.indexOf(":"); at >= 0; at = text.indexOf(":", at + 1)) count++;
  return count;
}

/** Throws the first fault in `source`, if it has one. `JSON.parse` gives no position, and does not mind a repeated key. */
async function explain(file: DataFile, source: string, start: number, otherLoader: string): Promise<void> {
  const { visit, printParseErrorCode } = await import("jsonc-parser");
  const keys: Set<string>[] = [];
  const visitor: Parameters<typeof visit>[1] = {
    onObjectBegin: () => void keys.push(new Set()),
    onObjectEnd: () => void keys.pop(),
    onObjectProperty(key, offset) {
      if (keys.at(-1)?.has(key)) {
        throw faultAt(file, start + offset, `the key ${quoted(key)} is given twice.`, "Rename or remove one of them.");
      }
      keys.at(-1)?.add(key);
    },
    onError(code, offset, length) {
      const name = printParseErrorCode(code);
      const cause = name.replace(/(?<=.)[A-Z]/g, " $&").toLowerCase();
      const place = offset < source.length ? `at ${quoted(source.slice(offset, offset + length))}` : "at the end";
      const wrongLoader = name === "EndOfFileExpected" || (source.length === 1 && start === 0);
      throw faultAt(file, start + offset, `invalid JSON: ${cause} ${place}.`, wrongLoader ? otherLoader : SYNTAX);
    },
  };
  try {
    visit(source, visitor, { disallowComments: true });
    JSON.stringify(parseKeepingDigits(source));
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw faultAt(file, start, error instanceof RangeError ? "this is nested too deeply." : messageOf(error));
  }
}

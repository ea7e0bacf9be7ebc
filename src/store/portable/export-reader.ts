import { messageOf, UserError } from "../../model/errors.ts";
import { parse } from "../../model/parse.ts";
import { VERSION } from "../../model/version.ts";
import {
  type Counts,
  EXPORT_FORMAT,
  EXPORT_VERSION,
  FirstLine,
  type Line,
  Lines,
  type LineType,
  MAX_LINE_BYTES,
  noLines,
} from "./export-format.ts";
import { fileLines } from "./file-lines.ts";

export type ReadLine =
  | { [Type in keyof Counts]: { type: Type; number: number; fields: Line<Type> } }[keyof Counts]
  | { type: "first"; number: number; fields: { schemaVersion: number } };

/** Short, so that a huge file of another kind is refused at once. */
const MAX_FIRST_LINE_BYTES = 2 ** 16;
const AGAIN = "Copy or download the file again, or make it anew with: niceeval export --out FILE";
const DAMAGE = { code: "invalid", fix: AGAIN };
const decoder = new TextDecoder("utf-8", { fatal: true });

export function damagedAt(path: string, line: number, why: string): UserError {
  return new UserError(`${path} is damaged at line ${line}: ${why}.`, DAMAGE);
}

/** Null for a blank line, and undefined for one that is not a JSON object. */
function objectIn(bytes: Buffer | undefined): Record<string, unknown> | null | undefined {
  try {
    const text = bytes ? decoder.decode(bytes) : "too long";
    if (text.trim() === "") return null;
    const value = JSON.parse(text);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

function versionIn(path: string, first: Record<string, unknown> | undefined): number {
  if (first?.format !== EXPORT_FORMAT) {
    const found = typeof first?.format === "string" ? `has the format "${first.format}"` : "is something else";
    throw new UserError(
      `${path} is not a niceeval export: its first line ${found}, where "format": "${EXPORT_FORMAT}" is expected.`,
      { code: "foreign", fix: "Unpack the file if it is compressed. Exports are made by: niceeval export --out FILE" },
    );
  }
  const { schemaVersion, producer } = parse(FirstLine, first, `${path} is damaged at line 1`, { fix: AGAIN });
  if (schemaVersion <= EXPORT_VERSION) return schemaVersion;
  const writer = producer ? `niceeval ${producer.version}` : "a newer niceeval";
  throw new UserError(
    `${path} has schema version ${schemaVersion}, written by ${writer}; this is ${VERSION}, which reads up to version ${EXPORT_VERSION} (unsupported).`,
    { code: "unsupported", fix: `Use ${writer} or later.` },
  );
}

/** Deletes from `raw` the fields that its schema dropped. `parsed` itself has its keys in another order than was exported. */
function prune(raw: unknown, parsed: unknown): void {
  if (raw === parsed || typeof parsed !== "object" || parsed === null) return;
  const [all, known] = [raw as Record<string, unknown>, parsed as Record<string, unknown>];
  if (Array.isArray(parsed)) for (let index = 0; index < parsed.length; index++) prune(all[index], known[index]);
  else for (const key in all) Object.hasOwn(known, key) ? prune(all[key], known[key]) : delete all[key];
}

function* checkedLines(path: string): Generator<ReadLine> {
  const counts = noLines();
  let stage: "first" | "body" | "ended" = "first";
  const limit = (): number => (stage === "first" ? MAX_FIRST_LINE_BYTES : MAX_LINE_BYTES);
  for (const { number, bytes, ended } of fileLines(path, limit)) {
    const raw = objectIn(bytes);
    if (raw === null) continue;
    if (stage === "first") {
      yield { type: "first", number, fields: { schemaVersion: versionIn(path, raw) } };
      stage = "body";
      continue;
    }
    if (stage === "ended")
      throw damagedAt(path, number, "more follows the closing line. Give exports as separate files");
    if (!bytes) throw damagedAt(path, number, "the line is longer than the limit of 512 MiB");
    if (!raw && !ended) break;
    if (typeof raw?.type !== "string") throw damagedAt(path, number, 'it is not a JSON object with a "type"');
    if (!Object.hasOwn(Lines, raw.type)) continue;

    const type = raw.type as LineType;
    const fields = parse(Lines[type], raw, `${path} is damaged at line ${number}`, DAMAGE);
    if (type === "end") {
      const written = (fields as Line<"end">).counts;
      const [kind, count] = Object.entries(counts).find(([kind, count]) => (written[kind] ?? 0) !== count) ?? [];
      if (kind)
        throw damagedAt(path, number, `${written[kind] ?? 0} ${kind} lines were written, and ${count} are here`);
      stage = "ended";
    } else {
      counts[type]++;
      prune(raw, fields);
      yield { type, number, fields: raw } as ReadLine;
    }
  }
  if (stage === "ended") return;
  const fault = stage === "first" ? "is empty" : "is truncated: it ends before its closing line";
  throw new UserError(`${path} ${fault}.`, { code: "truncated", fix: AGAIN });
}

/** An exported file's records. It can throw after any of them, so that nothing is sound until it has ended. */
export function* readExport(path: string): Generator<ReadLine> {
  try {
    yield* checkedLines(path);
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error)) throw error;
    throw new UserError(`${path} cannot be read: ${messageOf(error)}.`, {
      fix: "Check the path of the exported file.",
    });
  }
}

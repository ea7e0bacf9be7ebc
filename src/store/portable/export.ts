import { UserError } from "../../model/errors.ts";
import { EVIDENCE_KINDS } from "../../model/evidence.ts";
import { formatLocator } from "../../model/locator.ts";
import { safeParse } from "../../model/parse.ts";
import type { EvalEntry } from "../../model/run.ts";
import { VERSION } from "../../model/version.ts";
import { unpackPiece } from "../db/blobs.ts";
import { locatorsIn, soundBlob, textsBehind } from "../db/reach.ts";
import type { Store } from "../db/store.ts";
import { evidenceOf, pieceOf } from "../read/evidence.ts";
import { damagedRun, evalsPiece, type StoredRun } from "../read/runs.ts";
import { attemptAt } from "../read/slots.ts";
import {
  type Counts,
  collectNowAndThen,
  EXPORT_FORMAT,
  EXPORT_VERSION,
  type Line,
  Lines,
  type LineType,
  MAX_LINE_BYTES,
  noLines,
} from "./export-format.ts";

type SlotRow = Omit<Line<"slot">, "locator"> & { locator: number };

type Acceptance = NonNullable<Line<"attempt">["acceptances"]>[number];

const { result: Result, evidence: Pieces } = Lines.attempt.shape;

function acceptancesOf(store: Store, locator: number): Acceptance[] {
  return store
    .query<Record<keyof Acceptance, string>, [number]>(
      `SELECT fingerprint, files, accepted_by AS by, accepted_at AS at FROM acceptances
       WHERE locator = ? AND json_valid(files)`,
    )
    .all(locator)
    .map((row) => ({ ...row, files: JSON.parse(row.files) }));
}

/** Each part is held to its whole schema here, or damage in one would make `import` refuse the file. */
export function attemptLine(store: Store, locator: number): Line<"attempt"> {
  const lost = { runId: "", experimentId: "", evalId: "", attempt: 0, tags: [], fingerprint: "", result: null };
  const { damaged, ...stored } = attemptAt(store, locator) ?? { ...lost, damaged: true };
  const evidence: Record<string, unknown> = {};
  const invalid: Line<"attempt">["invalid"] = [];
  const read = evidenceOf(store, locator);
  for (const kind of [...EVIDENCE_KINDS, "spans"] as const) {
    const { state, value } = read(kind);
    if (state === "recorded" && safeParse(Pieces.shape[kind], value).success) evidence[kind] = value;
    else if (state !== "unavailable") invalid.push(kind);
  }
  const acceptances = acceptancesOf(store, locator);
  return {
    ...stored,
    locator: formatLocator(locator),
    result: damaged || !safeParse(Result, stored.result).success ? null : stored.result,
    evidence,
    invalid: invalid.length > 0 ? invalid : undefined,
    acceptances: acceptances.length > 0 ? acceptances : undefined,
  };
}

/** A run's evals as JSON, or undefined if damaged. */
export function evalsJsonOf(store: Store, runKey: number): string | undefined {
  return pieceOf(() => unpackPiece(store, evalsPiece(store, runKey))).value;
}

const BATCH_CHARACTERS = 2 ** 16;

/** Parses a list of evals a part at a time. It is cut where one starts, and no JSON string can hold that text. */
function* batchesOf(json: string): Generator<EvalEntry[], undefined> {
  for (let from = 1; from < json.length; ) {
    const to = json.indexOf('},{"id":', from + BATCH_CHARACTERS) + 1 || json.length - 1;
    yield JSON.parse(`[${json.slice(from, to)}]`);
    from = to + 1;
  }
}

/** Hands over the lines of an export one by one, with no more than one attempt in memory. */
export function exportRuns(store: Store, runs: readonly StoredRun[], write: (line: string) => void): Counts {
  const counts = noLines();
  function put<Type extends LineType>(type: Type, fields: Line<Type>): void {
    const line = JSON.stringify({ type, ...fields });
    if (Buffer.byteLength(line) > MAX_LINE_BYTES) {
      throw new UserError(`A record is too large to export, at over 512 MiB: ${line.slice(0, 80)}…`, {
        fix: "Leave its run out, by naming the others with --run",
      });
    }
    write(`${line}\n`);
    if (type !== "end") collectNowAndThen(++counts[type as keyof Counts]);
  }

  const producer = { name: "niceeval", version: VERSION };
  write(`${JSON.stringify({ format: EXPORT_FORMAT, schemaVersion: EXPORT_VERSION, producer })}\n`);
  const keys = runs.map(({ key }) => key);
  for (const hash of textsBehind(store, keys)) {
    const text = soundBlob(store, hash);
    if (text !== undefined) put("text", { hash, text });
  }
  for (const locator of locatorsIn(store, keys)) put("attempt", attemptLine(store, locator));

  using slots = store.prepare<SlotRow, [number]>(
    "SELECT eval_id AS evalId, attempt, locator, origin, reason FROM slots WHERE run = ?",
  );
  for (const { key, header, state, completedAt = null, git = null } of runs) {
    const completion = state === "running" || state === "unfinished" ? null : state;
    const evalsJson = evalsJsonOf(store, key);
    if (!evalsJson) throw damagedRun(header.id);
    const batches = batchesOf(evalsJson);
    put("run", { header, completion, completedAt, git, evals: batches.next().value ?? [] });
    for (const evals of batches) put("evals", { evals });
    for (const slot of slots.iterate(key)) put("slot", { ...slot, locator: formatLocator(slot.locator) });
  }
  put("end", { counts });
  return counts;
}

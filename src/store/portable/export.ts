import { UserError } from "../../model/errors.ts";
import { formatLocator } from "../../model/locator.ts";
import type { EvalEntry } from "../../model/run.ts";
import { VERSION } from "../../model/version.ts";
import { collectNowAndThen } from "../../platform/tuning.ts";
import { unpackPiece } from "../db/blobs.ts";
import type { Store } from "../db/store.ts";
import { pieceOf } from "../read/evidence.ts";
import { damagedRun, evalsPiece, type StoredRun } from "../read/runs.ts";
import { attemptLine, attemptRows, eventLines } from "./attempt-lines.ts";
import {
  type Counts,
  EXPORT_FORMAT,
  EXPORT_VERSION,
  type Line,
  type LineType,
  MAX_LINE_BYTES,
  noLines,
} from "./export-format.ts";
import { textExporter } from "./exported-texts.ts";

type SlotRow = Omit<Line<"slot">, "locator" | "first"> & { locator: number; first: number | null };

/** A run's evals as JSON, or undefined if damaged. */
export function evalsJsonOf(store: Store, runKey: number): string | undefined {
  return pieceOf(() => unpackPiece(store, evalsPiece(store, runKey))).value;
}

const BATCH_CHARACTERS = 2 ** 16;

/** SQLite walks the list, so that a long one is never in memory as objects. */
function* batchesOf(store: Store, json: string): Generator<EvalEntry[], undefined> {
  using entries = store.prepare<{ value: string }, [string]>("SELECT value FROM json_each(?)");
  let [batch, characters]: [EvalEntry[], number] = [[], 0];
  for (const { value } of entries.iterate(json)) {
    batch.push(JSON.parse(value));
    characters += value.length;
    if (characters < BATCH_CHARACTERS) continue;
    yield batch;
    [batch, characters] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

/** Hands over the lines of an export one by one, with no more than one attempt in memory. */
export function exportRuns(store: Store, runs: readonly StoredRun[], write: (line: string) => void): Counts {
  const counts = noLines();
  function put<Type extends LineType>(type: Type, fields: Line<Type>): void {
    const line = JSON.stringify(Object.assign({ type }, fields));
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
  const texts = textExporter(store, (text) => put("text", text));
  for (const row of attemptRows(store, runs)) {
    const line = attemptLine(store, row);
    texts.addFor(line);
    put("result" in line ? "attempt" : "unfinished", line);
    if (row.hasEvents) for (const event of eventLines(store, row.locator, line)) put("event", event);
  }

  using slots = store.prepare<SlotRow, [number]>(
    "SELECT eval_id AS evalId, attempt, locator, origin, reason, first FROM slots WHERE run = ?",
  );
  for (const { key, header, state, completedAt = null, git = null } of runs) {
    const completion = state === "running" || state === "unfinished" ? null : state;
    const evalsJson = evalsJsonOf(store, key);
    if (!evalsJson) throw damagedRun(header.id);
    texts.add(header.shard?.planHash);
    const batches = batchesOf(store, evalsJson);
    put("run", { header, completion, completedAt, git, evals: batches.next().value ?? [] });
    for (const evals of batches) put("evals", { evals });
    for (const { evalId, attempt, locator, origin, reason, first } of slots.iterate(key)) {
      put("slot", {
        evalId,
        attempt,
        locator: formatLocator(locator),
        origin,
        reason,
        first: first === null ? undefined : formatLocator(first),
      });
    }
  }
  put("end", { counts });
  return counts;
}

import { UserError } from "../model/errors.ts";
import { EVIDENCE_KINDS } from "../model/evidence.ts";
import { formatLocator } from "../model/locator.ts";
import { VERSION } from "../model/version.ts";
import {
  type Counts,
  EXPORT_FORMAT,
  EXPORT_VERSION,
  type Line,
  type LineType,
  MAX_LINE_BYTES,
  noLines,
} from "./export-format.ts";
import { locatorsIn, soundBlob, textsBehind } from "./reach.ts";
import { evalsOf, type StoredRun } from "./read.ts";
import { readEvidence, readSpans } from "./read-evidence.ts";
import { attemptAt } from "./read-slots.ts";
import type { Store } from "./store.ts";

type SlotRow = Omit<Line<"slot">, "locator"> & { locator: number };

export function attemptLine(store: Store, locator: number): Line<"attempt"> {
  const lost = { runId: "", experimentId: "", evalId: "", attempt: 0, tags: [], fingerprint: "", result: null };
  const { damaged, ...stored } = attemptAt(store, locator) ?? { ...lost, damaged: true };
  const pieces = [
    ...EVIDENCE_KINDS.map((kind) => [kind, readEvidence(store, locator, kind)] as const),
    ["spans", readSpans(store, locator)] as const,
  ];
  const invalid = pieces.filter(([, { state }]) => state === "invalid").map(([kind]) => kind);
  return {
    ...stored,
    locator: formatLocator(locator),
    result: damaged ? null : stored.result,
    evidence: Object.fromEntries(pieces.map(([kind, { value }]) => [kind, value])),
    invalid: invalid.length > 0 ? invalid : undefined,
  };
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
    if (type !== "end") counts[type as keyof Counts]++;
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
    put("run", { header, completion, completedAt, git, evals: evalsOf(store, key) });
    for (const slot of slots.iterate(key)) put("slot", { ...slot, locator: formatLocator(slot.locator) });
  }
  put("end", { counts });
  return counts;
}

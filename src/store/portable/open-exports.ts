import { constants, Database } from "bun:sqlite";
import { UserError } from "../../model/errors.ts";
import { EVIDENCE_KINDS } from "../../model/evidence.ts";
import { parseLocator } from "../../model/locator.ts";
import { packPiece, putBlob } from "../db/blobs.ts";
import { SCHEMA } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { addAcceptance, addAttempt, addSpans, beginRun, commit, fillSlot, publishRun } from "../db/write.ts";
import { runAt } from "../read/runs.ts";
import { collectNowAndThen, type Line } from "./export-format.ts";
import { damagedAt, readExport } from "./export-reader.ts";

export interface ExportFile {
  path: string;
  /** Oldest first. */
  runIds: string[];
}

export interface OpenExports {
  /** It holds the readable files alone, and is gone when it is closed or the process ends. */
  store: Store;
  files: ExportFile[];
  unreadable: { path: string; reason: string; remedy: string }[];
}

/** Not JSON, so that what was damaged where it came from reads as damaged here too. */
const DAMAGED = "damaged";

/** A nameless SQLite file, which keeps memory bounded and cannot be left behind. Bun takes `""` for `:memory:`. */
function temporaryStore(): Store {
  const { SQLITE_OPEN_URI, SQLITE_OPEN_READWRITE, SQLITE_OPEN_CREATE } = constants;
  const store = new Database("file:", SQLITE_OPEN_URI | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  store.run(`PRAGMA page_size = 16384; ${SCHEMA}`);
  return store;
}

/** Reads exported files into a store of their own. Each is taken whole or not at all. */
export function openExports(paths: readonly string[]): OpenExports {
  const opened: OpenExports = { store: temporaryStore(), files: [], unreadable: [] };
  for (const path of paths) {
    try {
      opened.files.push({ path, runIds: commit(opened.store, () => load(opened.store, path)) });
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      opened.unreadable.push({ path, reason: error.message, remedy: error.fix ?? "" });
    }
  }
  return opened;
}

/** Exports hold no summaries. A reader that asks for one again and again can put it here. */
export function keepSummary(opened: Store, runKey: number, summary: unknown): void {
  opened.query("UPDATE runs SET summary = ? WHERE key = ?").run(JSON.stringify(summary), runKey);
}

function load(store: Store, path: string): string[] {
  const runIds: string[] = [];
  let run: RunLoader | undefined;
  let last = 0;
  function check(fault: string | undefined): void {
    if (fault) throw damagedAt(path, last, fault);
  }
  for (const { type, number, fields } of readExport(path)) {
    last = number;
    collectNowAndThen(number);
    if (type === "text") putBlob(store, fields.hash, fields.text);
    else if (type === "attempt") check(loadAttempt(store, fields));
    else if (type === "run") {
      check(run?.finish());
      runIds.push(fields.header.id);
      run = loadRun(store, fields);
    } else if (!run) check("it comes before any run");
    else if (type === "evals") run.list(fields);
    else check(run.place(fields));
  }
  check(run?.finish());
  return runIds;
}

function fingerprintAt(store: Store, locator: number): string | undefined {
  return store
    .query<{ fingerprint: string }, [number]>("SELECT fingerprint FROM attempts WHERE locator = ?")
    .get(locator)?.fingerprint;
}

/** Returns what is wrong with the line, if anything. */
function loadAttempt(store: Store, line: Line<"attempt">): string | undefined {
  const locator = parseLocator(line.locator) ?? 0;
  for (const { fingerprint, files, by, at } of line.acceptances ?? []) {
    addAcceptance(store, locator, fingerprint, files, by, at);
  }
  const known = fingerprintAt(store, locator);
  if (known !== undefined) return known === line.fingerprint ? undefined : `another attempt is also ${line.locator}`;
  const textOf = (kind: keyof typeof line.evidence): string =>
    line.invalid?.includes(kind) ? DAMAGED : (JSON.stringify(line.evidence[kind]) ?? "");
  const result = line.result ? JSON.stringify(line.result) : DAMAGED;
  addAttempt(store, { ...line, locator, result, evidence: EVIDENCE_KINDS.map(textOf) });
  const spans = textOf("spans");
  if (spans) addSpans(store, locator, spans);
  return undefined;
}

/** Takes the lines that follow a run's own. What it returns is what is wrong with them, if anything. */
interface RunLoader {
  list(line: Line<"evals">): void;
  place(slot: Line<"slot">): string | undefined;
  finish(): string | undefined;
}

function loadRun(store: Store, { header, evals, completion, completedAt, git }: Line<"run">): RunLoader {
  const { id, experimentId, config } = header;
  // Another file may hold the same run, perhaps from before it finished.
  const key = runAt(store, id)?.key ?? beginRun(store, header, []);
  if (completion && completedAt)
    publishRun(store, key, { completion, completedAt, git: git ?? undefined, summary: null });
  const evalIds = new Set<string>();
  const listed: string[] = [];
  const loader: RunLoader = {
    list(line) {
      for (const entry of line.evals) evalIds.add(entry.id);
      if (line.evals.length > 0) listed.push(JSON.stringify(line.evals).slice(1, -1));
    },
    place({ evalId, attempt, origin, reason, locator: name }) {
      const locator = parseLocator(name) ?? 0;
      if (!evalIds.has(evalId) || attempt >= config.attempts) return `its run has no slot ${evalId} #${attempt}`;
      if (fingerprintAt(store, locator) === undefined) return `the attempt ${name} is missing`;
      if (store.query("SELECT 1 FROM slots WHERE run = ? AND eval_id = ? AND attempt = ?").get(key, evalId, attempt))
        return;
      fillSlot(store, key, { experimentId, evalId, attempt, locator, origin, reason: reason ?? undefined });
      return undefined;
    },
    finish() {
      if (evalIds.size !== header.evals) return `the run ${id} lists more or fewer evals than it counts`;
      evalIds.clear();
      // Packing a long list copies it a few times, so the room that the ids took is freed first.
      if (listed.length > 10) Bun.gc(true);
      putEvalsPiece(store, key, packPiece(store, `[${listed.splice(0).join()}]`));
      return undefined;
    },
  };
  loader.list({ evals });
  return loader;
}

/** Sets a run's list of evals as it is stored, so that a long one need not be in memory as objects. */
export function putEvalsPiece(store: Store, runKey: number, piece: string | null): void {
  store.query("UPDATE runs SET evals = ? WHERE key = ?").run(piece, runKey);
}

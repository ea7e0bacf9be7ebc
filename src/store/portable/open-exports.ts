import { constants, Database } from "bun:sqlite";
import { UserError } from "../../model/errors.ts";
import { formatLocator, parseLocator } from "../../model/locator.ts";
import { attemptsOf } from "../../model/slot-count.ts";
import { collectNowAndThen } from "../../platform/tuning.ts";
import { packPiece, putBlob } from "../db/blobs.ts";
import { reclassify } from "../db/reclassify.ts";
import { PAGE_BYTES, SCHEMA } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { beginRun, commit, fillSlot, publishRun } from "../db/write.ts";
import { runAt } from "../read/runs.ts";
import { faultIn, putAcceptances, putAttemptLine, putEventLine } from "./attempt-lines.ts";
import type { Line } from "./export-format.ts";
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

/** A nameless SQLite file, which keeps memory bounded and cannot be left behind. Bun takes `""` for `:memory:`. */
function temporaryStore(): Store {
  const { SQLITE_OPEN_URI, SQLITE_OPEN_READWRITE, SQLITE_OPEN_CREATE } = constants;
  const store = new Database("file:", SQLITE_OPEN_URI | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  store.run(`PRAGMA page_size = ${PAGE_BYTES}; ${SCHEMA}`);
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
  /** The attempt that events belong to. Null for one that an earlier file has given already. */
  let attempt: number | null | undefined;
  let version = 0;
  let last = 0;
  function check(fault: string | undefined): void {
    if (fault) throw damagedAt(path, last, fault);
  }
  for (const { type, number, fields } of readExport(path)) {
    last = number;
    collectNowAndThen(number);
    if (type === "first") version = fields.schemaVersion;
    else if (type === "text") putBlob(store, fields.hash, fields.text);
    else if (type === "attempt" || type === "unfinished") {
      const locator = parseLocator(fields.locator) ?? 0;
      const known = progressAt(store, locator);
      if (known && known.fingerprint !== fields.fingerprint) check(`another attempt is also ${fields.locator}`);
      attempt = !known || (!known.finished && type === "attempt") ? locator : null;
      if (attempt !== null) putAttemptLine(store, locator, fields, known !== undefined);
      putAcceptances(store, locator, fields);
    } else if (type === "event") {
      check(attempt === undefined ? "it comes before any attempt" : fields.invalid ? undefined : faultIn(fields.event));
      if (typeof attempt === "number") putEventLine(store, attempt, fields);
    } else if (type === "run") {
      check(run?.finish());
      runIds.push(fields.header.id);
      run = loadRun(store, fields);
    } else if (!run) check("it comes before any run");
    else if (type === "evals") run.list(fields);
    else check(run.place(fields));
  }
  check(run?.finish());
  if (version === 1) reclassify(store, runIds);
  return runIds;
}

/** How far the store's record of an attempt goes. Undefined when it has none. */
export function progressAt(store: Store, locator: number): { fingerprint: string; finished: number } | undefined {
  return (
    store
      .query<{ fingerprint: string; finished: number }, [number]>(
        "SELECT fingerprint, result NOT NULL AS finished FROM attempts WHERE locator = ?",
      )
      .get(locator) ?? undefined
  );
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
  const attempts = new Map<string, number>();
  const listed: string[] = [];
  const loader: RunLoader = {
    list(line) {
      for (const entry of line.evals) {
        attempts.set(entry.id, attemptsOf(entry, config));
        listed.push(JSON.stringify(entry));
      }
    },
    place({ evalId, attempt, origin, reason, ...named }) {
      const [locator = 0, first] = [named.locator, named.first].map((name) => parseLocator(name ?? ""));
      if (attempt >= (attempts.get(evalId) ?? 0)) return `its run has no slot ${evalId} #${attempt}`;
      const missing = [locator, first].find((key) => key !== undefined && !progressAt(store, key)?.finished);
      if (missing !== undefined) return `the attempt ${formatLocator(missing)} is missing`;
      if (store.query("SELECT 1 FROM slots WHERE run = ? AND eval_id = ? AND attempt = ?").get(key, evalId, attempt))
        return;
      fillSlot(store, key, { experimentId, evalId, attempt, locator, origin, reason: reason ?? undefined, first });
      return undefined;
    },
    finish() {
      if (attempts.size !== header.evals) return `the run ${id} lists more or fewer evals than it counts`;
      attempts.clear();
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

import { constants, Database } from "bun:sqlite";
import { UserError } from "../../model/errors.ts";
import { formatLocator, parseLocator } from "../../model/locator.ts";
import type { RunHeader } from "../../model/run.ts";
import { attemptsOf } from "../../model/slot-count.ts";
import { collectNowAndThen } from "../../platform/tuning.ts";
import { packPiece, putBlob } from "../db/blobs.ts";
import { reclassify } from "../db/reclassify.ts";
import { PAGE_BYTES, SCHEMA } from "../db/schema.ts";
import type { Store } from "../db/store.ts";
import { beginRun, commit, publishRun } from "../db/write.ts";
import { notePinMoved } from "../read/history.ts";
import { runAt, type StoredRun } from "../read/runs.ts";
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
export function openExports(paths: readonly string[], purpose: "read" | "copy" = "read"): OpenExports {
  const opened: OpenExports = { store: temporaryStore(), files: [], unreadable: [] };
  // These serve an eval's history, which copying never looks up.
  if (purpose === "copy") opened.store.run("DROP INDEX IF EXISTS attempts_by_slot; DROP INDEX IF EXISTS slots_by_eval");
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
  /** A file lists its attempts by rising locator, so most are plainly new. */
  let highest =
    store.query<{ key: number }, []>("SELECT ifnull(max(locator), -1) AS key FROM attempts").get()?.key ?? -1;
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
      const known = locator > highest ? undefined : progressAt(store, locator);
      highest = Math.max(highest, locator);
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
function progressAt(store: Store, locator: number): { fingerprint: string; finished: number } | undefined {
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
  const known = runAt(store, id);
  if (known) addPinMoves(store, known, header);
  const key = known?.key ?? beginRun(store, header, []);
  if (completion && completedAt)
    publishRun(store, key, { completion, completedAt, git: git ?? undefined, summary: null });
  const attempts = new Map<string, number>();
  /** Each eval as JSON, since a long list would take far more memory as objects. */
  const listed: string[] = [];
  const isFinished = (locator: string): string =>
    `EXISTS (SELECT 1 FROM attempts WHERE locator = ${locator} AND result NOT NULL)`;
  // It adds nothing if an attempt is missing, or if another file has filled the slot.
  const fillSlot = store.query(
    `INSERT OR IGNORE INTO slots SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8
     WHERE ${isFinished("?5")} AND (?8 IS NULL OR ${isFinished("?8")})`,
  );
  const loader: RunLoader = {
    list(line) {
      for (const entry of line.evals) {
        attempts.set(entry.id, attemptsOf(entry, config));
        listed.push(JSON.stringify(entry));
      }
    },
    place(slot) {
      const { evalId, attempt, origin, reason } = slot;
      const locator = parseLocator(slot.locator) ?? 0;
      const first = slot.first === undefined ? null : (parseLocator(slot.first) ?? 0);
      if (attempt >= (attempts.get(evalId) ?? 0)) return `its run has no slot ${evalId} #${attempt}`;
      if (fillSlot.run(key, evalId, attempt, experimentId, locator, origin, reason, first).changes > 0)
        return undefined;
      const missing = [locator, first ?? locator].find((each) => !progressAt(store, each)?.finished);
      return missing === undefined ? undefined : `the attempt ${formatLocator(missing)} is missing`;
    },
    finish() {
      if (attempts.size !== header.evals) return `the run ${id} lists more or fewer evals than it counts`;
      attempts.clear();
      store.run("UPDATE runs SET evals = ? WHERE key = ?", [packPiece(store, `[${listed.splice(0).join()}]`), key]);
      return undefined;
    },
  };
  loader.list({ evals });
  return loader;
}

/** A run that was unfinished when it was first exported may since have found that its files changed. */
export function addPinMoves(store: Store, { key, header }: StoredRun, later: RunHeader): void {
  if (later.pinMoved) notePinMoved(store, key, { ...later.pinMoved, ...header.pinMoved });
}

import { Database, SQLiteError } from "bun:sqlite";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, UserError } from "../../model/errors.ts";
import { VERSION } from "../../model/version.ts";
import { FORMAT_VERSION, SCHEMA } from "./schema.ts";

export type Store = Database;

const BUSY_TIMEOUT_MS = 60_000;
/** Each page costs two system calls, so larger ones make a batch of attempts much cheaper to commit. */
const PAGE_BYTES = 16 * 1024;
/** The log is folded into the database, and synced, at this size. What is left of it delays the exit. */
const LOG_BYTES = 1024 * 1024;

export function storePath(root: string): string {
  return join(root, ".niceeval", "results.db");
}

/** Opens a project's store for reading. A project without results reads as an empty store. */
export function readStore(root: string): Store {
  const path = storePath(root);
  if (!existsSync(path)) return createStore(":memory:");
  return explained(path, () => {
    const store = connect(path, { readonly: true });
    if (!isBlank(store)) return checked(store);
    // Its creation was cut short, or is still under way.
    store.close();
    return createStore(":memory:");
  });
}

/** Opens a project's store for writing, and makes it if there is none. */
export function writeStore(root: string): Store {
  const path = storePath(root);
  return explained(path, () => {
    if (mkdirSync(dirname(path), { recursive: true })) writeFileSync(join(dirname(path), ".gitignore"), "*\n");
    return createStore(path);
  });
}

/** Opens or makes a store at any path. */
export function createStore(path: string): Store {
  const store = connect(path, { create: true });
  if (isBlank(store)) {
    // Nothing is in it yet that a power cut could lose.
    store.run(`PRAGMA synchronous = OFF; PRAGMA page_size = ${PAGE_BYTES}`);
    useWriteAheadLog(store);
    store
      .transaction(() => {
        if (!isBlank(store)) return;
        store.run(`${SCHEMA} PRAGMA user_version = ${FORMAT_VERSION}`);
        store.run("INSERT INTO meta VALUES ('producer', ?)", [VERSION]);
      })
      .immediate();
  }
  store.run(`PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = ${LOG_BYTES / PAGE_BYTES}`);
  return checked(store);
}

export function formatOf(store: Store): number {
  return store.query<{ user_version: number }, []>("PRAGMA user_version").get()?.user_version ?? 0;
}

/** Format 0 with tables is not blank: an SQL dump and restore keeps the rows but loses the format. */
export function isBlank(store: Store): boolean {
  return formatOf(store) === 0 && !store.query("SELECT 1 FROM sqlite_schema").get();
}

/** Runs `work` on the store at `path`, and turns a failure of the file or the disk into advice. */
export function explained<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof SQLiteError) && !(error instanceof Error && "syscall" in error)) throw error;
    const code = String((error as SQLiteError).code);
    if (/CORRUPT|NOTADB/.test(code)) {
      throw new UserError(`The store ${path} is damaged: ${messageOf(error)}.`, {
        code: "core-invalid",
        fix: "Move that file away to start a new store, then bring back any exports with: niceeval import FILE",
      });
    }
    const remedy = code.includes("BUSY")
      ? "End the other program that is writing to it."
      : "Check that the disk has room and the folder is writable.";
    throw new UserError(`The store ${path} cannot be used: ${messageOf(error)}.`, {
      code: "store",
      fix: `${remedy} A run that was cut short goes on with: niceeval exp --resume`,
    });
  }
}

function connect(path: string, options: { readonly?: true; create?: true }): Store {
  const store = new Database(path, options);
  // An eval's history touches a page or two of every run, and the default cache holds only 125.
  store.run(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA cache_size = ${options.readonly ? 1024 : 125}`);
  return store;
}

/** Switching a new file's journal does not wait for a lock as other statements do. */
export function useWriteAheadLog(store: Store): void {
  for (const deadline = Date.now() + BUSY_TIMEOUT_MS; ; Bun.sleepSync(1 + Math.random() * 10)) {
    try {
      store.run("PRAGMA journal_mode = WAL");
      return;
    } catch (error) {
      if (!String((error as SQLiteError).code).startsWith("SQLITE_BUSY") || Date.now() > deadline) throw error;
    }
  }
}

function checked(store: Store): Store {
  const format = formatOf(store);
  if (format === FORMAT_VERSION) return store;
  if (format < FORMAT_VERSION) {
    throw new UserError(`The store ${store.filename} has the older format ${format} (migration-required).`, {
      code: "migration-required",
      fix: "Bring it up to date, keeping a backup, with: niceeval migrate",
    });
  }
  const producer = store.query<{ value: string }, []>("SELECT value FROM meta WHERE key = 'producer'").get()?.value;
  throw new UserError(
    `The store ${store.filename} has format ${format}, written by niceeval ${producer}; this is ${VERSION}, which reads format ${FORMAT_VERSION} (unsupported).`,
    { code: "unsupported", fix: `Use niceeval ${producer} or later.` },
  );
}

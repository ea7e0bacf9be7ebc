import { Database, SQLiteError } from "bun:sqlite";
import { messageOf, UserError } from "../../model/errors.ts";

export type Store = Database;

export const SALVAGE = "Rescue what it still holds with: niceeval salvage";

const BUSY_TIMEOUT_MS = 60_000;

export function connect(path: string, options: { readonly?: true; readwrite?: true; create?: true }): Store {
  const store = new Database(path, options);
  // An eval's history touches a page or two of every run, and the default cache holds only 125.
  store.run(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA cache_size = ${options.readonly ? 1024 : 125}`);
  return store;
}

export function formatOf(store: Store): number {
  return store.query<{ user_version: number }, []>("PRAGMA user_version").get()?.user_version ?? 0;
}

/** Format 0 with tables is not blank: an SQL dump and restore keeps the rows but loses the format. */
export function isBlank(store: Store): boolean {
  return formatOf(store) === 0 && !store.query("SELECT 1 FROM sqlite_schema").get();
}

export function hasTable(store: Store, name: string): boolean {
  return store.query("SELECT 1 FROM sqlite_schema WHERE name = ?").get(name) !== null;
}

export function isDamaged(error: unknown): boolean {
  return error instanceof SQLiteError && /CORRUPT|NOTADB/.test(String(error.code));
}

/** The file or its folder is read-only, or the disk is full. */
export function isUnwritable(error: unknown): boolean {
  return /^(SQLITE_(READONLY|CANTOPEN|FULL)|EACCES|EROFS|EPERM|ENOSPC)/.test(String((error as SQLiteError).code));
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

/** A failure of the file or the disk at `path`, as advice. Any other error is given back as it is. */
export function explanation(path: string, error: unknown): unknown {
  if (isDamaged(error)) {
    return new UserError(`The store ${path} is damaged: ${messageOf(error)}.`, { code: "core-invalid", fix: SALVAGE });
  }
  if (!(error instanceof SQLiteError) && !(error instanceof Error && "syscall" in error)) return error;
  const remedy = String((error as SQLiteError).code).includes("BUSY")
    ? "End the other program that is writing to it."
    : "Check that the disk has room and the folder is writable.";
  return new UserError(`The store ${path} cannot be used: ${messageOf(error)}.`, {
    code: "store",
    fix: `${remedy} A run that was cut short goes on with: niceeval exp --resume`,
  });
}

/** Runs `work` on the store at `path`, and turns a failure of the file or the disk into advice. */
export function explained<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw explanation(path, error);
  }
}

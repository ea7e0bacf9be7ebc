import { existsSync, renameSync, rmSync } from "node:fs";
import { UserError } from "../../model/errors.ts";
import { VERSION } from "../../model/version.ts";
import { isAlive } from "../../platform/owner.ts";
import { connect, formatOf, hasTable, isBlank, type Store, useWriteAheadLog } from "./connection.ts";
import { upgradeFormat1 } from "./format-1.ts";
import { FORMAT_VERSION } from "./schema.ts";

export interface Migration {
  from: number;
  backup: string;
}

function isOlder(store: Store): boolean {
  if (isBlank(store) || formatOf(store) >= FORMAT_VERSION) return false;
  if (formatOf(store) >= 0 && hasTable(store, "slots")) return true;
  throw new UserError(`${store.filename} is a database that no niceeval wrote.`, {
    fix: "Move that file away to start a new store.",
  });
}

/** The tables tell the format, since a store that was restored from an SQL dump has lost its number. */
export function upgrade(store: Store): void {
  if (!hasTable(store, "journal")) upgradeFormat1(store);
  store.run(`PRAGMA user_version = ${FORMAT_VERSION}`);
  store.run("INSERT OR REPLACE INTO meta VALUES ('producer', ?)", [VERSION]);
}

/** The niceeval that is making such a run could store no more of it in the new tables. */
function refuseDuringRun(store: Store): void {
  const open = store.query<{ id: string; owner: string }, []>("SELECT id, owner FROM runs WHERE owner NOT NULL").all();
  const live = open.find(({ owner }) => isAlive(owner));
  if (!live) return;
  throw new UserError(`An older niceeval is still making the run ${live.id}, so its store cannot be changed yet.`, {
    code: "store",
    fix: "Try again when that run has finished.",
  });
}

/** A name beside `path` that no file has. */
export function unusedName(path: string, label: string): string {
  let name = `${path}.${label}.bak`;
  for (let n = 2; existsSync(name); n++) name = `${path}.${label}.${n}.bak`;
  return name;
}

/** It gets its name only once it is whole. A second connection makes it, since the first is in a transaction. */
function backUp(path: string, format: number): string {
  const draft = `${path}.backup.tmp`;
  const backup = unusedName(path, `format-${format}`);
  using source = connect(path, { readonly: true });
  rmSync(draft, { force: true });
  try {
    source.run("VACUUM INTO ?", [draft]);
    renameSync(draft, backup);
  } finally {
    rmSync(draft, { force: true });
  }
  return backup;
}

/**
 * Brings the store at `path` up to date, after copying it. It is one transaction, so a crash leaves the old store, and of
 * several processes that try at once, one does it while the others wait. Undefined when it is not older.
 */
export function migrateStore(path: string): Migration | undefined {
  using store = connect(path, { readwrite: true });
  if (!isOlder(store)) return undefined;
  useWriteAheadLog(store);
  return store
    .transaction(() => {
      if (!isOlder(store)) return undefined;
      refuseDuringRun(store);
      const from = formatOf(store);
      const backup = backUp(path, from);
      upgrade(store);
      return { from, backup };
    })
    .immediate();
}

/** Brings a copy up to date, which nobody else uses and which needs no backup. */
export function migrateCopy(path: string): void {
  using store = connect(path, { readwrite: true });
  if (isOlder(store)) store.transaction(upgrade)(store);
}

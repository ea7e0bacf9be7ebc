import { Database } from "bun:sqlite";
import { existsSync } from "node:fs";
import { UserError } from "../../model/errors.ts";
import { VERSION } from "../../model/version.ts";
import { explained, formatOf, isBlank, type Store, useWriteAheadLog } from "./connection.ts";
import { commit } from "./write.ts";

/** The step at index 0 turns format 1 into format 2, and so on. Add one with each rise of `FORMAT_VERSION`. */
export const MIGRATIONS: readonly ((store: Store) => void)[] = [];

export interface Migration {
  from: number;
  to: number;
  backup: string;
}

/** Brings the store at `path` up to date in one transaction, after copying it. Undefined when it is not older. */
export function migrateStore(path: string, migrations = MIGRATIONS): Migration | undefined {
  return explained(path, () => {
    using store = new Database(path, { readwrite: true });
    const from = formatOf(store);
    const to = migrations.length + 2;
    if (isBlank(store) || from >= to) return undefined;
    if (from < 0 || !store.query("SELECT 1 FROM sqlite_schema WHERE name = 'slots'").get()) {
      throw new UserError(`${path} is a database that no niceeval wrote.`, {
        fix: "Move that file away to start a new store.",
      });
    }

    let backup = `${path}.format-${from}.bak`;
    for (let n = 2; existsSync(backup); n++) backup = `${path}.format-${from}.${n}.bak`;
    store.run("VACUUM INTO ?", [backup]);
    useWriteAheadLog(store);
    commit(store, () => {
      // Read again under the lock, in case another migration came first. Format 0 has the tables of format 1.
      for (const step of migrations.slice(Math.max(0, formatOf(store) - 1))) step(store);
      store.run(`PRAGMA user_version = ${to}`);
      store.run("UPDATE meta SET value = ? WHERE key = 'producer'", [VERSION]);
    });
    return { from, to, backup };
  });
}

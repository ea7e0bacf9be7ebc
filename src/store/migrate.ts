import { Database } from "bun:sqlite";
import { existsSync } from "node:fs";
import { UserError } from "../model/errors.ts";
import { VERSION } from "../model/version.ts";
import { explained, formatOf, type Store } from "./store.ts";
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
    const to = migrations.length + 1;
    // Format 0 is a store whose creation was cut short.
    if (from === 0 || from >= to) return undefined;
    if (from < 0) throw new UserError(`The store ${path} has format ${from}, which no niceeval ever wrote.`);

    let backup = `${path}.format-${from}.bak`;
    for (let n = 2; existsSync(backup); n++) backup = `${path}.format-${from}.${n}.bak`;
    store.run("VACUUM INTO ?", [backup]);
    commit(store, () => {
      // Read again under the lock, in case another migration came first.
      for (const step of migrations.slice(formatOf(store) - 1)) step(store);
      store.run(`PRAGMA user_version = ${to}`);
      store.run("UPDATE meta SET value = ? WHERE key = 'producer'", [VERSION]);
    });
    return { from, to, backup };
  });
}

import { existsSync } from "node:fs";
import type { Command } from "commander";
import { resultsRoot } from "../project/root.ts";
import { migrateStore } from "../store/db/migrate.ts";
import { FORMAT_VERSION } from "../store/db/schema.ts";
import { readStore, storePath } from "../store/db/store.ts";

export function declare(command: Command): void {
  command.action(() => {
    const root = resultsRoot();
    const path = storePath(root);
    if (!existsSync(path)) return console.log(`There is no store at ${path}, so there is nothing to migrate.`);
    const done = migrateStore(path);
    // This refuses a store of a newer format.
    readStore(root).close();
    console.log(
      done
        ? `Migrated the store from format ${done.from} to ${done.to}. The old one is kept as ${done.backup}`
        : `The store is up to date, at format ${FORMAT_VERSION}. There is nothing to migrate.`,
    );
  });
}

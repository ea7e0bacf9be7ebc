import { existsSync } from "node:fs";
import type { Command } from "commander";
import { resultsRoot } from "../project/root.ts";
import { FORMAT_VERSION } from "../store/db/schema.ts";
import { storePath, writeStore } from "../store/db/store.ts";

export function declare(command: Command): void {
  command.action(() => {
    const root = resultsRoot();
    const path = storePath(root);
    if (!existsSync(path)) return console.log(`There is no store at ${path}, so there is nothing to migrate.`);
    writeStore(root).close();
    console.log(`The store is up to date, at format ${FORMAT_VERSION}.`);
  });
}

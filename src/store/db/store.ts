import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { UserError } from "../../model/errors.ts";
import { VERSION } from "../../model/version.ts";
import { connect, explained, formatOf, isBlank, isUnwritable, type Store, useWriteAheadLog } from "./connection.ts";
import { FORMAT_VERSION, PAGE_BYTES, SCHEMA } from "./schema.ts";

export { explained, type Store };

/** The log is folded into the database, and synced, at this size. What is left of it delays the exit. */
const LOG_BYTES = 4 * 1024 * 1024;

export function storePath(root: string): string {
  return join(root, ".niceeval", "results.db");
}

/** Opens a project's store for reading. A project without results reads as an empty store. */
export function readStore(root: string): Store {
  const path = storePath(root);
  if (!existsSync(path)) return createStore(":memory:");
  return explained(path, () => {
    try {
      return readAt(path);
    } catch (error) {
      if (!isUnwritable(error) && !(error instanceof UserError && error.code === "store")) throw error;
      const { privateCopy } = require("./private-copy.ts") as typeof import("./private-copy.ts");
      return readAt(privateCopy(path));
    }
  });
}

function readAt(path: string): Store {
  const store = connect(path, { readonly: true });
  // Its creation was cut short, or is still under way.
  if (isBlank(store)) {
    store.close();
    return createStore(":memory:");
  }
  return upToDate(store);
}

/** Opens a project's store for writing, and makes it if there is none. */
export function writeStore(root: string): Store {
  const path = storePath(root);
  return explained(path, () => {
    if (mkdirSync(dirname(path), { recursive: true })) writeFileSync(join(dirname(path), ".gitignore"), "*\n");
    const store = createStore(path);
    inodes.set(store, inodeAt(path));
    return store;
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
  return upToDate(store);
}

const inodes = new WeakMap<Store, bigint | undefined>();

function inodeAt(path: string): bigint | undefined {
  return statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
}

/** Whether the file of a store that is open for writing was removed or replaced. Commits to it succeed, and are lost. */
export function isRemoved(store: Store): boolean {
  return inodes.has(store) && inodes.get(store) !== inodeAt(store.filename);
}

/** Migrates an older store where it is, and refuses a newer one. */
function upToDate(store: Store): Store {
  const format = formatOf(store);
  if (format === FORMAT_VERSION) return store;
  if (format < FORMAT_VERSION) {
    // Loaded only now, since it brings every schema with it.
    const { migrateStore } = require("./migrate.ts") as typeof import("./migrate.ts");
    const done = migrateStore(store.filename);
    if (done)
      console.error(`The store was brought up to format ${FORMAT_VERSION}. The old one is kept as ${done.backup}`);
    return store;
  }
  const producer = store.query<{ value: string }, []>("SELECT value FROM meta WHERE key = 'producer'").get()?.value;
  throw new UserError(
    `The store ${store.filename} has format ${format}, written by niceeval ${producer}; this is ${VERSION}, which reads format ${FORMAT_VERSION} (unsupported).`,
    { code: "unsupported", fix: `Use niceeval ${producer} or later.` },
  );
}

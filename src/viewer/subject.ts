import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { newestFirst } from "../analysis/pages/runs.ts";
import { countSummary } from "../analysis/results.ts";
import { UserError } from "../model/errors.ts";
import { writeWhole } from "../platform/whole-file.ts";
import { findProjectRoot, resultsRoot } from "../project/root.ts";
import { explained, readStore, type Store, storePath } from "../store/db/store.ts";
import { exportRuns } from "../store/portable/export.ts";
import { keepSummary, openExports } from "../store/portable/open-exports.ts";
import type { StoredRun } from "../store/read/runs.ts";
import { type Definitions, type Problem, projectDefinitions } from "./definitions.ts";

/** What is being viewed. */
export interface Subject {
  /** The project's name or folder, or the files' names. */
  name: string;
  /** Files that were given but could not be read. */
  unreadable: Problem[];
  /** Calls `read` on the results as they are at one moment. */
  withStore<T>(read: (store: Store) => T | Promise<T>): Promise<T>;
  /** Absent for exported files, which may come from any project. */
  definitions?: Definitions;
  /** The project whose labels it reads and writes. Only a served project has one. */
  labelsRoot?: string;
}

/**
 * The project's results. A live subject opens the store for each read, so that it follows one that is made, migrated
 * or deleted meanwhile. Otherwise every read sees the moment of the first.
 */
export function projectSubject({ live }: { live: boolean }): Subject {
  const root = resultsRoot();
  function snapshot(): Store {
    const store = readStore(root);
    store.run("BEGIN");
    return store;
  }
  // Opened in either case, so that a store which cannot be read is an error at once.
  const first = snapshot();
  // The name that the last run recorded, since asking the config would run the project's code.
  const named = explained(storePath(root), () => newestFirst(first)[0]?.header.project);
  if (live) first.close();
  return {
    name: named || basename(root),
    unreadable: [],
    async withStore(read) {
      using own = live ? snapshot() : undefined;
      try {
        return await read(own ?? first);
      } catch (error) {
        return explained(storePath(root), () => {
          throw error;
        });
      }
    },
    definitions: findProjectRoot() ? projectDefinitions(root) : undefined,
    labelsRoot: live ? root : undefined,
  };
}

export function filesSubject(paths: string[]): Subject {
  const { store, files, unreadable } = openExports(paths);
  const problems = unreadable.map(({ reason, remedy }) => ({ message: reason, fix: remedy }));
  if (files.length === 0) {
    throw new UserError(problems.map(({ message }) => message).join("\n"), {
      fix: [...new Set(problems.map(({ fix }) => fix))].join("\n"),
    });
  }
  // Nothing else writes to this store, and one open transaction spares each query the cost of its own.
  store.run("BEGIN");
  for (const run of newestFirst(store)) keepSummary(store, run.key, countSummary(store, run));
  return {
    name: files.map(({ path }) => basename(path)).join(", "),
    unreadable: problems,
    withStore: async (read) => read(store),
  };
}

/** Some runs in a store of their own, so that nothing from any other can reach a page that is shared. */
export async function runsAlone(
  { name, unreadable, withStore }: Subject,
  runs: readonly StoredRun[],
): Promise<Subject> {
  const folder = mkdtempSync(join(tmpdir(), "niceeval-view-"));
  try {
    const file = join(folder, "run.jsonl");
    await withStore((store) => writeWhole(file, (write) => exportRuns(store, runs, write)));
    return { ...filesSubject([file]), name, unreadable };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

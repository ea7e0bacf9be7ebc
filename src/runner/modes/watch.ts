import { type FSWatcher, readdirSync, watch as watchFolder } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Catalog } from "../../model/catalog.ts";
import { type Fingerprint, pathsOf } from "../../model/fingerprint.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import { hashPath } from "../../project/fingerprint/hash-path.ts";
import { DEPENDENCY_FOLDER } from "../../project/pin/tree.ts";
import { CONFIG_FILE } from "../../project/root.ts";
import type { Listener } from "../../report/events.ts";
import { writeStore } from "../../store/db/store.ts";
import { carryOut, endWith, type Invocation, load, newIdentity } from "../invocation.ts";
import type { PlannedRun } from "../plan/plan.ts";
import { planFor, type Wanted } from "../plan/prepare.ts";

/** Editors save in several steps. */
const SETTLE_MS = 100;
/** Runs that each change their own pin would follow one another for ever. */
const MOST_UNSETTLED = 3;

/** `exp --watch`: runs everything once, and after each save the evals whose fingerprint or files it changed. */
export async function watch(first: Invocation, newOutput: () => Listener): Promise<number> {
  const { root, stop } = first;
  const store = writeStore(root);
  const seen = new Map<string, { fingerprint: Fingerprint; files: Record<string, string> }>();
  const watchers = new Map<string, FSWatcher>();
  let saved = Promise.withResolvers<void>();
  let settings = "";
  let lastError = "";
  let unsettled = 0;
  stop.interrupt.addEventListener("abort", () => saved.resolve());

  function watchOne(folder: string): void {
    if (watchers.has(folder)) return;
    try {
      const watcher = watchFolder(folder, (_, name) => DEPENDENCY_FOLDER.test(name ?? "") || saved.resolve());
      watchers.set(
        folder,
        watcher.on("error", () => watchers.delete(folder)),
      );
    } catch {
      // It has gone since it was listed.
    }
  }

  function watchTree(folder: string): void {
    watchOne(folder);
    try {
      for (const entry of readdirSync(folder, { withFileTypes: true }))
        if (entry.isDirectory() && !entry.name.startsWith(".") && !DEPENDENCY_FOLDER.test(entry.name))
          watchTree(join(folder, entry.name));
    } catch {
      // It has gone since it was listed, or is not ours to read.
    }
  }

  /** What is imported, loaded or pinned may lie outside the project, or in a hidden folder. */
  function watchDependencies({ ingredients }: Catalog, plan: PlannedRun[]): void {
    const named = Object.values(ingredients).flatMap((each) =>
      ["file", "data", "list", "rows"].flatMap((kind) => pathsOf(each, kind)),
    );
    const pinned = [...new Set(plan.map(({ pin }) => pin))].flatMap((pin) => [...(pin?.files.hashes().keys() ?? [])]);
    for (const folder of new Set([...named, ...pinned].map(dirname))) watchOne(resolve(root, folder));
  }

  const affected: Wanted = (experimentId, { entry, fingerprint }) => {
    const before = seen.get(`${experimentId}\0${entry.id}`);
    return (
      before?.fingerprint !== fingerprint ||
      Object.entries(before.files).some(([path, hash]) => hashPath(resolve(root, path)) !== hash)
    );
  };

  /** Returns whether it had anything to say. */
  async function pass(given: Listener | undefined): Promise<boolean> {
    let output = given;
    const emit: Listener = (event) => {
      if (event.type === "recorded") {
        const { run, evalId, result } = event.slot;
        Object.assign(seen.get(`${run.experimentId}\0${evalId}`)?.files ?? {}, result.files);
      }
      if (event.type === "end") unsettled = event.runs.some(({ header }) => header.pinMoved) ? unsettled + 1 : 0;
      // A save that affects nothing prints nothing.
      if (event.type === "start" || event.type === "stopped") output ??= newOutput();
      output?.(event);
    };
    const invocation = { ...first, emit, identity: newIdentity() };
    try {
      loadEnvFile(root);
      // Neither is part of a fingerprint, but saving one is a reason to run everything.
      const now = hashPath(join(root, CONFIG_FILE)) + hashPath(join(root, ".env"));
      if (now !== settings) seen.clear();
      settings = now;
      const loaded = await load(invocation);
      try {
        const all = await planFor(invocation, store, loaded, affected);
        watchDependencies(loaded.catalog, all);
        const plan = all.filter(({ evals }) => evals.length > 0);
        // Even those that will not be reached, or a run that stops early and writes a file would start again for ever.
        for (const { experiment, evals } of plan)
          for (const { entry, fingerprint } of evals)
            seen.set(`${experiment.id}\0${entry.id}`, { fingerprint, files: {} });
        if (plan.length > 0) await carryOut(invocation, store, loaded, plan);
      } finally {
        loaded.close();
      }
      lastError = "";
    } catch (error) {
      // Writing the output to a file in the project is a save too, which must not repeat the error for ever.
      if (String(error) !== lastError) endWith(error, invocation);
      lastError = String(error);
    }
    return output !== undefined;
  }

  for (let output: Listener | undefined = first.emit; !stop.interrupt.aborted; output = undefined) {
    saved = Promise.withResolvers();
    for (const watcher of watchers.values()) watcher.close();
    watchers.clear();
    watchTree(root);
    if ((await pass(output)) && !stop.interrupt.aborted) console.error("\nWatching for changes. Ctrl-C ends it.");
    if (unsettled >= MOST_UNSETTLED) {
      console.error("Files changed during each of the last runs, so the next one waits for another save.");
      await Bun.sleep(SETTLE_MS);
      if (!stop.interrupt.aborted) saved = Promise.withResolvers();
    }
    await saved.promise;
    await Bun.sleep(SETTLE_MS);
  }
  store.close();
  return 130;
}

import { AsyncLocalStorage } from "node:async_hooks";
import { dirname, resolve } from "node:path";
import type { SourceLocation } from "../model/errors.ts";
import { projectFrames, projectPath, projectRoot } from "./call-site.ts";
import { attemptScope } from "./scope.ts";

/** What modules loaded at their top level: hashes by absolute path, by the absolute path of the module. */
export const dataLoads = new Map<string, Map<string, string>>();

/** The absolute path of the file that each row of a loaded list came from. */
export const rowOrigins = new WeakMap<object, string>();

const listed = new WeakSet<object>();

function noteRows(path: string, value: unknown): void {
  if (typeof value !== "object" || value === null || listed.has(value)) return;
  listed.add(value);
  for (const list of Array.isArray(value) ? [value] : Object.values(value).filter(Array.isArray))
    for (const row of list) if (typeof row === "object" && row !== null) rowOrigins.set(row, path);
}

/** By experiment: what its `setup` loaded. That comes too late for a fingerprint, so each attempt records it. */
export const setupFiles = new Map<string, Record<string, string>>();
const setupLoads = new AsyncLocalStorage<Record<string, string>>();

export function notingLoads<T>(experimentId: string, setup: () => T): T {
  const files = {};
  setupFiles.set(experimentId, files);
  return setupLoads.run(files, setup);
}

export interface ProjectFile {
  /** Absolute. */
  path: string;
  /** Makes the file's content part of what the result depends on. `value` is what was parsed from it, if anything. */
  used(hash: string, value?: unknown): void;
}

/**
 * Resolves a path that project code named: `./` and `../` from the eval file, others from the project root.
 * Call it before the first `await`, while the caller is still on the stack.
 */
export function projectFile(path: string | URL): ProjectFile {
  const attempt = attemptScope.getStore();
  const setup = setupLoads.getStore();
  const caller = attempt?.evalFile ?? callingModule(projectFrames(new Error().stack));
  const absolute =
    path instanceof URL || path.startsWith("file://")
      ? Bun.fileURLToPath(path)
      : resolve(/^\.\.?([\\/]|$)/.test(path) && caller ? dirname(caller) : projectRoot, path);
  return {
    path: absolute,
    used(hash, value) {
      if (setup && !attempt) return void Object.assign(setup, { [projectPath(absolute)]: hash });
      if (attempt) return attempt.usedFile(absolute, hash);
      // A load that cannot be traced to a module counts for every eval.
      dataLoads.getOrInsertComputed(caller ?? projectRoot, () => new Map()).set(absolute, hash);
      noteRows(absolute, value);
    },
  };
}

function callingModule(frames: SourceLocation[]): string | undefined {
  const frame = frames.find(({ file }) => /[./]eval\.\w+$/.test(file)) ?? frames[0];
  return frame && resolve(projectRoot, frame.file);
}

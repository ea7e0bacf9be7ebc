import { AsyncLocalStorage } from "node:async_hooks";
import { dirname, resolve } from "node:path";
import type { SourceLocation } from "../model/errors.ts";
import { projectFrames, projectPath, projectRoot } from "./call-site.ts";
import { noteLoad } from "./fingerprint/cached-loads.ts";
import { attemptScope } from "./scope.ts";

/** A data file that a module loaded at its top level. */
export interface DataLoad {
  path: string;
  hash: string;
  value: unknown;
}

/** Top-level loads by the absolute path of the module that made them. */
export const dataLoads = new Map<string, DataLoad[]>();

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
  const frames = projectFrames(new Error().stack);
  const caller = attempt?.evalFile ?? callingModule(frames);
  const absolute =
    path instanceof URL || path.startsWith("file://")
      ? Bun.fileURLToPath(path)
      : resolve(/^\.\.?([\\/]|$)/.test(path) && caller ? dirname(caller) : projectRoot, path);
  return {
    path: absolute,
    used(hash, value) {
      if (setup && !attempt) return void Object.assign(setup, { [projectPath(absolute)]: hash });
      // A load that cannot be traced to a module counts for every eval.
      const module = caller ?? projectRoot;
      if (frames[0]) noteLoad(frames[0], attempt ?? module, absolute, hash);
      if (attempt) attempt.usedFile(absolute, hash);
      else dataLoads.getOrInsertComputed(module, () => []).push({ path: absolute, hash, value });
    },
  };
}

function callingModule(frames: SourceLocation[]): string | undefined {
  const frame = frames.find(({ file }) => /[./]eval\.\w+$/.test(file)) ?? frames[0];
  return frame && resolve(projectRoot, frame.file);
}

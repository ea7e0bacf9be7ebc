// `policy ??= await loadText("policy.md")` loads for the first eval that gets there, and serves all the others unseen.
import { join } from "node:path";
import type { SourceLocation } from "../../model/errors.ts";
import { projectPath, projectRoot } from "../call-site.ts";
import { importClosure } from "./closure.ts";

/** A line of project code that has loaded data. */
interface LoadingLine {
  /** Absolute. */
  module: string;
  files: Record<string, string>;
  /** Those that ran it: attempts, and modules at their top level. */
  attempts: WeakSet<object>;
  modules: Set<string>;
  first: object | string;
}

/** Null for a line that gives each caller files of its own, and so is no cache. */
const lines = new Map<string, LoadingLine | null>();
const reachable = new Map<string, Set<string>>();

/** `by` is the attempt that ran the line, or the module whose top level did. */
export function noteLoad({ file, line }: SourceLocation, by: object | string, path: string, hash: string): void {
  const key = `${file}:${line}`;
  const known = lines.getOrInsertComputed(key, () => ({
    module: join(projectRoot, file),
    files: {},
    attempts: new WeakSet(),
    modules: new Set(),
    first: by,
  }));
  if (!known) return;
  const name = projectPath(path);
  if (by !== known.first && !(name in known.files)) lines.set(key, null);
  known.files[name] ??= hash;
  if (typeof by === "string") known.modules.add(by);
  else known.attempts.add(by);
}

/** The files of lines that this attempt could reach from `entries` and never ran, since a cache may have answered it. */
export function cachedFiles(attempt: object, entries: string[]): Record<string, string> | undefined {
  let files: Record<string, string> | undefined;
  const reaches = (module: string): boolean => entries.some((entry) => modulesOf(entry).has(module));
  for (const line of lines.values()) {
    if (line && !line.attempts.has(attempt) && reaches(line.module) && !line.modules.values().some(reaches))
      files = { ...files, ...line.files };
  }
  return files;
}

function modulesOf(entry: string): Set<string> {
  return reachable.getOrInsertComputed(entry, () => new Set(importClosure(entry).map(({ path }) => path)));
}

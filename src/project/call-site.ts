import { isAbsolute, join, relative, sep } from "node:path";
import type { SourceLocation } from "../model/errors.ts";

/** The executor starts in the project root. This holds even after project code changes directory. */
export const projectRoot: string = process.cwd();

/** niceeval's own frames: a virtual folder in the binary, `src/` when run from source. */
const OWN_CODE = Bun.isStandaloneExecutable ? import.meta.dir : join(import.meta.dir, "..");
const FRAME = /^\s+at (?:async )?(?:.*? \()?(?:file:\/\/)?(.+?):(\d+)(?::\d+)?\)?$/gm;

/** A path as it is stored and shown: relative to the project root, with forward slashes. */
export function projectPath(path: string): string {
  return relative(projectRoot, path).replaceAll(sep, "/");
}

/** The frames of a stack that lie in the user's own files, innermost first. */
export function projectFrames(stack: string | undefined): SourceLocation[] {
  const frames: SourceLocation[] = [];
  for (const [, path = "", line] of stack?.matchAll(FRAME) ?? []) {
    if (!isAbsolute(path) || path.startsWith(OWN_CODE) || path.includes(`${sep}node_modules${sep}`)) continue;
    frames.push({ file: projectPath(path), line: Number(line) });
  }
  return frames;
}

const siteByStack = new Map<string, SourceLocation | undefined>();

/**
 * The line of project code that led to this call. Each frame costs a microsecond, so a caller on the hot path names the
 * function that project code calls, or one that lies `depth` - 1 frames below it.
 */
export function callSite(entry?: CallableFunction, depth = 1): SourceLocation | undefined {
  const holder = { stack: "" };
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = entry ? depth : 16;
  Error.captureStackTrace(holder, entry);
  Error.stackTraceLimit = limit;
  const { stack } = holder;
  if (!siteByStack.has(stack)) siteByStack.set(stack, projectFrames(stack)[0]);
  return siteByStack.get(stack) ?? (entry && callSite());
}

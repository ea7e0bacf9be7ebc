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

/**
 * The frames of a stack that lie in the user's own files, innermost first. With `direct`, only those that did not get
 * here through niceeval, as a test gets to its agent.
 */
export function projectFrames(stack: string | undefined, direct = false): SourceLocation[] {
  const frames: SourceLocation[] = [];
  for (const [, written = "", line] of stack?.matchAll(FRAME) ?? []) {
    // On Windows a frame may have either kind of slash.
    const path = written.replaceAll("/", sep);
    const isOwn = path.startsWith(OWN_CODE);
    if (isOwn && direct) break;
    if (isOwn || !isAbsolute(path) || path.includes(`${sep}node_modules${sep}`)) continue;
    frames.push({ file: projectPath(path), line: Number(line) });
  }
  return frames;
}

function stackBelow(entry: CallableFunction | undefined, depth: number): string {
  const holder = { stack: "" };
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = depth;
  Error.captureStackTrace(holder, entry);
  Error.stackTraceLimit = limit;
  return holder.stack;
}

/** The project's frames that called `entry`, by themselves or through a package. */
export function callerFrames(entry: CallableFunction): SourceLocation[] {
  return projectFrames(stackBelow(entry, 16), true);
}

/** Whether the nearest code that led to this call of `entry`, past the runtime's own modules, is niceeval's. */
export function isCalledByNiceeval(entry: CallableFunction): boolean {
  const paths = stackBelow(entry, 16)
    .matchAll(FRAME)
    .map(([, written = ""]) => written.replaceAll("/", sep));
  return paths.find(isAbsolute)?.startsWith(OWN_CODE) ?? false;
}

const innermost = (stack: string | undefined): SourceLocation | undefined => projectFrames(stack)[0];
const siteByStack = new Map<string, SourceLocation | undefined>();

/**
 * The line of project code that led to this call. Each frame costs a microsecond, so a caller on the hot path names the
 * function that project code calls, or one that lies `depth` - 1 frames below it.
 */
export function callSite(entry?: CallableFunction, depth = 1): SourceLocation | undefined {
  const stack = stackBelow(entry, entry ? depth : 16);
  return siteByStack.getOrInsertComputed(stack, innermost) ?? (entry && callSite());
}

/** A place that is worked out only if it is asked for. */
export type Site = () => SourceLocation | undefined;

/** `callSite` for a place that only an error will show. Turning frames into text is most of the cost, and is put off. */
export function callSiteOnDemand(): Site {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 6;
  const error = new Error();
  Error.stackTraceLimit = limit;
  return () => innermost(error.stack);
}

import { readFileSync, statSync } from "node:fs";
import { dirname, extname, isAbsolute, sep } from "node:path";
import { contentHash } from "../../model/hash.ts";
import { projectPath } from "../call-site.ts";

export interface SourceFile {
  /** Absolute. */
  path: string;
  /** Relative to the project root. */
  name: string;
  hash: string;
  /** Of a script. */
  text: string | undefined;
  imports: string[];
}

export interface Script {
  text: string;
  loader: Bun.JavaScriptLoader;
  /** What it imports, as it is written. */
  specifiers: string[];
}

export const MAX_STORED_SOURCE = 1024 * 1024;

const LOADERS: Record<string, Bun.JavaScriptLoader> = {
  ".ts": "ts",
  ".mts": "ts",
  ".cts": "ts",
  ".tsx": "tsx",
  ".js": "jsx",
  ".mjs": "jsx",
  ".cjs": "jsx",
  ".jsx": "jsx",
};

const transpilers: Partial<Record<Bun.JavaScriptLoader, Bun.Transpiler>> = {};
const files = new Map<string, SourceFile>();
const scripts: Script[] = [];

/** Those in any closure so far. */
export const scriptsRead = (): readonly Script[] => scripts;

/** A file and the project files that it imports, however indirectly. Packages are covered by the lockfile instead. */
export function importClosure(entry: string): SourceFile[] {
  const paths = new Set([Bun.resolveSync(entry, "/")]);
  const closure: SourceFile[] = [];
  for (const path of paths) {
    const file = files.getOrInsertComputed(path, read);
    closure.push(file);
    for (const imported of file.imports) paths.add(imported);
  }
  return closure;
}

function read(path: string): SourceFile {
  const bytes = readFileSync(path);
  // What was imported may be older than this text, and its result must not pass for this text's.
  const { mtimeMs } = statSync(path);
  const savedMeanwhile = mtimeMs > performance.timeOrigin && mtimeMs <= Date.now() + 1;
  const loader = LOADERS[extname(path)];
  const text = loader && bytes.toString();
  const specifiers = text ? specifiersIn(text, loader) : [];
  if (text) scripts.push({ text, loader, specifiers });
  return {
    path,
    name: projectPath(path),
    hash: contentHash(savedMeanwhile ? `${bytes}${mtimeMs}` : bytes),
    text,
    imports: specifiers.flatMap((specifier) => resolved(specifier, dirname(path))),
  };
}

function specifiersIn(text: string, loader: Bun.JavaScriptLoader): string[] {
  transpilers[loader] ??= new Bun.Transpiler({ loader });
  try {
    return transpilers[loader].scanImports(text.replace(/^#!/, "//")).map(({ path }) => path);
  } catch {
    // Loading it reports the syntax error.
    return [];
  }
}

function resolved(specifier: string, folder: string): string[] {
  if (/^niceeval(\/|$)/.test(specifier)) return [];
  try {
    const path = Bun.resolveSync(specifier, folder).replace(/\?.*/, "");
    return isAbsolute(path) && !path.includes(`${sep}node_modules${sep}`) ? [path] : [];
  } catch {
    // Loading it reports the missing module, if that import is ever reached.
    return [];
  }
}

// A file that an eval reads for itself, with `node:fs` or `Bun.file`, is data that it loaded like any other.
import { readFileSync, statSync } from "node:fs";
import { resolve, sep } from "node:path";
import { callerFrames, projectRoot } from "../call-site.ts";
import { projectFile } from "../files.ts";
import { repositoryOf } from "../root.ts";
import { attemptScope } from "../scope.ts";
import { hashPath } from "./hash-path.ts";

const NOT_DATA = /(^|[\\/])(node_modules|\.git|\.niceeval|\.env(\.[^\\/]*)?)([\\/]|$)/;
const top = `${repositoryOf(projectRoot) ?? projectRoot}${sep}`;
/** Each file as it was when it was first read. */
const hashes = new Map<string, string>();
let loading = false;

/** While `load` runs, what any module reads counts. At other times only an eval's reads do: an agent has its `version`. */
export async function notingTopLevelReads<T>(load: () => Promise<T>): Promise<T> {
  loading = true;
  try {
    return await load();
  } finally {
    loading = false;
  }
}

export function watchReads(): void {
  const fs = require("node:fs");
  watch(fs, "readFileSync");
  watch(fs, "readFile");
  watch(fs, "createReadStream");
  watch(fs.promises, "readFile");
  watch(Bun, "file");
  require("node:module").syncBuiltinESMExports();
}

function watch(owner: object, name: string): void {
  const apply = (read: CallableFunction, self: unknown, given: unknown[]): unknown => {
    if (loading || attemptScope.getStore()) note(given[0], apply);
    return Reflect.apply(read, self, given);
  };
  Reflect.set(owner, name, new Proxy(Reflect.get(owner, name), { apply }));
}

function note(target: unknown, entry: CallableFunction): void {
  const given = target instanceof URL && target.protocol === "file:" ? Bun.fileURLToPath(target) : target;
  if (typeof given !== "string") return;
  const path = resolve(given);
  if (!path.startsWith(top) || NOT_DATA.test(path.slice(top.length))) return;
  const frames = callerFrames(entry);
  if (loading ? frames.length === 0 : !frames.some(({ file }) => file.startsWith("evals/"))) return;
  try {
    // What was written since this process started is an attempt's output, and no input.
    const stat = statSync(path);
    if (!hashes.has(path) && (!stat.isFile() || stat.mtimeMs > performance.timeOrigin)) return;
    projectFile(path).used(hashes.getOrInsertComputed(path, hashPath), loading ? jsonIn(path) : undefined);
  } catch {
    // The read itself reports a file that is missing or closed to us.
  }
}

/** Lets `defineEvals` find its rows in the file, so that each counts for its own eval alone. */
function jsonIn(path: string): unknown {
  const parse = path.endsWith(".jsonl") ? Bun.JSONL.parse : path.endsWith(".json") && JSON.parse;
  try {
    return parse ? parse(readFileSync(path, "utf8")) : undefined;
  } catch {
    return undefined;
  }
}

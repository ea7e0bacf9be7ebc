import { createReadStream, lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { join, posix } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { UserError } from "../model/errors.ts";
import { quote } from "../text/shell-quote.ts";
import type { Machine } from "./driver.ts";
import type { FileOptions } from "./sandbox.ts";
import { canUseRootShell, expectSuccess, inPiecesOf, runAsRoot, runScript } from "./script.ts";

/** Something to put in a sandbox at `path`, which is absolute. */
export type Entry = { path: string; mode: number; mtime?: Date } & (
  | { type: "file"; content: Buffer }
  | { type: "file"; source: string; size: number }
  | { type: "directory" }
  | { type: "symlink"; target: string }
);

/** A host file, or all that is in a host folder, as entries at `to`. Links inside a folder stay links. */
export function hostEntries(from: string, to: string, skip: (path: string) => boolean = () => false): Entry[] {
  const entries: Entry[] = [];
  const visit = (source: string, path: string): void => {
    const stats = source === from ? statSync(source) : lstatSync(source);
    const mode = stats.mode & 0o777;
    if (stats.isFile()) entries.push({ type: "file", path, mode, source, size: stats.size });
    if (stats.isSymbolicLink()) entries.push({ type: "symlink", path, mode, target: readlinkSync(source) });
    if (!stats.isDirectory()) return;
    // The folder that receives them keeps its own mode.
    if (source !== from) entries.push({ type: "directory", path, mode });
    for (const name of readdirSync(source).sort()) {
      if (!skip(join(source, name))) visit(join(source, name), posix.join(path, name));
    }
  };
  visit(from, to);
  return entries;
}

/** A tar stream that reads each file only when its turn comes. */
export async function pack(entries: readonly Entry[]): Promise<Readable> {
  const archive = (await import("tar-stream")).pack();
  const fill = async (): Promise<void> => {
    for (const entry of entries) {
      const header = { name: `.${entry.path}`, mode: entry.mode, type: entry.type, mtime: entry.mtime };
      if ("source" in entry && entry.size > 2 ** 20) {
        await pipeline(createReadStream(entry.source), archive.entry({ ...header, size: entry.size }));
        continue;
      }
      const linkname = "target" in entry ? entry.target : undefined;
      const content = "source" in entry ? readFileSync(entry.source) : "content" in entry ? entry.content : "";
      await new Promise((written) => archive.entry({ ...header, linkname }, content, written));
    }
    archive.finalize();
  };
  fill().catch((error) => archive.destroy(error));
  // Each write to a sandbox has a cost of its own, and a tar stream comes in very small ones.
  return Readable.from(inPiecesOf(2 ** 17, archive as AsyncIterable<Buffer>), { objectMode: false });
}

/** An archive up to this size is quicker as part of a script than as a program's input. */
const INLINE_LIMIT = 2 ** 18;

/**
 * Writes from inside the sandbox, so that no link there can lead the host anywhere. With `keepTimes`, the entries that
 * have an `mtime` keep it.
 */
export async function upload(
  machine: Machine,
  entries: readonly Entry[],
  { root = false, keepTimes = false }: FileOptions & { keepTimes?: boolean } = {},
): Promise<void> {
  const [first] = entries;
  if (!first) return;
  for (const { path } of entries) machine.confine?.(path);
  // GNU tar fails when another process makes a missing folder just before it does, as a second upload may.
  const folder = quote(posix.dirname(first.path));
  const makeFolder = `[ -d ${folder} ] || mkdir -p ${folder} 2>/dev/null`;
  const extract = `tar -x${keepTimes ? "" : "m"}opf - -C /`;
  const input = await pack(entries);
  const sizeOf = (entry: Entry): number =>
    "size" in entry ? entry.size : "content" in entry ? entry.content.length : 0;
  const inline =
    canUseRootShell(machine, root) && entries.reduce((sum, entry) => sum + 1024 + sizeOf(entry), 0) < INLINE_LIMIT;
  const result = inline
    ? await runAsRoot(
        machine,
        `${Buffer.from(makeFolder).toString("latin1")}; echo ${Buffer.concat(await input.toArray()).toString("base64")} | base64 -d | ${extract}`,
      )
    : await runScript(machine, `${makeFolder}; exec ${extract}`, { input, root });
  expectSuccess(result, `write ${entries.length > 1 ? "files" : first.path} in the sandbox`);
}

const FILE_LIMIT = 512 * 2 ** 20;
const NO_FILE = 44;
const TOO_LARGE = 45;
const READ = `[ -f "$1" ] || exit ${NO_FILE}
set -- "$1" $(stat -Lc '%a %s' "$1" 2>/dev/null || stat -Lf '%Lp %z' "$1")
[ "$3" -le ${FILE_LIMIT} ] || exit ${TOO_LARGE}
echo "$2"
exec head -c ${FILE_LIMIT} "$1"`;

export async function download(
  machine: Machine,
  path: string,
  { root }: FileOptions = {},
): Promise<{ bytes: Buffer; mode: number }> {
  machine.confine?.(path);
  const result = await runScript(machine, READ, { args: [path], root });
  if (result.exitCode === NO_FILE) throw new UserError(`There is no file ${path} in the sandbox.`, { code: "no-file" });
  if (result.exitCode === TOO_LARGE) {
    throw new UserError(`${path} is larger than 512 MiB, the most that can be read from a sandbox.`, {
      fix: "Check it with a command inside the sandbox.",
    });
  }
  const { stdout } = expectSuccess(result, `read ${path} in the sandbox`);
  const newline = stdout.indexOf("\n");
  return {
    bytes: stdout.subarray(newline + 1),
    mode: Number.parseInt(stdout.toString("latin1", 0, newline), 8) & 0o777,
  };
}

export async function exists(machine: Machine, path: string, { root }: FileOptions = {}): Promise<boolean> {
  machine.confine?.(path);
  const result = await runScript(machine, `[ -e "$1" ] || exit ${NO_FILE}`, { args: [path], root });
  if (result.exitCode === NO_FILE) return false;
  expectSuccess(result, `look for ${path} in the sandbox`);
  return true;
}

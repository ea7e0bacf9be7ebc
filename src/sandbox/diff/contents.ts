// Files of a sandbox as the host holds them, and how they travel each way.
import { isUtf8 } from "node:buffer";
import { once } from "node:events";
import { posix } from "node:path";
import type { Header } from "tar-stream";
import type { Machine } from "../driver.ts";
import { enterFolder } from "../listing.ts";
import { expectSuccess, forAll, runAsRoot, toRaw } from "../script.ts";
import type { Spool } from "../spool.ts";
import { type Entry, upload } from "../transfer.ts";

export interface Content {
  type: "file" | "directory" | "symlink";
  /** Its permissions. */
  mode: number;
  /** When a file was last written, in whole seconds. */
  mtime?: Date;
  /** For a link, its target. */
  read(): Buffer;
}

export const FOLDER: Content = { type: "directory", mode: 0o755, read: () => Buffer.alloc(0) };

/** Bytes as they are stored with an attempt. */
export function storedBytes(bytes: Buffer): { text: string } | { dataBase64: string } {
  return isUtf8(bytes) ? { text: bytes.toString() } : { dataBase64: bytes.toBase64() };
}

export interface Fetched {
  /** By raw path. A file that could not be read is absent. */
  contents: Map<string, Content>;
  /** Whether an absent one was removed after it had been listed. */
  vanished(raw: string): boolean;
}

/** Copies the files and links at the raw `paths`, which start at `folder`, into `spool`. */
export async function fetchContents(machine: Machine, folder: string, paths: string[], spool: Spool): Promise<Fetched> {
  const contents = new Map<string, Content>();
  if (paths.length === 0) return { contents, vanished: () => false };
  const start = spool.size;
  const script = `${enterFolder(folder)}; ${forAll(paths, "tar -cf -")}`;
  const [result, tar] = await Promise.all([
    runAsRoot(machine, script, (chunk) => spool.append(chunk)),
    import("tar-stream"),
  ]);
  if (spool.size === start) expectSuccess(result, `read the files in ${folder}`);

  const archive = tar.extract({ filenameEncoding: "latin1" } as object);
  archive.on("entry", (header, body, next) => {
    const { name, linkname, type, size, mode, mtime, pax, byteOffset } = header as Header & {
      pax?: { path?: string; linkpath?: string };
      byteOffset: number;
    };
    // A pax header is decoded as UTF-8 whatever was asked for.
    const target = pax?.linkpath ? toRaw(pax.linkpath) : (linkname ?? "");
    const content: Content | undefined =
      type === "link"
        ? contents.get(target)
        : type === "symlink"
          ? { type, mode: 0o777, read: () => Buffer.from(target, "latin1") }
          : { type: "file", mode: mode & 0o777, mtime, read: () => spool.read(start + byteOffset, size) };
    if (content) contents.set(pax?.path ? toRaw(name) : name, content);
    body.on("end", next).resume();
  });
  const fill = async (): Promise<void> => {
    for await (const piece of spool.stream(start)) if (!archive.write(piece)) await once(archive as never, "drain");
    archive.end(undefined);
  };
  await Promise.all([once(archive as never, "finish"), fill()]);
  const lost = result.stderr.split("\n").filter((line) => line.includes("No such file"));
  return { contents, vanished: (raw) => lost.some((line) => line.includes(raw)) };
}

export interface Rewrite {
  /** What goes first, with all that is in it. */
  remove: readonly string[];
  write: ReadonlyMap<string, Content>;
  root?: boolean;
}

/** Changes the files under `folder`, at which all paths start. */
export async function rewrite(machine: Machine, folder: string, { remove, write, root }: Rewrite): Promise<void> {
  if (remove.length > 0) {
    const paths = remove.map((path) => toRaw(`./${path}`));
    const script = `${enterFolder(folder)}; ${forAll(paths, "rm -rf")}`;
    expectSuccess(await runAsRoot(machine, script), `remove files from ${folder}`);
  }
  const entries = [...write.keys()].sort().map((path) => entryOf(posix.join(folder, path), write.get(path) as Content));
  await upload(machine, entries, { root, keepTimes: true });
}

function entryOf(path: string, { type, mode, mtime, read }: Content): Entry {
  if (type === "directory") return { type, path, mode };
  if (type === "symlink") return { type, path, mode, target: read().toString() };
  return {
    type,
    path,
    mode,
    mtime,
    // Read only when its turn comes, since all of them together may be gigabytes.
    get content() {
      return read();
    },
  };
}

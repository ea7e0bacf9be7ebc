import { once } from "node:events";
import type { Header } from "tar-stream";
import type { Machine } from "../driver.ts";
import { enterFolder, isUnsettled, list, pathOf, type Stamp, sizeOf } from "../listing.ts";
import { expectSuccess, forAll, fromRaw, quote, runAsRoot, toRaw } from "../script.ts";
import type { Spool } from "../spool.ts";
import { type IgnoreRules, RESULTS_FOLDER } from "./ignore.ts";
import { despiteModes } from "./unlock.ts";

export const CONTENT_LIMIT: number = 16 * 2 ** 20;

/** A file as it once was. */
export interface Version {
  stamp: Stamp;
  /** Absent when it is too large or could not be read, so that only its stamp tells of a change. */
  content?: Content;
}

interface Content {
  mode: "100644" | "100755" | "120000";
  /** For a link, its target. */
  read(): Buffer;
}

/** A file that is not as it was. Either side is absent where there was no file. */
export interface Transition {
  path: string;
  before: Version | undefined;
  after: Version | undefined;
}

export function isSame(a: Version | undefined, b: Version | undefined): boolean {
  if (!a || !b || a === b) return a === b;
  if (!a.content || !b.content) return a.stamp === b.stamp;
  return a.content.mode === b.content.mode && a.content.read().equals(b.content.read());
}

/** Keeps a copy of the workspace on the host. Each call brings it up to date, and gives what changed since the last. */
export function workspaceCopy(machine: Machine, rules: IgnoreRules, spool: Spool): () => Promise<Transition[]> {
  const known = new Map<string, Version>();
  let listed = new Set<Stamp>();
  /** What must be read again even if its stamp stays the same. */
  let doubtful = new Set<Stamp>();
  const skipped = [`-path ./${RESULTS_FOLDER}`, ...rules.pruned.map((name) => `-name ${quote(name)}`)].join(" -o ");
  const expression = `. -mindepth 1 \\( ${skipped} \\) -prune -o \\( -type f -o -type l \\)`;
  const named = (raw: string): string => fromRaw(raw.slice("./".length));

  async function sync(): Promise<Transition[]> {
    const listing = await list(machine, machine.workdir, expression);
    const { stamps } = listing;
    const stale = [...stamps.difference(listed).union(doubtful.intersection(stamps))].filter(
      (stamp) => !rules.ignores(named(pathOf(stamp))),
    );
    const wanted = stale.filter((stamp) => sizeOf(stamp) <= CONTENT_LIMIT).map(pathOf);
    const { contents, vanished } = await fetchContents(machine, wanted, spool);

    const now = new Map<string, Version | undefined>();
    for (const stamp of listed.difference(stamps)) now.set(pathOf(stamp), undefined);
    listed = stamps;
    doubtful = new Set();
    for (const stamp of stale) {
      const raw = pathOf(stamp);
      const content = contents.get(raw);
      const gone = !content && vanished(raw);
      now.set(raw, gone ? undefined : { stamp, content });
      if (gone || isUnsettled(stamp, listing)) doubtful.add(stamp);
    }

    const transitions: Transition[] = [];
    for (const [raw, after] of now) {
      const before = known.get(raw);
      if (!isSame(before, after)) transitions.push({ path: named(raw), before, after });
      if (after) known.set(raw, after);
      else known.delete(raw);
    }
    return transitions;
  }
  return () => despiteModes(machine, sync);
}

async function fetchContents(
  machine: Machine,
  paths: string[],
  spool: Spool,
): Promise<{ contents: Map<string, Content>; vanished(raw: string): boolean }> {
  const contents = new Map<string, Content>();
  if (paths.length === 0) return { contents, vanished: () => false };
  const start = spool.size;
  const script = `${enterFolder(machine.workdir)}; ${forAll(paths, "tar -cf -")}`;
  const [result, tar] = await Promise.all([
    runAsRoot(machine, script, (chunk) => spool.append(chunk)),
    import("tar-stream"),
  ]);
  if (spool.size === start) expectSuccess(result, "read the workspace");

  const archive = tar.extract({ filenameEncoding: "latin1" } as object);
  archive.on("entry", (header, body, next) => {
    const { name, linkname, type, size, mode, pax, byteOffset } = header as Header & {
      pax?: { path?: string; linkpath?: string };
      byteOffset: number;
    };
    // A pax header is decoded as UTF-8 whatever was asked for.
    const target = pax?.linkpath ? toRaw(pax.linkpath) : (linkname ?? "");
    const content: Content | undefined =
      type === "link"
        ? contents.get(target)
        : type === "symlink"
          ? { mode: "120000", read: () => Buffer.from(target, "latin1") }
          : { mode: mode & 0o100 ? "100755" : "100644", read: () => spool.read(start + byteOffset, size) };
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

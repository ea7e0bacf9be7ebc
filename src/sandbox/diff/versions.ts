import { contentHash } from "../../model/hash.ts";
import { quote } from "../../text/shell-quote.ts";
import type { Machine } from "../driver.ts";
import { isUnsettled, kindOf, list, pathOf, type Stamp, sizeOf } from "../listing.ts";
import { fromRaw } from "../script.ts";
import { Spool } from "../spool.ts";
import { type Content, FOLDER, fetchContents } from "./contents.ts";
import { type IgnoreRules, RESULTS_FOLDER } from "./ignore.ts";
import { despiteModes } from "./unlock.ts";

export const CONTENT_LIMIT: number = 16 * 2 ** 20;

/** A file, link or folder as it once was. */
export interface Version {
  stamp: Stamp;
  /** Absent when it is too large or could not be read, so that only its stamp tells of a change. */
  content?: Content;
}

/** A path that is not as it was. Either side is absent where there was nothing. */
export interface Transition {
  path: string;
  before: Version | undefined;
  after: Version | undefined;
}

export const isFolder = (version: Version | undefined): boolean => version?.content?.type === "directory";

/** `modes` are the permissions that count. */
export function isSame(a: Version | undefined, b: Version | undefined, modes = 0o777): boolean {
  if (!a || !b || a === b) return a === b;
  const [one, other] = [a.content, b.content];
  if (!one || !other) return a.stamp === b.stamp;
  if (one === other) return true;
  return one.type === other.type && ((one.mode ^ other.mode) & modes) === 0 && one.read().equals(other.read());
}

/** The path of a stamp, as users see it. */
export const nameOf = (stamp: Stamp): string => fromRaw(pathOf(stamp).slice("./".length));

/** A copy of the workspace on the host. */
export class WorkspaceCopy {
  /** By their paths in the workspace. */
  readonly versions = new Map<string, Version>();
  readonly #spool = new Spool();
  readonly #machine: Machine;
  readonly #rules: IgnoreRules;
  #listed = new Set<Stamp>();
  /** What must be read again even if its stamp stays the same. */
  #doubtful = new Set<Stamp>();

  constructor(machine: Machine, rules: IgnoreRules) {
    this.#machine = machine;
    this.#rules = rules;
  }

  /** Brings it up to date, and gives what changed since the last call. */
  async sync(): Promise<Transition[]> {
    return hasWorkspace(this.#machine) ? despiteModes(this.#machine, () => this.#sync()) : [];
  }

  async #sync(): Promise<Transition[]> {
    const [machine, rules, listed] = [this.#machine, this.#rules, this.#listed];
    const skipped = [`-path ./${RESULTS_FOLDER}`, ...rules.pruned.map((name) => `-name ${quote(name)}`)].join(" -o ");
    const expression = `. -mindepth 1 \\( ${skipped} \\) -prune -o \\( -type f -o -type l -o -type d \\)`;
    const listing = await list(machine, machine.workdir, expression);
    const { stamps } = listing;
    const stale = [...stamps.difference(listed).union(this.#doubtful.intersection(stamps))].filter(
      (stamp) => !rules.ignores(nameOf(stamp)),
    );
    const wanted = stale.filter((stamp) => kindOf(stamp) !== "d" && sizeOf(stamp) <= CONTENT_LIMIT).map(pathOf);
    const { contents, vanished } = await fetchContents(machine, machine.workdir, wanted, this.#spool);

    const now = new Map<string, Version | undefined>();
    for (const stamp of listed.difference(stamps)) now.set(nameOf(stamp), undefined);
    this.#listed = stamps;
    this.#doubtful = new Set();
    for (const stamp of stale) {
      const raw = pathOf(stamp);
      const content = kindOf(stamp) === "d" ? FOLDER : contents.get(raw);
      const gone = !content && vanished(raw);
      now.set(nameOf(stamp), gone ? undefined : { stamp, content });
      if (gone || isUnsettled(stamp, listing)) this.#doubtful.add(stamp);
    }

    const transitions: Transition[] = [];
    for (const [path, after] of now) {
      const before = this.versions.get(path);
      if (!isSame(before, after)) transitions.push({ path, before, after });
      if (after) this.versions.set(path, after);
      else this.versions.delete(path);
    }
    return transitions;
  }

  /** The same for any workspace with the same files in it, apart from those at `except`. */
  hash(except: readonly string[]): string {
    const skipped = new Set(except);
    const files = [...this.versions].filter(([path, version]) => !skipped.has(path) && !isFolder(version));
    const lines = files.map(
      ([path, { stamp, content }]) => `${path}\0${content ? Bun.hash(content.read()) : sizeOf(stamp)}`,
    );
    return contentHash(lines.sort().join("\0"));
  }

  close(): void {
    this.#spool.close();
  }
}

/** Where commands start at the root of the file system, there is no folder that could be copied and compared. */
export const hasWorkspace = ({ workdir }: Machine): boolean => workdir !== "/";

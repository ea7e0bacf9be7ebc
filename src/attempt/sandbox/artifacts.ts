import { posix } from "node:path";
import { type Content, storedBytes } from "../../sandbox/diff/contents.ts";
import { findFiles, readTree } from "../../sandbox/diff/tree.ts";
import type { Machine } from "../../sandbox/driver.ts";
import { type Stamp, sizeOf } from "../../sandbox/listing.ts";
import { Spool } from "../../sandbox/spool.ts";
import type { Attempt } from "../attempt.ts";

const MOST_BYTES = 32 * 2 ** 20;
const MOST_FILES = 1000;

/** The files that are stored with one attempt. */
export class Artifacts {
  readonly #attempt: Attempt;
  readonly #names = new Set<string>();
  #room = MOST_BYTES;
  #isCut = false;

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
  }

  /** Stores what matches, under its path in the workspace or else its absolute one. */
  async collect(machine: Machine, globs: readonly string[]): Promise<void> {
    await this.store(machine, await findFiles(machine, globs), (path) => {
      const inWorkspace = posix.relative(machine.workdir, path);
      return inWorkspace.startsWith("../") ? path.slice(1) : inWorkspace;
    });
  }

  /** Stores these regular files. The first file to be given a name keeps it. */
  async store(machine: Machine, files: ReadonlyMap<string, Stamp>, nameOf: (path: string) => string): Promise<void> {
    const taken = [...files].filter(([path]) => this.#claim(nameOf(path)));
    const fitting = taken.filter(([, stamp]) => this.#reserve(sizeOf(stamp)));
    using spool = new Spool();
    const contents = await readTree(machine, new Map(fitting), spool);
    for (const [path, stamp] of taken) this.#emit(nameOf(path), sizeOf(stamp), contents.get(path));
  }

  #claim(name: string): boolean {
    if (this.#names.has(name)) return false;
    if (this.#names.size === MOST_FILES) return this.#cut();
    this.#names.add(name);
    return true;
  }

  #reserve(size: number): boolean {
    if (size > this.#room) return this.#cut();
    this.#room -= size;
    return true;
  }

  #cut(): false {
    const message = "Some artifacts were not stored. An attempt keeps at most 1,000 files and 32 MiB.";
    if (!this.#isCut) this.#attempt.diagnostic({ code: "artifacts-cut", level: "warning", message });
    this.#isCut = true;
    return false;
  }

  #emit(path: string, listedSize: number, content: Content | undefined): void {
    const bytes = content?.read();
    // A file that is still being written may have grown since it was listed.
    const fits = bytes && this.#reserve(Math.max(0, bytes.length - listedSize));
    const artifact = { path, size: bytes?.length ?? listedSize, ...(fits && storedBytes(bytes)) };
    this.#attempt.emit({ type: "artifact", artifact });
  }
}

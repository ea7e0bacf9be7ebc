// Gathers writes into transactions, since a commit costs more than a row.
import { UserError } from "../../model/errors.ts";
import { isRemoved, type Store } from "../../store/db/store.ts";
import { commit } from "../../store/db/write.ts";

/** Commits of what is cheap to make again are at least this far apart. What comes alone is committed at once. */
const SPACING_MS = 100;
/** What was paid for waits only this long, so that answers which come together share a commit. */
const URGENT_MS = 10;
/**
 * So many writes are committed without waiting. The number grows with the run: a short one then commits while its executor
 * works, and a long one rewrites the same index pages less often. Past the most, the executor's pipe would fill up. It shrinks
 * again toward the end, since the last commit delays the exit.
 */
const BATCH = { least: 64, most: 1500 };
/** Large rows are committed once this many characters of them wait, which bounds the memory that they hold. */
const MOST_WAITING = 4 * 2 ** 20;

const NOTHING = (): void => {};

export class Commits {
  /** How many results are still to come. */
  due = 0;
  private readonly failed = new AbortController();
  /** Aborted, with the error, when the store cannot be written. */
  readonly failure: AbortSignal = this.failed.signal;
  private writes: (() => void)[] = [];
  private waitingLength = 0;
  private awaited: PromiseWithResolvers<void> | undefined;
  private timer: Timer | undefined;
  private dueAt = Number.POSITIVE_INFINITY;
  private lastCommit = 0;
  private written = 0;

  constructor(
    private readonly store: Store,
    /** Opens each transaction, with the rows that were gathered to be inserted together. */
    private readonly firstWrite: () => void,
    private readonly onCommitted: () => void,
  ) {
    // Or each statement that may have to be undone writes its pages to a temporary file, which doubles a commit's cost.
    store.run("PRAGMA temp_store = MEMORY");
  }

  get caughtUp(): boolean {
    return this.writes.length === 0;
  }

  /** Counts a row of so many characters, which `firstWrite` will find. */
  expectRow(length: number): void {
    this.add(NOTHING);
    this.waitingLength += length;
    if (this.waitingLength >= MOST_WAITING) this.commitBy(0);
  }

  /** Adds a write to the next commit, which always waits until the next attempts have been started. */
  add(write: () => void, urgent = false): void {
    const batch = Math.max(Math.min(this.written / 2, this.due, BATCH.most), BATCH.least);
    if (this.writes.push(write) >= batch || this.due === 0) this.commitBy(0);
    else this.commitBy(urgent ? performance.now() + URGENT_MS : this.lastCommit + SPACING_MS);
  }

  /** `dueAt` is by `performance.now()`. */
  private commitBy(dueAt: number): void {
    if (dueAt >= this.dueAt) return;
    this.dueAt = dueAt;
    clearTimeout(this.timer);
    const left = dueAt - performance.now();
    if (left <= 0) setImmediate(() => this.flush());
    else this.timer = setTimeout(() => this.flush(), left);
  }

  /** Commits at the end of this turn of the event loop, and settles once that has been tried. */
  async soon(): Promise<void> {
    if (this.caughtUp || this.failure.aborted) return;
    this.awaited ??= Promise.withResolvers();
    this.commitBy(0);
    await this.awaited.promise;
  }

  /** Commits what is waiting. After a failure it is kept, in case the disk has room later. */
  flush(): void {
    clearTimeout(this.timer);
    try {
      if (this.writes.length > 0) {
        commit(this.store, () => {
          this.firstWrite();
          for (const write of this.writes) write();
        });
        this.lastCommit = performance.now();
      }
      if (isRemoved(this.store)) throw removed(this.store.filename);
    } catch (error) {
      this.failed.abort(error);
      return;
    } finally {
      this.awaited?.resolve();
      this.awaited = undefined;
    }
    this.written += this.writes.length;
    this.writes = [];
    this.waitingLength = 0;
    this.dueAt = Number.POSITIVE_INFINITY;
    this.onCommitted();
  }
}

function removed(path: string): UserError {
  return new UserError(`The store ${path} was removed while the run was under way, so its results are not kept.`, {
    code: "store",
    fix: "Leave .niceeval in place until niceeval has ended, and run it again.",
  });
}

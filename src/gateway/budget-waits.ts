/** A shorter wait is not worth telling the attempt of. */
const NOTICE_MS = 50;

/** The time in which one turn's calls wait for the budget to admit them. That is niceeval's doing, and must not count against the agent. */
export class BudgetWaits {
  #waiting = 0;
  #since = 0;
  #earlierMs = 0;
  #began = Promise.withResolvers<"waiting">();
  #ended = Promise.withResolvers<null>();

  async during(admission: Promise<unknown>): Promise<void> {
    if (this.#waiting++ === 0) this.#since = performance.now();
    const notice = setTimeout(() => this.#began.resolve("waiting"), NOTICE_MS);
    try {
      await admission;
    } finally {
      clearTimeout(notice);
      if (--this.#waiting === 0) {
        this.#earlierMs += performance.now() - this.#since;
        this.#ended.resolve(null);
        this.#ended = Promise.withResolvers();
      }
    }
  }

  get totalMs(): number {
    return this.#earlierMs + (this.#waiting > 0 ? performance.now() - this.#since : 0);
  }

  /** Resolves when a call has begun to wait. */
  began(): Promise<"waiting"> {
    return this.#began.promise;
  }

  /** Resolves when no call waits any more. */
  async ended(): Promise<"admitted"> {
    if (this.#waiting > 0) await this.#ended.promise;
    this.#began = Promise.withResolvers();
    return "admitted";
  }
}

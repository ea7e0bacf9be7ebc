import type { FileChange } from "../../model/attempt.ts";
import type { Machine } from "../driver.ts";
import { Spool } from "../spool.ts";
import { type DiffOptions, type IgnoreRules, ignoreRules } from "./ignore.ts";
import { type ChangedFile, changedFile } from "./patch.ts";
import { isSame, type Transition, workspaceCopy } from "./versions.ts";

/** The most patch text that is stored with one attempt. Later files keep only their counts. */
const STORED_LIMIT = 16 * 2 ** 20;

/** What the agent changed, and nothing else. Its baseline is on the host, and it needs no git. */
export class AgentDiff {
  readonly rules: IgnoreRules;
  readonly files = new Map<string, ChangedFile>();
  readonly #spool = new Spool();
  readonly #history = new Map<string, Transition[]>();
  readonly #stored = new WeakMap<ChangedFile, FileChange>();
  readonly #sync: () => Promise<Transition[]>;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(machine: Machine, options: DiffOptions | undefined) {
    this.rules = ignoreRules(options);
    this.#sync = workspaceCopy(machine, this.rules, this.#spool);
  }

  /** Takes in what has changed since the last call, as the agent's work or as someone else's. */
  update(by: "agent" | "others"): Promise<void> {
    const turn = this.#queue.then(async () => {
      const transitions = await this.#sync();
      if (by === "agent") for (const transition of transitions) this.#add(transition);
    });
    this.#queue = turn.catch(() => {});
    return turn;
  }

  #add(transition: Transition): void {
    const { path, after } = transition;
    const history = this.#history.getOrInsert(path, []);
    const last = history.at(-1);
    const before = last && isSame(last.after, transition.before) ? history.pop()?.before : transition.before;
    if (!isSame(before, after)) history.push({ path, before, after });
    if (history.length > 0) this.files.set(path, changedFile(path, history));
    else this.files.delete(path);
  }

  /** As it is stored. */
  changes(): FileChange[] {
    let room = STORED_LIMIT;
    return [...this.files.values()]
      .sort((a, b) => (a.path < b.path ? -1 : 1))
      .map((file) => {
        const change = this.#stored.getOrInsertComputed(file, file.asStored);
        if ((change.patch?.length ?? 0) > room) change.patch = undefined;
        room -= change.patch?.length ?? 0;
        return change;
      });
  }

  /** Waits for an update that is under way. */
  async close(): Promise<void> {
    await this.#queue;
    this.#spool.close();
  }
}

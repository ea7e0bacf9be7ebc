import type { FileChange } from "../../model/attempt.ts";
import type { Machine } from "../driver.ts";
import { oneAtATime } from "../one-at-a-time.ts";
import { type DiffOptions, type IgnoreRules, ignoreRules } from "./ignore.ts";
import { type ChangedFile, changedFile } from "./patch.ts";
import { isFolder, isSame, type Transition, type Version, WorkspaceCopy } from "./versions.ts";

/** The most patch text that is stored with one attempt. Later files keep only their counts. */
const STORED_LIMIT = 16 * 2 ** 20;

// As in git, the diff knows no folders, and of a file's permissions only whether it can be run.
const EXECUTABLE = 0o100;
const asFile = (version: Version | undefined): Version | undefined => (isFolder(version) ? undefined : version);

/** What the agent changed, and nothing else. Its baseline is on the host, and it needs no git. */
export class AgentDiff {
  readonly rules: IgnoreRules;
  readonly files = new Map<string, ChangedFile>();
  /** The workspace as it was last seen. */
  readonly copy: WorkspaceCopy;
  /**
   * How the first send found each path that has changed since, whoever changed it. A process that the agent left
   * running can write between two sends.
   */
  readonly originals = new Map<string, Version | undefined>();
  readonly #history = new Map<string, Transition[]>();
  readonly #stored = new WeakMap<ChangedFile, FileChange>();
  #agentHasWorked = false;
  readonly #enqueue = oneAtATime();

  constructor(machine: Machine, options: DiffOptions | undefined) {
    this.rules = ignoreRules(options);
    this.copy = new WorkspaceCopy(machine, this.rules);
  }

  /** Takes in what has changed since the last call, as the agent's work or as someone else's, and gives it. */
  update(by: "agent" | "others"): Promise<Transition[]> {
    return this.#enqueue(async () => {
      const transitions = await this.copy.sync();
      this.#agentHasWorked ||= by === "agent";
      for (const { path, before, after } of this.#agentHasWorked ? transitions : []) {
        this.originals.getOrInsert(path, before);
        if (by === "agent") this.#add({ path, before: asFile(before), after: asFile(after) });
      }
      return transitions;
    });
  }

  #add(transition: Transition): void {
    const { path, after } = transition;
    if (isSame(transition.before, after, EXECUTABLE)) return;
    const history = this.#history.getOrInsert(path, []);
    const last = history.at(-1);
    const before =
      last && isSame(last.after, transition.before, EXECUTABLE) ? history.pop()?.before : transition.before;
    if (!isSame(before, after, EXECUTABLE)) history.push({ path, before, after });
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
    await this.#enqueue(async () => {});
    this.copy.close();
  }
}

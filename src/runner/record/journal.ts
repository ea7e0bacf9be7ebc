// Turns the events of one attempt into writes to the store.
import type { Finished } from "../../protocol/attempt-events.ts";
import { finishedText } from "../../protocol/finished-text.ts";
import { type Sealed, unseal } from "../../protocol/sealed.ts";
import { type AttemptIdentity, appendEventJson, beginAttempt, finishAttempt } from "../../store/db/journal.ts";
import type { Store } from "../../store/db/store.ts";
import { addSpans } from "../../store/db/write.ts";
import type { Commits } from "./commits.ts";

/** One that is `cutOff` has a row for a try that is over, which is set aside if another try follows. */
type State = "new" | "begun" | "cutOff" | "finished";

export class Journal {
  private startedAt: number | undefined;
  private lostATry = false;

  constructor(
    private readonly store: Store,
    private readonly commits: Commits,
    private readonly identity: AttemptIdentity,
    private state: State = "new",
  ) {}

  get isFinished(): boolean {
    return this.state === "finished";
  }

  /** Whether the store has a try of it with no result. */
  get leftUnfinished(): boolean {
    return this.lostATry || (this.state !== "new" && !this.isFinished);
  }

  append(event: Sealed): void {
    const { store, commits } = this;
    const { locator } = this.identity;
    if (event.type === "spans") return void commits.add(() => addSpans(store, locator, event.json));
    if (event.type === "started") this.startedAt = unseal(event).startedAt;
    if (this.state !== "begun" && this.state !== "finished") this.begin();
    if (event.type !== "started")
      commits.add(() => appendEventJson(store, locator, event.type, event.json), this.isUrgent);
    if (event.type === "restarted") this.cutOff();
  }

  /** The current try is over without a result. */
  cutOff(): void {
    if (this.state === "begun") this.state = "cutOff";
    this.lostATry ||= this.state === "cutOff";
  }

  finish(finished: Finished): void {
    if (this.state === "cutOff") this.begin();
    const ended = { identity: this.identity, text: finishedText(finished, JSON.stringify) };
    this.state = "finished";
    this.commits.add(() => finishAttempt(this.store, ended), this.isUrgent);
  }

  /** Only an attempt that is free and instant sends no `started`. */
  private get isUrgent(): boolean {
    return this.startedAt !== undefined;
  }

  private begin(): void {
    const { store, identity, startedAt = Date.now() } = this;
    this.state = "begun";
    this.commits.add(() => beginAttempt(store, identity, startedAt));
  }
}

// Decides when an attempt's events go to the supervisor. Whatever may have been paid for goes at once. An attempt that is
// free and instant sends one event, in a batch with others, since a crash loses nothing of value there.
import { Attempt, type AttemptPlan, type Supervisor } from "../attempt/attempt.ts";
import type { TurnRecord } from "../model/attempt.ts";
import type { AttemptEvent, Finished } from "../protocol/attempt-events.ts";
import type { Job } from "../protocol/messages.ts";
import { stringify } from "../text/json.ts";
import { flush, holdEvent, tell } from "./channel.ts";

/** An attempt that has paid for nothing and is younger than this is cheap to make again. */
const CHEAP_MS = 100;
/** A turn that took longer than this may have asked a server through a synchronous call. */
const INSTANT_MS = 5;
/** The most characters of turns that wait for their attempt to finish. */
const MOST_KEPT = 1024 * 1024;

let loopTurns = 0;
let isCounting = false;

/** A number that changes once the event loop has turned. Until then, no server can have answered. */
function currentLoopTurn(): number {
  if (!isCounting) setImmediate(countLoopTurn);
  isCounting = true;
  return loopTurns;
}

function countLoopTurn(): void {
  loopTurns++;
  isCounting = false;
}

export class EventSender implements Supervisor {
  readonly attempt: Attempt;
  readonly tell = tell;
  private readonly startedInTurn = currentLoopTurn();
  /** While it is `batching`, the supervisor has heard nothing of the attempt. */
  private state: "batching" | "prompt" = "batching";
  /** Its turns while it is `batching`, and the JSON that they had as they ended, joined by commas. */
  private readonly kept: AttemptEvent[] = [];
  private keptJson = "";
  private hasUnstoredAnswer = false;

  constructor(
    job: Job,
    plan: AttemptPlan,
    private readonly askSupervisor: Supervisor["ask"],
    private readonly mayBatch: boolean,
  ) {
    this.attempt = new Attempt(job, plan, this);
  }

  /** A call can lead the supervisor to store things of its own, such as spans, and it must know which try they belong to. */
  readonly ask: Supervisor["ask"] = (name, argument) => {
    if (!this.attempt.cancelled) this.announce();
    return this.askSupervisor(name, argument);
  };

  emit(event: AttemptEvent): void {
    if (this.state === "batching" && this.mayBatch && this.isCheap(event)) {
      if (event.type === "finished") this.finishInBatch(event);
      else this.keep(event);
      return;
    }
    this.announce();
    holdEvent(this.attempt.job.locator, event);
    flush();
    if (event.type === "turn" && !this.isInstant(event.turn)) this.hasUnstoredAnswer = true;
  }

  answersStored(): Promise<unknown> | undefined {
    if (!this.hasUnstoredAnswer) return undefined;
    this.hasUnstoredAnswer = false;
    return this.ask("stored", null);
  }

  /** Lets a slow attempt be seen as running, although it has had nothing to report. */
  announceIfSlow(): void {
    if (this.attempt.clock.now() >= CHEAP_MS && !this.attempt.cancelled) this.announce();
  }

  /** Gives a cancelled attempt back, after the turns that it has had. */
  giveBack(): void {
    if (this.kept.length > 0) this.announce();
    tell({ type: "returned", locators: [this.attempt.job.locator] });
  }

  private isCheap(event: AttemptEvent): boolean {
    if (event.type === "turn") return !event.turn.usage && this.isInstant(event.turn) && event.turn.startMs < CHEAP_MS;
    // The supervisor may set an unknown result aside and try again, and the turns must stay on record then.
    return event.type === "finished" && event.result.unknown === undefined && event.result.durationMs < CHEAP_MS;
  }

  private isInstant({ durationMs }: TurnRecord): boolean {
    return loopTurns === this.startedInTurn && durationMs < INSTANT_MS;
  }

  private keep(turn: AttemptEvent): void {
    this.keptJson += this.kept.push(turn) > 1 ? `,${stringify(turn)}` : stringify(turn);
    if (this.keptJson.length > MOST_KEPT) this.announce();
  }

  private finishInBatch(finished: Finished): void {
    this.state = "prompt";
    if (this.kept.length > 0) finished.instantTurns = `[${this.keptJson}]`;
    holdEvent(this.attempt.job.locator, finished, this.kept);
  }

  private announce(): void {
    if (this.state === "prompt") return;
    const { job, clock } = this.attempt;
    this.state = "prompt";
    holdEvent(job.locator, { type: "started", startedAt: clock.startedAt });
    for (const turn of JSON.parse(`[${this.keptJson}]`)) holdEvent(job.locator, turn);
  }
}

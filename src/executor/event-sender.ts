// Decides when an attempt's events go to the supervisor. Whatever may have been paid for goes at once. The events of an
// attempt that is free and instant go in batches, to save a write each, since a crash loses nothing of value there.
import { Attempt, type AttemptPlan, type Supervisor } from "../attempt/attempt.ts";
import type { TurnRecord } from "../model/attempt.ts";
import type { AttemptEvent } from "../protocol/attempt-events.ts";
import type { Job } from "../protocol/messages.ts";
import { flush, holdEvent, tell } from "./channel.ts";

/** An attempt that has paid for nothing and is younger than this is cheap to make again. */
const CHEAP_MS = 100;
/** A turn that took longer than this may have asked a server through a synchronous call. */
const INSTANT_MS = 5;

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
  /** While it is `batching`, the supervisor has not been told that the attempt has started. */
  private state: "batching" | "prompt" = "batching";
  private hasUnstoredAnswer = false;

  constructor(
    job: Job,
    plan: AttemptPlan,
    readonly ask: Supervisor["ask"],
    private readonly mayBatch: boolean,
  ) {
    this.attempt = new Attempt(job, plan, this);
  }

  emit(event: AttemptEvent): void {
    const batched = this.state === "batching" && this.mayBatch && this.isFree(event) && !this.isSlow;
    if (event.type === "finished") this.state = "prompt";
    else if (!batched) this.announce();
    holdEvent(this.attempt.job.locator, event);
    if (!batched) flush();
    if (event.type === "turn" && !this.isInstant(event.turn)) this.hasUnstoredAnswer = true;
  }

  answersStored(): Promise<unknown> | undefined {
    if (!this.hasUnstoredAnswer) return undefined;
    this.hasUnstoredAnswer = false;
    return this.ask("stored", null);
  }

  /** Lets a slow attempt be seen as running, although it has had nothing to report. */
  announceIfSlow(): void {
    if (this.isSlow && !this.attempt.cancelled) this.announce();
  }

  private get isSlow(): boolean {
    return this.attempt.clock.now() >= CHEAP_MS;
  }

  private isFree(event: AttemptEvent): boolean {
    if (event.type !== "turn") return event.type === "finished";
    return !event.turn.usage && this.isInstant(event.turn);
  }

  private isInstant({ durationMs }: TurnRecord): boolean {
    return loopTurns === this.startedInTurn && durationMs < INSTANT_MS;
  }

  private announce(): void {
    if (this.state === "prompt") return;
    this.state = "prompt";
    holdEvent(this.attempt.job.locator, { type: "started", startedAt: this.attempt.clock.startedAt });
  }
}

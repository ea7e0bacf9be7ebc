import type { AttemptResult } from "../../model/attempt.ts";
import type { Job } from "../../protocol/messages.ts";
import type { PlannedSlot } from "../plan/plan.ts";

/** Takes over the order of one experiment's attempts, and decides when enough of them have run. */
export interface Pace {
  /** The slots that need an executor, in the order they must start. */
  order(due: PlannedSlot[]): PlannedSlot[];
  /**
   * Asked about the next job in that order, until it says `start`. `wait` holds until another job finishes. `stop`
   * starts nothing more, and the run is complete once those in flight have ended.
   */
  allows(job: Job): "start" | "wait" | "stop";
  /** A slot's final result. */
  finished(job: Job, result: AttemptResult): void;
}

// Where an attempt stands, and so what a fault that comes now can still change.
//
//   running ──graded──▶ tearingDown ──closed──▶ closed ──reportedAsPassed──▶ passed ──fault──▶ overturned
//
// A fault while it is running is its error. A later one is held until the attempt is reported, and overturns only a pass.
import type { Fault } from "../model/catalog.ts";

export type AttemptState =
  | { name: "running" }
  /** Only teardowns are left, and they cannot change the verdict. */
  | { name: "tearingDown"; lateFault?: Fault }
  /** Its result is made, so nothing more can be recorded. */
  | { name: "closed"; lateFault?: Fault }
  | { name: "passed" }
  | { name: "overturned"; fault: Fault };

export type Transition = { on: "graded" | "closed" | "reportedAsPassed" } | { on: "fault"; fault: Fault };

export const RUNNING: AttemptState = { name: "running" };

/** A transition that a state does not expect leaves it as it is. */
export function nextState(state: AttemptState, transition: Transition): AttemptState {
  const { on } = transition;
  switch (state.name) {
    case "running":
      return on === "graded" ? { name: "tearingDown" } : state;
    case "tearingDown":
    case "closed": {
      const { name, lateFault } = state;
      if (on === "fault") return { name, lateFault: lateFault ?? transition.fault };
      if (on === "closed") return { name: "closed", lateFault };
      if (on !== "reportedAsPassed" || name !== "closed") return state;
      return lateFault ? { name: "overturned", fault: lateFault } : { name: "passed" };
    }
    case "passed":
      return on === "fault" ? { name: "overturned", fault: transition.fault } : state;
    case "overturned":
      return state;
  }
}

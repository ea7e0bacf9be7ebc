import { CLOCK_SLACK_MS } from "./attribution.ts";

/** Wide enough that no moment lies in both of two turns that follow each other. */
const GAP_MS = 2 * CLOCK_SLACK_MS + 2;

export interface TurnQueue<Turn> {
  /** Calls `start` as soon as the turn clashes with none that is running. Turns go in the order in which they came. */
  enter(turn: Turn, start: () => void): void;
  /** The turn is over, or no longer waits. */
  leave(turn: Turn): void;
  /** To be called when `clash` may have changed its mind. */
  reconsider(): void;
}

/** Keeps apart the turns whose spans can be told apart only by their time. */
export function turnQueue<Turn>(clash: (a: Turn, b: Turn) => boolean): TurnQueue<Turn> {
  const waiting = new Map<Turn, () => void>();
  const running = new Set<Turn>();

  function reconsider(): void {
    for (const [turn, start] of waiting) {
      if (running.values().some((other) => clash(turn, other))) continue;
      waiting.delete(turn);
      running.add(turn);
      start();
    }
  }

  return {
    reconsider,
    enter(turn, start) {
      waiting.set(turn, start);
      reconsider();
    },
    leave(turn) {
      if (waiting.delete(turn)) return;
      setTimeout(() => {
        running.delete(turn);
        reconsider();
      }, GAP_MS);
    },
  };
}

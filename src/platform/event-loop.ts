// Attempts in one process share its event loop, and synchronous code in one of them holds up all the others. This works
// out for how long the loop was held, and by whom.
//
// A timer ticks while any attempt runs. Once a tick is overdue, the loop has been held since it was due. The runtime cannot
// say whose code is running, so that time is put down to the next attempt that checks in. If the tick comes first, the
// code that held the loop has gone back to waiting, and its owner is not known.

export interface Held {
  byOthers: number;
  /** By this holder or by another. */
  byUnknown: number;
}

/** For how long the loop has been held in all, by attempts that are known and by those that are not. */
export interface HeldTotals {
  owned: number;
  unknown: number;
}

/** An attempt, as this file knows it. */
export interface Holder {
  /** What the totals were when it joined, with its own holds added to `owned`. */
  heldBefore: HeldTotals | undefined;
}

export interface LoopWatcher {
  /** The loop has turned. */
  tick(): void;
  /** This holder has just kept the loop from turning for so long. */
  held(holder: Holder, ms: number): void;
}

const TICK_MS = 10;
/** A timer is often a little late on an idle loop too. */
const SLACK_MS = 10;

const total: HeldTotals = { owned: 0, unknown: 0 };
let holders = 0;
/** Time after this moment counts as held. */
let heldFrom = Number.POSITIVE_INFINITY;
let timer: Timer | undefined;
let watcher: LoopWatcher | undefined;

export function watchLoop(given: LoopWatcher): void {
  watcher = given;
}

/** Starts counting for an attempt. */
export function joinLoop(holder: Holder): void {
  checkIn(undefined);
  holder.heldBefore = { owned: total.owned, unknown: total.unknown };
  holders++;
  if (timer) return;
  timer = setInterval(tick, TICK_MS).unref();
  heldFrom = performance.now() + TICK_MS + SLACK_MS;
}

export function leaveLoop(holder: Holder): void {
  checkIn(holder);
  holders--;
}

function tick(): void {
  checkIn(undefined);
  heldFrom = performance.now() + TICK_MS + SLACK_MS;
  if (holders === 0) {
    clearInterval(timer);
    timer = undefined;
    heldFrom = Number.POSITIVE_INFINITY;
  }
  watcher?.tick();
}

/** Called whenever control passes between niceeval and a holder's code. */
export function checkIn(holder: Holder | undefined): void {
  const now = performance.now();
  if (now <= heldFrom) return;
  const ms = now - heldFrom;
  heldFrom = now;
  if (holder?.heldBefore) {
    total.owned += ms;
    holder.heldBefore.owned += ms;
    watcher?.held(holder, ms);
  } else if (holders > 1) total.unknown += ms;
}

/** For how long the loop has been held since this holder joined, other than surely by itself. */
export function heldMs(holder: Holder): Held {
  const { owned, unknown } = holder.heldBefore ?? total;
  return { byOthers: total.owned - owned, byUnknown: total.unknown - unknown };
}

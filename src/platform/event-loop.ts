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

export interface LoopWatcher {
  /** The loop has turned. */
  tick(): void;
  /** This holder has just kept the loop from turning for so long. */
  held(holder: object, ms: number): void;
}

const TICK_MS = 10;
/** A timer is often a little late on an idle loop too. */
const SLACK_MS = 10;

const total = { owned: 0, unknown: 0 };
/** What the totals were when each holder joined, with its own holds added to `owned`. */
const baselines = new WeakMap<object, typeof total>();
let holders = 0;
/** Time after this moment counts as held. */
let heldFrom = Number.POSITIVE_INFINITY;
let timer: Timer | undefined;
let watcher: LoopWatcher | undefined;

export function watchLoop(given: LoopWatcher): void {
  watcher = given;
}

/** Starts counting for an attempt. */
export function joinLoop(holder: object): void {
  checkIn(undefined);
  baselines.set(holder, { ...total });
  holders++;
  if (timer) return;
  timer = setInterval(tick, TICK_MS);
  heldFrom = performance.now() + TICK_MS + SLACK_MS;
}

export function leaveLoop(holder: object): void {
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
export function checkIn(holder: object | undefined): void {
  const now = performance.now();
  if (now <= heldFrom) return;
  const ms = now - heldFrom;
  heldFrom = now;
  const baseline = holder && baselines.get(holder);
  if (baseline) {
    total.owned += ms;
    baseline.owned += ms;
    watcher?.held(holder, ms);
  } else if (holders > 1) total.unknown += ms;
}

/** For how long the loop has been held since this holder joined, other than surely by itself. */
export function heldMs(holder: object): Held {
  const { owned, unknown } = baselines.get(holder) ?? total;
  return { byOthers: total.owned - owned, byUnknown: total.unknown - unknown };
}

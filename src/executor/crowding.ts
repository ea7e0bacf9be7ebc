/** A shorter hold may be the garbage collector, or niceeval's own work, which another process would not speed up. */
const LEAST_HOLD_MS = 2;
const LEAST_HOLDERS = 4;
const HOLDER_SHARE = 0.15;
const LEAST_HELD_MS = 200;
const CROWDED_SHARE = 0.5;
const WINDOW_MS = 3000;
/** About how long a further executor takes to be ready. */
const START_UP_MS = 50;

/** Tells when several attempts' own synchronous work is taking most of a process's time. */
export class Crowding {
  private readonly holders = new Set<object>();
  private heldMs = 0;
  private since = 0;
  private started = 0;
  private firstCrowdedAt = Number.POSITIVE_INFINITY;
  private handedOver = 0;

  noteStart(): void {
    this.started++;
  }

  add(holder: object, ms: number): void {
    if (ms < LEAST_HOLD_MS) return;
    if (this.holders.size === 0) [this.since, this.started] = [performance.now() - ms, 0];
    this.holders.add(holder);
    this.heldMs += ms;
  }

  /** After a yes, or a window of time without one, it counts afresh. */
  isCrowded(now: number): boolean {
    const elapsed = now - this.since;
    // A busy machine pauses this process now and then, which looks like a hold by a few of very many quick attempts.
    const enoughHolders = this.holders.size >= Math.max(LEAST_HOLDERS, this.started * HOLDER_SHARE);
    const crowded = enoughHolders && this.heldMs >= Math.max(LEAST_HELD_MS, elapsed * CROWDED_SHARE);
    if (crowded) this.firstCrowdedAt = Math.min(this.firstCrowdedAt, now);
    if (crowded || elapsed > WINDOW_MS) {
      this.holders.clear();
      this.heldMs = 0;
    }
    return crowded;
  }

  /**
   * Whether a lane that is about to start should go back to the supervisor instead. When a process is first crowded, half
   * of its `lanes` do, or the further executor would have no work until they had all run.
   */
  handsOverLane(lanes: number): boolean {
    const sinceCrowded = performance.now() - this.firstCrowdedAt;
    if (sinceCrowded < START_UP_MS || sinceCrowded > WINDOW_MS || this.handedOver >= lanes) return false;
    this.handedOver++;
    return true;
  }
}

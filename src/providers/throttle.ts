/** Rounds of clean sends before the allowance tries again to pass the level at which the agent last refused. */
const PATIENCE = 16;

/** How many sends one agent or judge is given at once. A burst of refusals halves the allowance, and clean sends bring it back. */
export class Throttle {
  private allowance: number;
  /** The most at once that is thought to be safe. */
  private ceiling = Number.POSITIVE_INFINITY;
  private active = 0;
  private cleanSends = 0;
  /** Sends that started before the latest cut belong to the burst that caused it. */
  private cuts = 0;
  private readonly waiting: (() => void)[] = [];

  constructor(private readonly most = Number.POSITIVE_INFINITY) {
    this.allowance = most;
  }

  /** Takes a place. A promise is returned only when there is a wait. A retry goes to the front. */
  enter(isRetry: boolean): Promise<void> | undefined {
    if (this.active >= this.allowance) return new Promise((admit) => this.waiting[isRetry ? "unshift" : "push"](admit));
    this.active++;
    return undefined;
  }

  /** Called as a send starts. Gives the function that ends it, of which only the first call counts. */
  start(): (refused?: boolean) => void {
    const { cuts, active } = this;
    let ended = false;
    return (refused) => {
      if (ended) return;
      ended = true;
      if (refused) this.refused(cuts === this.cuts, active);
      else this.succeeded();
      this.active--;
      for (; this.active < this.allowance && this.waiting.length > 0; this.active++) this.waiting.shift()?.();
    };
  }

  private refused(isNewBurst: boolean, atOnce: number): void {
    this.ceiling = Math.max(1, Math.min(isNewBurst ? atOnce : this.ceiling + 1, atOnce) - 1);
    if (isNewBurst) {
      this.cuts++;
      this.allowance = Math.max(1, Math.floor(Math.min(this.allowance, Math.max(this.active, atOnce)) / 2));
    }
    this.allowance = Math.min(this.allowance, this.ceiling);
    this.cleanSends = 0;
  }

  private succeeded(): void {
    const atCeiling = this.allowance === this.ceiling;
    if (++this.cleanSends < this.allowance * (atCeiling ? PATIENCE : 1)) return;
    this.cleanSends = 0;
    this.allowance = Math.min(this.most, this.allowance + 1);
  }
}

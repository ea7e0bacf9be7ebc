/**
 * Lets more things run at once only as their costs become known. It counts in the order they started, since dear work is
 * slow too: cheap work that overtakes it says nothing of what it will cost, and must not widen the way for more like it.
 */
export class SlowStart {
  /** The numbers of those that have not ended, oldest first. */
  private readonly open = new Set<number>();
  private started = 0;
  private priced = 0;

  get hasRoom(): boolean {
    const [oldest = this.started] = this.open;
    return this.started - oldest <= Math.min(oldest, this.priced);
  }

  /** Gives the function that ends it. */
  start(): (costIsKnown: boolean) => void {
    const number = this.started++;
    this.open.add(number);
    return (costIsKnown) => {
      if (this.open.delete(number) && costIsKnown) this.priced++;
    };
  }
}

// Bounds the live executors by the memory that they take together. One may always live, however large it is.
import { totalmem } from "node:os";
import { UserError } from "../../model/errors.ts";

const MIB = 2 ** 20;
const USUAL_ALLOWANCE = 1024 * MIB;

/** In bytes. */
export function executorAllowance(): number {
  const given = process.env.NICEEVAL_EXECUTOR_MEMORY_MB;
  if (!given) return Math.min(USUAL_ALLOWANCE, totalmem() / 2, (process.constrainedMemory() || totalmem()) / 2);
  if (Number(given) > 0) return Number(given) * MIB;
  throw new UserError(`NICEEVAL_EXECUTOR_MEMORY_MB is ${JSON.stringify(given)}, which is not a number above 0.`, {
    fix: "Set it to a number of megabytes, such as 2048, or unset it.",
  });
}

export interface Tenant {
  /** Its resident size, or until it has started, the size that it is expected to have. */
  readonly bytes: number;
  /** Jobs are waiting for it, or running in it. */
  readonly busy: boolean;
  /** It will take no more jobs. */
  readonly spent: boolean;
  /** Asks it to tear down and end. It calls `leave` once it has. */
  evict(): void;
}

export class Memory {
  private readonly allowance = executorAllowance();
  private readonly living = new Set<Tenant>();
  private readonly evicted = new Set<Tenant>();
  private readonly waiting = new Map<Tenant, () => void>();
  private due = false;

  /** Whether one more of this size could start now without holding up another. */
  hasSpare(bytes: number): boolean {
    return this.waiting.size === 0 && this.fits(bytes, this.living);
  }

  /** Counts one that is running already. */
  adopt(tenant: Tenant): void {
    this.living.add(tenant);
  }

  /** Settles when it may start. */
  enter(tenant: Tenant): Promise<void> {
    this.reconsider();
    return new Promise((admit) => this.waiting.set(tenant, admit));
  }

  leave(tenant: Tenant): void {
    for (const tenants of [this.living, this.evicted, this.waiting]) tenants.delete(tenant);
    this.reconsider();
  }

  /** Looks again once the events at hand are dealt with, since an executor that is idle now may be about to get a job. */
  reconsider(): void {
    if (this.due) return;
    this.due = true;
    setImmediate(() => {
      this.due = false;
      this.admit();
    });
  }

  private admit(): void {
    // Jobs that wait hold places in the schedule, so their executors come first.
    for (const [tenant, admit] of [...this.waiting].sort(([a], [b]) => Number(b.busy) - Number(a.busy))) {
      if (!this.fits(tenant.bytes, this.living)) return void this.makeRoom(tenant);
      this.waiting.delete(tenant);
      this.living.add(tenant);
      admit();
    }
  }

  /** An executor that may be wanted again has to set up again then, so it only goes for one that has jobs waiting. */
  private makeRoom({ bytes, busy }: Tenant): void {
    const staying = this.living.difference(this.evicted);
    const idle = [...staying].filter((tenant) => !tenant.busy && (busy || tenant.spent));
    for (const tenant of idle.sort((a, b) => Number(b.spent) - Number(a.spent))) {
      if (this.fits(bytes, staying)) return;
      staying.delete(tenant);
      this.evicted.add(tenant);
      tenant.evict();
    }
  }

  private fits(bytes: number, beside: Set<Tenant>): boolean {
    return beside.size === 0 || beside.values().reduce((sum, tenant) => sum + tenant.bytes, bytes) <= this.allowance;
  }
}

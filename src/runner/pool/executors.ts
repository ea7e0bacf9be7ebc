// The executors of one pool: the one that jobs share, its replacements, and those that run a suspect alone.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Selection } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import type { Job } from "../../protocol/messages.ts";
import { type Loaded, loadInExecutor } from "./load.ts";
import { Supervised, type SupervisedListener } from "./supervised.ts";

/** Each executor holds a whole eval file in memory, so large projects get fewer at once. */
const MOST_ALONE = 16;
const MOST_EVALS_LOADED = 40_000;

export class Executors {
  private readonly cancelling = new AbortController();
  readonly cancelled: AbortSignal = this.cancelling.signal;
  private readonly living = new Set<Supervised>();
  private shared: Supervised;
  private replacing: Promise<Supervised> | undefined;
  private sweeping: Promise<void> = Promise.resolve();
  /** The experiments with hooks that are under way, which a replacement has to set up again. */
  private readonly hooked = new Set<string>();
  /** Setups that killed an executor with nothing else to blame. */
  private readonly fatal = new Map<string, unknown>();
  /** Two setups of one experiment may want the same port, so executors that run one take turns. */
  private turn: Promise<void> = Promise.resolve();
  /** The other suspects wait in one of these lines. */
  private readonly lines: Promise<void>[];

  constructor(
    private readonly root: string,
    private readonly first: Loaded,
    private readonly listener: SupervisedListener,
  ) {
    const length = Math.min(MOST_ALONE, Math.ceil(MOST_EVALS_LOADED / first.catalog.evals.length));
    this.lines = Array(length).fill(this.turn);
    this.shared = this.supervise(first);
    this.sweep();
  }

  /** The first executor, for as long as it lives. */
  get original(): Supervised | undefined {
    return this.shared.loaded === this.first && !this.shared.dead ? this.shared : undefined;
  }

  /** The shared executor, replaced if it has died. */
  current(): Promise<Supervised> {
    if (!this.shared.dead && !this.replacing) return Promise.resolve(this.shared);
    this.replacing ??= this.replace().finally(() => {
      this.replacing = undefined;
    });
    return this.replacing;
  }

  /** The shared executor, with the experiment's setup done. A death that may be another's doing is not held against it. */
  async setUp(experimentId: string): Promise<Supervised> {
    this.hooked.add(experimentId);
    for (;;) {
      const supervised = await this.current();
      this.cancelled.throwIfAborted();
      if (this.fatal.has(experimentId)) throw this.fatal.get(experimentId);
      try {
        await supervised.setUp(experimentId);
        return supervised;
      } catch (error) {
        const tooSlow = error instanceof UserError && error.code === "timeout";
        if (!supervised.dead || !supervised.hadCompany || tooSlow) throw error;
      }
    }
  }

  async tearDown(experimentId: string): Promise<void> {
    if (this.hooked.delete(experimentId)) await this.replacing?.catch(() => {});
    if (!this.shared.dead) await this.shared.tearDown(experimentId);
  }

  /** Gives `use` an executor that has only this job's eval, once there is room for one. */
  alone(job: Job, use: (starting: Promise<Supervised>) => Promise<void>): void {
    const { experimentId, evalId } = job;
    const run = async (): Promise<void> => {
      const starting = this.start({ experiments: [experimentId], evals: [evalId], tags: [] });
      await use(starting);
      const supervised = await starting.catch(() => undefined);
      if (!supervised || supervised.dead) return;
      await supervised.tearDown(experimentId);
      await supervised.dismiss({ drain: true, linger: !this.cancelled.aborted });
      this.living.delete(supervised);
    };
    if (this.hooked.has(experimentId)) this.turn = this.turn.then(run);
    else this.lines.push((this.lines.shift() as Promise<void>).then(run));
  }

  /** One that has this eval loaded. A suspect cannot wait for the shared one, which may be waiting for it. */
  async holding({ experimentId, evalId }: Pick<Job, "experimentId" | "evalId">): Promise<Supervised> {
    const holds = ({ dead, loaded: { catalog } }: Supervised): boolean =>
      !dead &&
      catalog.experiments.some(({ id }) => id === experimentId) &&
      catalog.evals.some(({ id }) => id === evalId);
    return this.original ?? [...this.living].find(holds) ?? this.current();
  }

  cancel(): void {
    this.cancelling.abort();
    for (const supervised of this.living) supervised.cancel();
  }

  /** Settles once no suspect's executor is left. */
  async settled(): Promise<void> {
    await Promise.all([this.turn, ...this.lines]);
  }

  async close(drain: boolean, hurry: AbortSignal): Promise<void> {
    const how = { drain: drain && !hurry.aborted, linger: !this.cancelled.aborted };
    this.cancelling.abort();
    await Promise.all([...this.living].map((supervised) => supervised.dismiss(how)));
    if (!hurry.aborted) await this.sweep();
  }

  /** Its setups run one at a time and before any job, so that a death among them has one suspect. */
  private async replace(): Promise<Supervised> {
    while (this.shared.dead) {
      await this.shared.loaded.executor.ended;
      await this.turn;
      const fresh = await this.start(this.first.request.selection);
      this.shared = fresh;
      for (const id of this.hooked) {
        if (this.fatal.has(id) || fresh.dead || this.cancelled.aborted) continue;
        await fresh.setUp(id).catch((error) => fresh.dead && this.fatal.set(id, error));
      }
    }
    return this.shared;
  }

  private async start(selection: Selection): Promise<Supervised> {
    const request = { ...this.first.request, selection, pair: false };
    return this.supervise(await loadInExecutor(this.root, request, {}, this.cancelled));
  }

  private supervise(loaded: Loaded): Supervised {
    const supervised = new Supervised(loaded, {
      ...this.listener,
      died: (death) => {
        this.living.delete(supervised);
        this.sweep();
        this.listener.died(death);
      },
    });
    this.living.add(supervised);
    return supervised;
  }

  /** Removes the sandboxes of dead executors. Most projects have none, and never load the code for it. */
  private sweep(): Promise<void> {
    const ledger = join(this.root, ".niceeval", "sandboxes");
    this.sweeping = this.sweeping.then(async () => {
      if (!existsSync(ledger) || readdirSync(ledger).length === 0) return;
      const { sweepSandboxes } = await import("./sandboxes.ts");
      await sweepSandboxes(this.root, (message) => this.listener.notice({ type: "warning", message }));
    });
    return this.sweeping;
  }
}

// The executors of one experiment: those that its jobs share, and those that each run one suspect of a crash.
import { availableParallelism } from "node:os";
import type { AttemptError } from "../../model/attempt.ts";
import type { Catalog, CatalogExperiment } from "../../model/catalog.ts";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";
import { errorFrom } from "../../protocol/caller.ts";
import type { Job } from "../../protocol/messages.ts";
import { seal } from "../../protocol/sealed.ts";
import { aftermathOf, type Death } from "../recovery/aftermath.ts";
import { Executor, type ExecutorPlan, type LifeEvent } from "./executor.ts";
import type { ExecutorProcess } from "./executor-process.ts";
import { loadExperiment, type Part } from "./load.ts";
import type { Memory, Tenant } from "./memory.ts";
import type { TransportEvent } from "./transport.ts";

/** What the experiments of one pool have in common. */
export interface PoolServices {
  root: string;
  memory: Memory;
  cancelled: AbortSignal;
  calls: ExecutorPlan["calls"];
  emit(event: TransportEvent): void;
  /** One of its executors has gone, and may have left sandboxes behind. */
  ended(executor: Executor): void;
}

/** A later executor reads the files anew, and a result must not be filed under a fingerprint that it was not made with. */
const CHANGED: AttemptError = {
  phase: "eval.load",
  code: "changed",
  message: "The eval or its experiment changed, or loaded differently, while the run was under way.",
  fix: "Run it again.",
};

export class ExperimentExecutors {
  private readonly living = new Set<Executor>();
  private readonly suspects = new Set<Executor>();
  private readonly experiment: CatalogExperiment;
  /** Two setups of one experiment may want the same port, so unless it says otherwise its executors take turns. */
  private readonly oneAtATime: boolean;
  /** Stands for the executor that loaded the project, until it is needed. */
  private readonly unused: Tenant;
  private allEnded: Promise<void> = Promise.resolve();
  private bytes: number;
  /** Why an executor for it could not be started. Another would fare no better. */
  private broken: AttemptError | undefined;
  private spreads: boolean;
  private mapper: Promise<Part> | undefined;

  constructor(
    experimentId: string,
    private readonly first: Part,
    private readonly services: PoolServices,
  ) {
    const { memory } = services;
    this.experiment = first.catalog.experiments.find(({ id }) => id === experimentId) as CatalogExperiment;
    this.oneAtATime = this.experiment.hasHooks && !this.experiment.spread;
    this.spreads = !this.oneAtATime;
    this.bytes = first.bytes;
    this.unused = {
      bytes: first.bytes,
      busy: false,
      spent: true,
      evict: () => {
        first.process?.kill();
        first.process = undefined;
        memory.leave(this.unused);
      },
    };
    if (first.process) memory.adopt(this.unused);
  }

  async prepare(patient: boolean): Promise<void> {
    if (!patient && !this.first.process && !this.services.memory.hasSpare(this.bytes)) return;
    const error = await this.start().started;
    if (error) throw errorFrom(error);
    this.services.cancelled.throwIfAborted();
  }

  run(jobs: Job[]): void {
    if (this.broken || this.services.cancelled.aborted) return void queueMicrotask(() => this.turnAway([jobs]));
    const shared = this.shared();
    const able = shared.filter((executor) => executor.state === "serving" && executor.canRun(jobs));
    const [least = shared[0] ?? this.start()] = able.sort((a, b) => a.laneCount - b.laneCount);
    least.run(jobs);
  }

  /** One that has the eval loaded, for mapping its spans. */
  async loadedProcess(): Promise<ExecutorProcess> {
    const holder = [...this.living].find(
      (executor) => !this.suspects.has(executor) && ["serving", "tearingDown", "resting"].includes(executor.state),
    );
    if (holder?.process) return holder.process;
    this.mapper ??= this.load(this.services.cancelled);
    return (await this.mapper).process as ExecutorProcess;
  }

  cancel(): void {
    for (const executor of this.living) executor.cancel();
  }

  async release(): Promise<void> {
    await Promise.all(Array.from(this.living, (executor) => executor.retire()));
  }

  async close(how: Parameters<Executor["dismiss"]>[0]): Promise<void> {
    this.unused.evict();
    this.mapper?.then(
      ({ process }) => process?.kill(),
      () => {},
    );
    await Promise.all(Array.from(this.living, (executor) => executor.dismiss(how)));
  }

  private shared(): Executor[] {
    return [...this.living].filter((executor) => !executor.spent && !this.suspects.has(executor));
  }

  /** With `evalId`, it loads only that eval. */
  private start(evalId?: string): Executor {
    const { memory, calls, ended } = this.services;
    const { id, hasHooks, pairings } = this.experiment;
    const warm = evalId === undefined && this.first.process !== undefined;
    if (warm) memory.leave(this.unused);
    const executor = new Executor({
      experimentId: id,
      hasHooks,
      sandboxed: pairings.some(({ sandboxed }) => sandboxed),
      bytes: this.bytes,
      memory,
      source: warm
        ? this.first
        : { after: this.oneAtATime ? this.allEnded : undefined, load: (signal) => this.load(signal, evalId) },
      calls,
      emit: (event, from) => this.hear(event, from),
    });
    this.living.add(executor);
    this.allEnded = Promise.all([this.allEnded, executor.ended]).then(() => {});
    void executor.ended.then(() => {
      this.living.delete(executor);
      this.suspects.delete(executor);
      ended(executor);
    });
    return executor;
  }

  private async load(signal: AbortSignal, evalId?: string): Promise<Part> {
    const { request, catalog } = this.first;
    const selection = evalId === undefined ? request.selection : { ...request.selection, evals: [evalId] };
    const again = { ...request, selection, pair: false };
    const part = await loadExperiment(this.services.root, again, this.experiment.id, {}, signal);
    if (catalog.experiments[0]?.code === part.catalog.experiments[0]?.code)
      return { ...part, changed: changedEvals(catalog, part.catalog) };
    part.process?.kill();
    throw errorFrom(CHANGED);
  }

  private hear(event: LifeEvent, from: Executor): void {
    if (event.type === "crowded") this.spread(from);
    else if (event.type === "not-started") this.notStarted(from, event.lanes, event.error);
    else if (event.type === "changed") queueMicrotask(() => this.turnAway([event.jobs], CHANGED));
    else if (event.type === "died") this.recover(from, event.death, event.teardownLost);
    else this.services.emit(event);
    const mayBeDone = event.type === "caught-up" || event.type === "changed";
    if (mayBeDone && this.suspects.has(from) && !from.busy && !from.spent) from.evict();
  }

  private spread({ bytes }: Executor): void {
    const { memory, cancelled } = this.services;
    const shared = this.shared();
    if (!this.spreads || cancelled.aborted || shared.length >= availableParallelism()) return;
    if (shared.length === 0 || shared.some(({ state }) => state !== "serving") || !memory.hasSpare(bytes)) return;
    this.bytes = bytes;
    this.start();
  }

  private notStarted(executor: Executor, lanes: Job[][], error: AttemptError | undefined): void {
    if (error && !this.suspects.has(executor)) {
      // One that was only to share the load is not missed.
      if (this.shared().some(({ state }) => state === "serving")) this.spreads = false;
      else this.broken = error;
    }
    this.turnAway(lanes, error);
  }

  private turnAway(lanes: Job[][], error = this.broken): void {
    const code = error?.phase === "experiment.setup" ? "setup-failed" : error?.code;
    for (const job of lanes.flat()) {
      if (!error || this.services.cancelled.aborted) this.giveBack([job]);
      else this.tell(job, { type: "lost", error: { ...error, code } });
    }
    this.services.emit({ type: "caught-up" });
  }

  private recover({ bytes }: Executor, death: Death, teardownLost: boolean): void {
    const { emit, cancelled } = this.services;
    const { returned, inFlight } = aftermathOf(death, (job) => this.hasTeardown(job));
    // Whatever made it grow will most likely do so again.
    this.bytes = Math.max(this.bytes, bytes);
    if (teardownLost) {
      const message = `The process that ran ${this.experiment.id} ended before its experiment.teardown could run (teardown-lost).`;
      emit({ type: "warning", message });
    }
    this.giveBack(cancelled.aborted ? death.lanes.flat() : returned);
    for (const { job, event } of cancelled.aborted ? [] : inFlight) {
      this.tell(job, event);
      if (event.type === "lost") continue;
      const own = this.start(job.evalId);
      this.suspects.add(own);
      own.run([job]);
    }
    emit({ type: "caught-up" });
  }

  private tell({ locator }: Job, event: AttemptEvent): void {
    this.services.emit({ type: "attempt", locator, event: seal(event) });
  }

  private giveBack(jobs: Job[]): void {
    if (jobs.length > 0) this.services.emit({ type: "returned", locators: jobs.map(({ locator }) => locator) });
  }

  private hasTeardown({ evalId }: Job): boolean {
    const { evals, paired, pairings } = this.experiment;
    const position = evals.findIndex((index) => this.first.catalog.evals[index]?.id === evalId);
    return pairings[paired[position] ?? -1]?.hasTeardown === true;
  }
}

function changedEvals(first: Catalog, later: Catalog): Set<string> {
  const now = new Map(later.evals.map((entry) => [entry.id, entry]));
  const changed = first.evals.filter(
    ({ id, source, row }) => now.get(id)?.source !== source || now.get(id)?.row !== row,
  );
  return new Set(changed.map(({ id }) => id));
}

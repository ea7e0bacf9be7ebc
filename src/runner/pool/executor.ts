// One executor of one experiment, from waiting for memory to its end. ../recovery/executor-states.ts draws its states.
import type { AttemptError } from "../../model/attempt.ts";
import { UserError } from "../../model/errors.ts";
import { faultFrom, type Handlers } from "../../protocol/caller.ts";
import { type Job, LINGER_MS, type SupervisorCalls } from "../../protocol/messages.ts";
import { formatDuration } from "../../text/format.ts";
import type { Death } from "../recovery/aftermath.ts";
import { type ExecutorState, type ExecutorStep, nextState, takesJobs } from "../recovery/executor-states.ts";
import { GRACE_MS, killUnlessAnswered, Watchdog } from "../recovery/watchdog.ts";
import type { ExecutorEvent, ExecutorProcess } from "./executor-process.ts";
import type { Part } from "./load.ts";
import type { Memory, Tenant } from "./memory.ts";
import type { TransportEvent } from "./transport.ts";

const SETUP_MS = 10 * 60_000;
/** An eval's, an agent's and a sandbox's teardown may each take 30 s, and the sandbox then has to go. */
const WIND_DOWN_MS = 120_000;

/** What becomes of an executor, for the one who started it. */
export type LifeEvent =
  | TransportEvent
  /** Its attempts keep each other waiting, so another executor would speed them up. */
  | { type: "crowded" }
  /** It could not load or set up, and these lanes never started. Without an error, it was stopped on purpose. */
  | { type: "not-started"; lanes: Job[][]; error: AttemptError | undefined }
  /** It did not load these jobs' evals as they were planned, so it will not run them. */
  | { type: "changed"; jobs: Job[] }
  | { type: "died"; death: Death; teardownLost: boolean };

export interface ExecutorPlan {
  experimentId: string;
  hasHooks: boolean;
  sandboxed: boolean;
  /** The size that it is expected to have. */
  bytes: number;
  memory: Memory;
  /** An executor that has loaded already, or how to start one, once `after` has settled. */
  source: Part | { after?: Promise<void>; load(signal: AbortSignal): Promise<Part> };
  calls(executor: Executor): Partial<Handlers<SupervisorCalls>>;
  emit(event: LifeEvent, executor: Executor): void;
}

export class Executor implements Tenant {
  state: ExecutorState = "queued";
  bytes: number;
  process: ExecutorProcess | undefined;
  /** Settles once it serves or never will, with the error that kept it from that. */
  readonly started: Promise<AttemptError | undefined>;
  private readonly ending = Promise.withResolvers<void>();
  readonly ended: Promise<void> = this.ending.promise;
  private readonly lanes = new Set<Job[]>();
  private readonly laneOf = new Map<number, Job[]>();
  private readonly loading = new AbortController();
  private readonly watchdog = new Watchdog(
    () => this.shortestTimeout(),
    () => this.move("silent") && this.process?.kill(),
  );
  private tearingDown: Promise<void> | undefined;
  private startError: AttemptError | undefined;
  private changed: Part["changed"];
  private served = 0;

  constructor(private readonly plan: ExecutorPlan) {
    this.bytes = plan.bytes;
    this.started = Promise.race([this.start(), this.ended.then(() => this.startError)]);
  }

  get experimentId(): string {
    return this.plan.experimentId;
  }

  get laneCount(): number {
    return this.lanes.size;
  }

  get busy(): boolean {
    return this.lanes.size > 0 || this.state === "loading" || this.state === "settingUp";
  }

  get spent(): boolean {
    return !takesJobs(this.state);
  }

  canRun(jobs: Job[]): boolean {
    return !this.changed?.size || jobs.every(({ evalId }) => !this.changed?.has(evalId));
  }

  /** Runs jobs one after another, as soon as it serves. */
  run(jobs: Job[]): void {
    const lane = [...jobs];
    this.lanes.add(lane);
    for (const { locator } of lane) this.laneOf.set(locator, lane);
    if (this.state === "serving") this.send(lane);
    else this.plan.memory.reconsider();
  }

  /** Aborts its setup and its attempts. One that has not loaded yet never will. */
  cancel(): void {
    const { process } = this;
    // Stuck in synchronous code it would never hear of this, and is killed.
    if (process) killUnlessAnswered(process, GRACE_MS, process.ask("cancel", null)).catch(() => {});
    else void this.retire();
  }

  /** Takes no more jobs, and runs the experiment's teardown. */
  retire(): Promise<void> {
    if (!this.move("retire")) return this.tearingDown ?? Promise.resolve();
    const { process } = this;
    const { experimentId, hasHooks, sandboxed } = this.plan;
    if (!process) return this.giveUpStart();
    const asked =
      hasHooks || sandboxed ? killUnlessAnswered(process, WIND_DOWN_MS, process.ask("tearDown", experimentId)) : null;
    // A death here is reported like any other.
    this.tearingDown = Promise.resolve(asked).then(
      () => void (this.move("tornDown") && this.plan.memory.reconsider()),
      () => this.ended,
    );
    return this.tearingDown;
  }

  evict(): void {
    void this.retire().then(() => this.dismiss({ drain: true, linger: true }));
  }

  /** Ends it on purpose. With `drain` its sandboxes go first, and with `linger` what its tests left running may end. */
  async dismiss({ drain, linger }: { drain: boolean; linger: boolean }): Promise<void> {
    if (!this.move("dismiss")) return this.ended;
    const { process } = this;
    if (!process) return this.giveUpStart();
    if (drain && this.plan.sandboxed)
      await killUnlessAnswered(process, WIND_DOWN_MS, process.ask("drain", null)).catch(() => {});
    if (linger && this.served > 0) {
      const idle = process.ask("linger", null);
      process.hangUp();
      await killUnlessAnswered(process, LINGER_MS, idle).catch(() => {});
    }
    process.kill();
  }

  /** Returns whether the step changed its state. */
  private move(step: ExecutorStep): boolean {
    const before = this.state;
    this.state = nextState(before, step);
    if (this.state === before) return false;
    if (this.state === "ended") {
      this.watchdog.stop();
      this.plan.memory.leave(this);
      this.ending.resolve();
    }
    return true;
  }

  private async start(): Promise<AttemptError | undefined> {
    const { source, memory, hasHooks } = this.plan;
    let phase = "eval.load";
    try {
      if ("load" in source) {
        await source.after;
        if (this.state === "queued") await memory.enter(this);
      } else memory.adopt(this);
      if (!this.move("start")) return undefined;
      this.attach("load" in source ? await source.load(this.loading.signal) : source);
      this.loading.signal.throwIfAborted();
      this.move("loaded");
      phase = "experiment.setup";
      if (hasHooks) await this.setUp();
    } catch (error) {
      if (!this.loading.signal.aborted) this.startError = { phase, ...faultFrom(error) };
      this.plan.emit({ type: "not-started", lanes: this.takeLanes(), error: this.startError }, this);
      if (this.process) this.evict();
      else this.move("exit");
      return this.startError;
    }
    if (this.move("setUp")) for (const lane of this.lanes) this.send(lane);
    else this.plan.emit({ type: "not-started", lanes: this.takeLanes(), error: undefined }, this);
    memory.reconsider();
    return undefined;
  }

  private giveUpStart(): Promise<void> {
    this.loading.abort();
    this.plan.emit({ type: "not-started", lanes: this.takeLanes(), error: undefined }, this);
    return this.ended;
  }

  private attach(part: Part): void {
    const process = part.process as ExecutorProcess;
    part.process = undefined;
    this.process = process;
    this.changed = part.changed;
    this.bytes = Math.max(this.bytes, part.bytes);
    process.listener = { calls: this.plan.calls(this), emit: (event) => this.hear(event) };
    void process.ended.then((how) => this.exited(how));
    if (this.loading.signal.aborted) process.kill();
  }

  private async setUp(): Promise<void> {
    const process = this.process as ExecutorProcess;
    const startedAt = Date.now();
    await killUnlessAnswered(process, SETUP_MS, process.ask("setUp", this.plan.experimentId)).catch((error) => {
      if (Date.now() - startedAt < SETUP_MS) throw error;
      throw new UserError(`It was still running after ${formatDuration(SETUP_MS)}.`, { code: "timeout" });
    });
  }

  private send(jobs: Job[]): void {
    if (!this.canRun(jobs)) {
      const changed = jobs.filter((job) => !this.canRun([job]));
      for (const { locator } of changed) this.take(locator);
      this.plan.emit({ type: "changed", jobs: changed }, this);
      if (jobs.length === 0) return;
    }
    this.served += jobs.length;
    this.process?.send({ type: "lane", jobs });
    this.watchdog.expectWork(this.lanes.size === 1);
  }

  private hear(event: ExecutorEvent): void {
    if (event.type === "loading" || event.type === "loaded") return;
    if (event.type === "alive") {
      this.bytes = event.bytes;
      this.watchdog.heard(event.leftMs);
      if (event.crowded) this.plan.emit({ type: "crowded" }, this);
      return;
    }
    if (event.type === "returned") for (const locator of event.locators) this.take(locator);
    else if (event.type === "attempt" && event.event.type === "finished") this.take(event.locator);
    this.plan.emit(event, this);
  }

  private exited(how: string): void {
    const { state, plan } = this;
    // A death during setup also fails the call to it, and `start` then says what became of the lanes.
    const lanes = state === "settingUp" ? [] : this.takeLanes();
    const death = { how, stuck: state === "stuck", lanes, alone: this.served === 1 };
    const teardownLost = plan.hasHooks && state !== "resting" && state !== "leaving";
    if (state === "settingUp") return void this.started.then(() => this.move("exit"));
    this.move("exit");
    plan.emit({ type: "died", death: state === "leaving" ? { ...death, lanes: [] } : death, teardownLost }, this);
  }

  private take(locator: number): void {
    const lane = this.laneOf.get(locator);
    if (!lane) return;
    this.laneOf.delete(locator);
    if (lane[0]?.locator === locator) lane.shift();
    else
      lane.splice(
        lane.findIndex((job) => job.locator === locator),
        1,
      );
    if (lane.length === 0) this.lanes.delete(lane);
    if (this.lanes.size === 0) this.plan.memory.reconsider();
  }

  private takeLanes(): Job[][] {
    const lanes = [...this.lanes];
    this.lanes.clear();
    this.laneOf.clear();
    return lanes;
  }

  private shortestTimeout(): number | undefined {
    const timeouts = Array.from(this.lanes, ([running]) => (running as Job).timeoutMs);
    return timeouts.length > 0 ? Math.min(...timeouts) : undefined;
  }
}

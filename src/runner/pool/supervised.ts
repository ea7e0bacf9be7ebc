import type { Fault } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";
import type { Handlers } from "../../protocol/caller.ts";
import { type Job, LINGER_MS, type SupervisorCalls } from "../../protocol/messages.ts";
import { formatDuration } from "../../text/format.ts";
import type { Notice } from "./executor-process.ts";
import { GRACE_MS, type Loaded } from "./load.ts";
import { type Lane, watchLane, within } from "./watchdog.ts";

const SETUP_MS = 10 * 60_000;
/** An eval's, an agent's and a sandbox's teardown may each take 30 s, and the sandbox then has to go. */
const WIND_DOWN_MS = 120_000;

export interface Death {
  /** Such as `was killed by SIGKILL`. */
  how: string;
  /** It was killed for not answering at a deadline. */
  stuck: boolean;
  lanes: Lane[];
  /** It ran only one job in its life and no other experiment's hooks, so there is no one else to blame. */
  alone: boolean;
  /** Experiments whose teardown can no longer run. */
  setUp: string[];
}

export interface SupervisedListener {
  finished(job: Job, pieces: string[], stalled: boolean): void;
  returned(jobs: Job[]): void;
  overturned(locator: number, fault: Fault): void;
  event(job: Job, event: AttemptEvent): void;
  spent(job: Job, usd: number | null, model?: string): void;
  notice(notice: Extract<Notice, { type: "progress" | "warning" | "print" }>): void;
  caughtUp(): void;
  died(death: Death): void;
  calls: Partial<Handlers<SupervisorCalls>>;
}

/** One executor that has the project loaded, with the lanes in it and their deadlines. */
export class Supervised {
  private readonly jobs = new Map<number, { job: Job; lane: Lane; stalled?: boolean }>();
  private readonly setups = new Map<string, Promise<unknown>>();
  private readonly everSetUp = new Set<string>();
  private lastServed: Job | undefined;
  private served = 0;
  private stuck = false;
  private dismissed = false;

  constructor(
    readonly loaded: Loaded,
    listener: SupervisedListener,
  ) {
    const { executor } = loaded;
    executor.listener = {
      calls: listener.calls,
      caughtUp: listener.caughtUp,
      finished: (locator, pieces) => {
        const stalled = this.jobs.get(locator)?.stalled === true;
        const job = this.take(locator);
        if (job) listener.finished(job, pieces, stalled);
      },
      notice: (notice) => {
        const entry = "locator" in notice ? this.jobs.get(notice.locator ?? -1) : undefined;
        if (notice.type === "returned")
          listener.returned(notice.locators.flatMap((locator) => this.take(locator) ?? []));
        else if (notice.type === "attempt") entry && listener.event(entry.job, notice.event);
        else if (notice.type === "spent") entry && listener.spent(entry.job, notice.usd, notice.model);
        else if (notice.type === "overturned") listener.overturned(notice.locator, notice.fault);
        else if (notice.type === "stalled") entry && Object.assign(entry, { stalled: true });
        else if (notice.type !== "loading" && notice.type !== "loaded") listener.notice(notice);
      },
    };
    executor.ended.then((how) => {
      const lanes = [...new Set(Array.from(this.jobs.values(), ({ lane }) => lane))];
      for (const { timer } of lanes) clearTimeout(timer);
      if (!this.dismissed)
        listener.died({ how, stuck: this.stuck, lanes, alone: !this.hadCompany, setUp: [...this.setups.keys()] });
    });
  }

  get dead(): boolean {
    return this.loaded.executor.dead;
  }

  /** Whether its death could be the doing of more than one job or experiment. */
  get hadCompany(): boolean {
    const others = this.everSetUp.size - Number(this.everSetUp.has(this.lastServed?.experimentId ?? ""));
    return this.served + others > 1;
  }

  /** Runs the experiment's setup here, once. */
  async setUp(experimentId: string): Promise<void> {
    const { executor } = this.loaded;
    const started = Date.now();
    this.everSetUp.add(experimentId);
    if (!this.setups.has(experimentId))
      this.setups.set(experimentId, within(executor, SETUP_MS, executor.ask("setUp", experimentId)));
    await this.setups.get(experimentId)?.catch((error) => {
      if (Date.now() - started < SETUP_MS) throw error;
      throw new UserError(`It was still running after ${formatDuration(SETUP_MS)}.`, { code: "timeout" });
    });
  }

  async tearDown(experimentId: string): Promise<void> {
    const { executor } = this.loaded;
    // A death here is reported like any other.
    await within(executor, WIND_DOWN_MS, executor.ask("tearDown", experimentId)).then(
      () => this.setups.delete(experimentId),
      () => {},
    );
  }

  run(jobs: Job[]): void {
    const { executor } = this.loaded;
    const lane: Lane = { id: (jobs[0] as Job).locator, jobs: [...jobs], startedAt: Date.now() };
    for (const job of jobs) this.jobs.set(job.locator, { job, lane });
    this.served += jobs.length;
    this.lastServed = jobs[0];
    executor.send({ type: "lane", jobs });
    watchLane(executor, lane, () => {
      this.stuck = true;
      executor.kill();
    });
  }

  cancel(): void {
    const { executor } = this.loaded;
    executor.send({ type: "cancel" });
    // Stuck in synchronous code it would never hear of that. Any answer shows that it has.
    within(executor, GRACE_MS, executor.ask("overdue", -1)).catch(() => {});
  }

  /** Ends it on purpose. With `drain` its sandboxes go first, and with `linger` what its tests left running may end. */
  async dismiss({ drain, linger }: { drain: boolean; linger: boolean }): Promise<void> {
    const { executor } = this.loaded;
    this.dismissed = true;
    if (drain) await within(executor, WIND_DOWN_MS, executor.ask("drain", null)).catch(() => {});
    if (linger && this.served > 0) {
      const idle = executor.ask("linger", null);
      executor.hangUp();
      await within(executor, LINGER_MS, idle).catch(() => {});
    }
    executor.kill();
  }

  private take(locator: number): Job | undefined {
    const entry = this.jobs.get(locator);
    if (!entry) return undefined;
    const { job, lane } = entry;
    this.jobs.delete(locator);
    lane.jobs.splice(lane.jobs.indexOf(job), 1);
    if (lane.jobs.length === 0) clearTimeout(lane.timer);
    return job;
  }
}

// Which attempts start when. It does no I/O and reads no clock.
import { addToTally, emptyTally, standingOf, type Tally } from "../analysis/tally.ts";
import type { AttemptError, AttemptResult } from "../model/attempt.ts";
import type { Fault } from "../model/catalog.ts";
import { OUTSIDE_CAUSES } from "../model/errors.ts";
import { formatCost } from "../model/format.ts";
import { isCheap, type Job } from "../model/protocol.ts";
import type { Completion, RunConfig } from "../model/run.ts";
import { Budget } from "./budget.ts";

export interface Work {
  experimentId: string;
  config: RunConfig;
  /** In the order they should start. */
  jobs: Job[];
  /** Those of them that are sandboxed. */
  sandboxed: ReadonlySet<Job>;
  /** Attempts at once. */
  cap: { total: number; sandboxed: number };
  /** The slots that were filled before anything ran. */
  settled: { evalId: string; result: AttemptResult }[];
}

export interface Rules {
  cap: Work["cap"];
  budget: number | undefined;
  bail: boolean;
  /** Whether quick jobs may share a lane. */
  batching: boolean;
  /** `experimentId` is undefined when all are stopped. */
  onStop(experimentId: string | undefined, fault: Fault): void;
}

interface Counts {
  total: number;
  sandboxed: number;
}

interface Queue extends Work {
  /** The next to start is last. */
  waiting: { plain: Job[]; sandboxed: Job[] };
  /** Under `earlyExit`, each eval's later attempts. */
  heldBack: Map<string, Job[]>;
  tallies: Map<string, Tally>;
  running: Counts;
  started: number;
  open: boolean;
  batch: number;
  completion: Completion;
  /** While every attempt so far has errored for one outside cause: their errors. */
  streak: AttemptError[] | undefined;
}

interface Lane {
  queue: Queue;
  sandboxed: boolean;
  left: number;
}

const ABORT_AFTER = 5;
const MAX_BATCH = 64;

export class Scheduler {
  private readonly queues = new Map<string, Queue>();
  private readonly lanes = new Map<Job, Lane>();
  private readonly running: Counts = { total: 0, sandboxed: 0 };
  private readonly budget: Budget;
  private halted = false;

  constructor(
    work: Work[],
    private readonly rules: Rules,
  ) {
    this.budget = new Budget(
      rules.budget,
      work.map(({ experimentId, config }) => [experimentId, config.budget]),
    );
    for (const entry of work) this.queues.set(entry.experimentId, queueOf(entry));
    for (const queue of this.queues.values())
      for (const { evalId, result } of queue.settled) this.tally(queue, evalId, result);
  }

  /** Lets an experiment's attempts start, once its setup is done. */
  open(experimentId: string): void {
    this.queue(experimentId).open = true;
  }

  /** The jobs of one more lane, if any may start now. */
  next(): Job[] | undefined {
    if (this.running.total >= this.rules.cap.total) return undefined;
    // Under one budget the experiments advance together, so that a cut-off matrix is still a fair one.
    const together = this.rules.budget !== undefined;
    const queues = [...this.queues.values()].filter(hasWaiting);
    if (together && queues.some(({ open }) => !open)) return undefined;
    queues.sort((a, b) => (together ? 0 : a.running.total - b.running.total) || a.started - b.started);

    for (const queue of queues) {
      const list = this.startable(queue);
      if (!list) continue;
      const admission = this.budget.binds(queue.experimentId) ? this.budget.admit(queue.experimentId) : "start";
      if (admission === "start") return this.start(queue, list);
      if (admission === "wait-for-all") return undefined;
      if (admission !== "wait") this.exhaust(admission === "exhausted" ? queue : undefined);
    }
    return undefined;
  }

  /** `error` reads the attempt's error, which is needed only now and then. */
  finished(job: Job, result: AttemptResult, error: () => AttemptError | undefined): void {
    const queue = this.leave(job);
    queue.batch = isCheap(result) && !queue.streak ? Math.min(queue.batch + 1, MAX_BATCH) : 1;
    if (this.budget.binds(job.experimentId) && !this.budget.end(job.experimentId, job.locator, result))
      this.unpriced(queue);
    if (queue.streak) this.followStreak(queue, result.verdict === "errored" ? error() : undefined);
    this.tally(queue, job.evalId, result);
    const following = result.verdict === "passed" ? undefined : queue.heldBack.get(job.evalId)?.shift();
    if (following) this.putBack(queue, following);
  }

  /** Jobs that did not run, or were cancelled. */
  returned(jobs: Job[]): void {
    for (const job of jobs.toReversed()) {
      const queue = this.leave(job);
      this.budget.end(job.experimentId, job.locator);
      queue.started--;
      queue.batch = 1;
      this.putBack(queue, job);
    }
  }

  /** Null is a cost that is not known. */
  spent({ experimentId, locator }: Job, usd: number | null): void {
    if (usd !== null) this.budget.spend(experimentId, locator, usd);
    else if (this.budget.binds(experimentId)) this.unpriced(this.queue(experimentId));
  }

  /** After a crash each job gets a lane of its own, so that the culprit can be told from its neighbours. */
  stopBatching(): void {
    this.rules.batching = false;
  }

  /** Starts nothing more in that experiment, or in any that has work left. Returns whether that was news to any. */
  stop(completion: Completion, experimentId?: string): boolean {
    const queues = experimentId
      ? [this.queue(experimentId)]
      : [...this.queues.values()].filter((queue) => !isDone(queue));
    const stopping = queues.filter((queue) => queue.completion === "completed");
    for (const queue of stopping) queue.completion = completion;
    for (const queue of queues) queue.waiting = { plain: [], sandboxed: [] };
    return stopping.length > 0;
  }

  isDone(experimentId: string): boolean {
    return isDone(this.queue(experimentId));
  }

  completionOf(experimentId: string): Completion {
    return this.queue(experimentId).completion;
  }

  private queue(experimentId: string): Queue {
    return this.queues.get(experimentId) as Queue;
  }

  private startable({ open, waiting, running, cap }: Queue): Job[] | undefined {
    if (!open || running.total >= cap.total) return undefined;
    const room = running.sandboxed < cap.sandboxed && this.running.sandboxed < this.rules.cap.sandboxed;
    return [room ? waiting.sandboxed : [], waiting.plain].find((list) => list.length > 0);
  }

  private start(queue: Queue, list: Job[]): Job[] {
    const { bail, batching } = this.rules;
    const bound = this.budget.binds(queue.experimentId);
    // In these, each start depends on the results before it.
    const size =
      bail || bound || queue.config.earlyExit || !batching
        ? 1
        : Math.min(queue.batch, Math.ceil(list.length / queue.cap.total));
    const jobs = list.splice(-size).reverse();
    const lane: Lane = { queue, sandboxed: list === queue.waiting.sandboxed, left: jobs.length };
    for (const job of jobs) this.lanes.set(job, lane);
    if (bound) this.budget.start(queue.experimentId, (jobs[0] as Job).locator);
    queue.started += jobs.length;
    this.count(lane, 1);
    return jobs;
  }

  private leave(job: Job): Queue {
    const lane = this.lanes.get(job) as Lane;
    this.lanes.delete(job);
    if (--lane.left === 0) this.count(lane, -1);
    return lane.queue;
  }

  private count({ queue, sandboxed }: Lane, change: number): void {
    for (const counts of [this.running, queue.running]) {
      counts.total += change;
      if (sandboxed) counts.sandboxed += change;
    }
  }

  private putBack(queue: Queue, job: Job): void {
    if (queue.completion !== "completed" || this.halted) return;
    const list = queue.waiting[queue.sandboxed.has(job) ? "sandboxed" : "plain"];
    // Under a budget, every first attempt comes before any second one.
    list[job.attempt > 0 && this.budget.binds(job.experimentId) ? "unshift" : "push"](job);
  }

  private tally({ config, tallies }: Queue, evalId: string, result: AttemptResult): void {
    if (!this.rules.bail) return;
    const tally = tallies.get(evalId) ?? emptyTally();
    tallies.set(evalId, tally);
    addToTally(tally, result, true);
    if (standingOf(config, tally) !== "unmet" && !(tally.errored > 0 && config.maxErrorRate === 0)) return;
    this.halted = true;
    this.stop("completed");
  }

  private followStreak(queue: Queue, error: AttemptError | undefined): void {
    const { streak = [], experimentId } = queue;
    const [first = error] = streak;
    queue.streak =
      error && OUTSIDE_CAUSES.has(error.code ?? "") && error.code === first?.code ? [...streak, error] : undefined;
    if (!error || queue.streak?.length !== ABORT_AFTER) return;
    queue.streak = undefined;
    const message = `Its first ${ABORT_AFTER} attempts all errored for one cause: ${error.message}`;
    if (this.stop("aborted", experimentId))
      this.rules.onStop(experimentId, { code: error.code, message, fix: error.fix });
  }

  private exhaust(queue: Queue | undefined): void {
    const id = queue?.experimentId;
    if (!this.stop("budget-exhausted", id)) return;
    const limit = formatCost(queue ? queue.config.budget : this.rules.budget);
    this.rules.onStop(id, {
      code: "budget-exhausted",
      message: `${formatCost(this.budget.spent(id))} of the ${limit} budget is spent, and another attempt would not fit.`,
    });
  }

  private unpriced({ experimentId, config }: Queue): void {
    const id = this.rules.budget === undefined ? experimentId : undefined;
    if (!this.stop("aborted", id)) return;
    this.rules.onStop(id, {
      code: "unknown-cost",
      message: `A budget cannot be kept, because the cost of an attempt in ${experimentId} is unknown.`,
      fix: `Have the adapter return \`usage\`, and price the agent's and the judge's model in niceeval.config.ts: pricing: { "${config.model ?? "MODEL"}": { inputPerMTok: 1, outputPerMTok: 4 } }`,
    });
  }
}

const hasWaiting = ({ waiting }: Queue): boolean => waiting.plain.length + waiting.sandboxed.length > 0;
const isDone = (queue: Queue): boolean => queue.running.total === 0 && !hasWaiting(queue);

function queueOf(work: Work): Queue {
  const heldBack = new Map<string, Job[]>();
  const waiting = { plain: [] as Job[], sandboxed: [] as Job[] };
  for (const job of work.jobs) {
    const later = heldBack.get(job.evalId);
    if (later) later.push(job);
    else waiting[work.sandboxed.has(job) ? "sandboxed" : "plain"].push(job);
    if (!later && work.config.earlyExit) heldBack.set(job.evalId, []);
  }
  waiting.plain.reverse();
  waiting.sandboxed.reverse();
  const running = { total: 0, sandboxed: 0 };
  return {
    ...work,
    waiting,
    heldBack,
    tallies: new Map(),
    running,
    started: 0,
    open: false,
    batch: 1,
    completion: "completed",
    streak: [],
  };
}

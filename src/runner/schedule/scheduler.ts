// Which attempts start when. It does no I/O and reads no clock.

import type { CountedEval } from "../../analysis/tally.ts";
import type { AttemptError, AttemptResult } from "../../model/attempt.ts";
import type { Fault } from "../../model/catalog.ts";
import type { Completion, RunConfig } from "../../model/run.ts";
import type { Payee, Spend } from "../../protocol/attempt-events.ts";
import { type Job, LANE_MS } from "../../protocol/messages.ts";
import type { Spender } from "../pool/transport.ts";
import { Backlog, type JobKind, type Order } from "./backlog.ts";
import { Budget } from "./budget.ts";
import type { Pace } from "./pace.ts";
import {
  budgetExhausted,
  budgetPassed,
  callRefused,
  ErrorStreak,
  isBriefOutage,
  unknownCost,
  unmetRule,
} from "./stop-rules.ts";

export interface Work {
  experimentId: string;
  config: RunConfig;
  /** The run's evals, for those that have attempts of their own or are expected to fail. */
  entries?: readonly CountedEval[];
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
  pace?: Pace;
  /** `experimentId` is undefined when all are stopped. */
  onStop(experimentId: string | undefined, fault: Fault): void;
}

interface Counts {
  total: number;
  sandboxed: number;
}

interface Queue extends Work {
  backlog: Backlog;
  isUnmet: ReturnType<typeof unmetRule>;
  streak: ErrorStreak;
  running: Counts;
  /** Counts of jobs. One that was returned is in neither. */
  started: number;
  ended: number;
  open: boolean;
  batch: number;
  completion: Completion;
  /** Jobs that met an outage, and wait for their one more try. */
  deferred: Job[];
  /** Why its calls are refused whatever they would cost. */
  refusal?: Fault;
}

/** What one lane takes of the caps, until its last job has left. */
interface Place {
  queue: Queue;
  sandboxed: boolean;
  left: number;
}

const MAX_BATCH = 512;

export class Scheduler {
  private readonly queues = new Map<string, Queue>();
  private readonly lanes = new Map<Job, Place>();
  private readonly running: Counts = { total: 0, sandboxed: 0 };
  private readonly budget: Budget;
  /** The jobs that the pace has let start. */
  private readonly paced = new Set<Job>();
  private readonly triedAgain = new Set<Job>();

  constructor(
    work: Work[],
    private readonly rules: Rules,
  ) {
    this.budget = new Budget(
      rules.budget,
      work.map(({ experimentId, config }) => [experimentId, config.budget]),
    );
    for (const entry of work)
      this.queues.set(
        entry.experimentId,
        queueOf(entry, rules.pace ? "given" : this.budget.binds(entry.experimentId) ? "firsts-first" : "any"),
      );
    for (const queue of this.queues.values())
      for (const { evalId, result } of queue.settled) this.bailAfter(queue, evalId, result);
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
    const queues = [...this.queues.values()].filter(({ backlog }) => !backlog.isEmpty);
    if (together && queues.some(({ open }) => !open)) return undefined;
    queues.sort((a, b) => (together ? 0 : a.running.total - b.running.total) || a.started - b.started);

    for (const queue of queues) {
      const kind = this.startable(queue);
      if (!kind || !this.isPaced(queue, kind)) continue;
      const admission = this.budget.binds(queue.experimentId) ? this.budget.admit(queue.experimentId) : "start";
      if (admission === "start") return this.start(queue, kind);
      if (admission === "wait-for-all") return undefined;
      if (admission !== "wait") this.exhaust(admission === "exhausted" ? queue : undefined);
    }
    return undefined;
  }

  /** Returns false when the job met an outage, and its result is to wait for one more try. */
  finished(job: Job, result: AttemptResult, error: AttemptError | undefined): boolean {
    const queue = this.leave(job);
    queue.ended++;
    const fitting = queue.streak.unbroken ? 1 : Math.floor(LANE_MS / result.durationMs);
    queue.batch = Math.max(1, Math.min(queue.batch + 1, fitting, MAX_BATCH));
    this.budget.end(job.locator, result.unknown !== "stopped");
    const again = this.triedAgain.has(job);
    const hopeless = !again && queue.streak.unbroken && queue.streak.add(error);
    if (hopeless && this.stop("aborted", job.experimentId)) this.rules.onStop(job.experimentId, hopeless);
    if (!again && isBriefOutage(result, error) && !queue.backlog.closed) {
      queue.deferred.push(job);
      return false;
    }
    this.bailAfter(queue, job.evalId, result);
    if (result.verdict !== "passed") queue.backlog.tryAgain(job.evalId);
    return true;
  }

  /** Whether it is time for the jobs that met an outage: when nothing else is left, unless a pace is waiting for them. */
  awaitsRetry(experimentId: string): boolean {
    const { running, backlog, deferred } = this.queue(experimentId);
    return deferred.length > 0 && (this.rules.pace !== undefined || (running.total === 0 && backlog.isEmpty));
  }

  retry(experimentId: string): void {
    const { deferred, backlog } = this.queue(experimentId);
    for (const job of deferred.splice(0).reverse()) {
      this.triedAgain.add(job);
      backlog.putBack(job);
    }
  }

  /** Jobs that did not run, or were cancelled. */
  returned(jobs: Job[]): void {
    for (const job of jobs.toReversed()) {
      const queue = this.leave(job);
      this.budget.end(job.locator, false);
      queue.started--;
      queue.batch = 1;
      queue.backlog.putBack(job);
    }
  }

  isBudgeted(experimentId: string): boolean {
    return this.budget.binds(experimentId);
  }

  /** Asks leave for one paid call. `answer` is given the reason if it is refused. */
  admit(who: Spender, payee: Payee, answer: (refusal?: Fault) => void): void {
    const queue = this.queue(who.experimentId);
    if (!this.budget.binds(who.experimentId) || queue.refusal) return void answer(queue.refusal);
    this.budget.request(who, payee, (verdict) => {
      if (verdict === "exhausted" || verdict === "all-exhausted")
        this.exhaust(verdict === "exhausted" ? queue : undefined);
      answer(verdict === "start" ? undefined : (queue.refusal ?? callRefused(payee)));
    });
  }

  spent(who: Spender, spend: Spend): void {
    if (this.budget.binds(who.experimentId) && !this.budget.spend(who, spend))
      this.unpriced(this.queue(who.experimentId), spend.model);
  }

  /** A try was lost. The next is funded as a new attempt would be. */
  restarted({ experimentId, locator, budgeted }: Job): void {
    // From now on each job gets a lane of its own, so that a culprit can be told from its neighbours.
    this.rules.batching = false;
    this.budget.end(locator, false);
    if (budgeted) this.budget.start(experimentId, locator);
  }

  /** The budgets that were passed by calls already in flight. An undefined experiment is the invocation. */
  overspent(): { experimentId: string | undefined; fault: Fault }[] {
    return [undefined, ...this.queues.values()]
      .filter((queue) => this.budget.isPassed(queue?.experimentId))
      .map((queue) => ({
        experimentId: queue?.experimentId,
        fault: budgetPassed(this.budget.spent(queue?.experimentId), queue ? queue.config.budget : this.rules.budget),
      }));
  }

  /** Starts nothing more in that experiment, or in any that has work left. Returns whether that was news to any. */
  stop(completion: Completion, experimentId?: string): boolean {
    const queues = experimentId
      ? [this.queue(experimentId)]
      : [...this.queues.values()].filter((queue) => !isDone(queue));
    const stopping = queues.filter((queue) => queue.completion === "completed");
    for (const queue of stopping) queue.completion = completion;
    for (const queue of queues) {
      queue.backlog.close();
      queue.deferred = [];
    }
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

  private startable({ open, backlog, running, cap }: Queue): JobKind | undefined {
    if (!open || running.total >= cap.total) return undefined;
    const room = running.sandboxed < cap.sandboxed && this.running.sandboxed < this.rules.cap.sandboxed;
    if (room && backlog.count("sandboxed") > 0) return "sandboxed";
    return backlog.count("plain") > 0 ? "plain" : undefined;
  }

  /** Whether the pace, if there is one, lets the next job start. */
  private isPaced({ experimentId, backlog }: Queue, kind: JobKind): boolean {
    const job = backlog.peek(kind);
    const answer = this.rules.pace && !this.paced.has(job) ? this.rules.pace.allows(job) : "start";
    if (answer === "stop") this.stop("completed", experimentId);
    else if (answer === "start" && this.rules.pace) this.paced.add(job);
    return answer === "start";
  }

  private start(queue: Queue, kind: JobKind): Job[] {
    const { bail, batching, pace } = this.rules;
    const bound = this.budget.binds(queue.experimentId);
    // Rounded up, a lane would now and then still be at work when all the others had ended.
    const evenShare = Math.floor((queue.backlog.count(kind) + queue.started - queue.ended) / queue.cap.total) || 1;
    // In these, each start depends on the results before it.
    const size = bail || bound || pace || queue.config.earlyExit || !batching ? 1 : Math.min(queue.batch, evenShare);
    const limit = kind === "sandboxed" ? kind : "total";
    const jobs = queue.backlog.take(kind, size, queue.cap[limit] - queue.running[limit]);
    const lane: Place = { queue, sandboxed: kind === "sandboxed", left: jobs.length };
    for (const job of jobs) this.lanes.set(job, lane);
    for (const job of bound ? jobs : []) {
      job.budgeted = true;
      this.budget.start(job.experimentId, job.locator);
    }
    queue.started += jobs.length;
    this.count(lane, 1);
    return jobs;
  }

  private leave(job: Job): Queue {
    const lane = this.lanes.get(job) as Place;
    this.lanes.delete(job);
    if (--lane.left === 0) this.count(lane, -1);
    return lane.queue;
  }

  private count({ queue, sandboxed }: Place, change: number): void {
    for (const counts of [this.running, queue.running]) {
      counts.total += change;
      if (sandboxed) counts.sandboxed += change;
    }
  }

  private bailAfter({ isUnmet, backlog }: Queue, evalId: string, result: AttemptResult): void {
    if (!this.rules.bail || !isUnmet(evalId, result)) return;
    backlog.close();
    this.stop("completed");
  }

  private exhaust(queue: Queue | undefined): void {
    const id = queue?.experimentId;
    if (this.stop("budget-exhausted", id))
      this.rules.onStop(id, budgetExhausted(this.budget.spent(id), queue ? queue.config.budget : this.rules.budget));
  }

  private unpriced({ experimentId, config }: Queue, model = config.model): void {
    const shared = this.rules.budget !== undefined;
    const stopped = [this.stop("aborted", experimentId), shared && this.stop("aborted")];
    const fault = unknownCost(experimentId, model);
    if (stopped.includes(true)) this.rules.onStop(shared ? undefined : experimentId, fault);
    for (const queue of shared ? this.queues.values() : [this.queue(experimentId)]) queue.refusal ??= fault;
    this.budget.refuseWaiting(shared ? undefined : experimentId);
  }
}

const isDone = ({ running, backlog, deferred }: Queue): boolean =>
  running.total === 0 && backlog.isEmpty && deferred.length === 0;

function queueOf(work: Work, order: Order): Queue {
  return {
    ...work,
    backlog: new Backlog(work.jobs, work.sandboxed, work.config.earlyExit, order),
    isUnmet: unmetRule(work.config, work.entries),
    streak: new ErrorStreak(),
    running: { total: 0, sandboxed: 0 },
    started: 0,
    ended: 0,
    open: false,
    batch: 1,
    completion: "completed",
    deferred: [],
  };
}

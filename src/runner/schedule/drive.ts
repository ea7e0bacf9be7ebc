// Joins the scheduler to a transport, and passes each attempt's events on to be recorded.

import type { Completion } from "../../model/run.ts";
import { aborted } from "../../platform/deadline.ts";
import type { EventOf, Finished } from "../../protocol/attempt-events.ts";
import { errorFrom, faultFrom, type Handlers } from "../../protocol/caller.ts";
import type { Job, Replay } from "../../protocol/messages.ts";
import { type Sealed, seal, unseal } from "../../protocol/sealed.ts";
import type { Listener } from "../../report/events.ts";
import type { InvocationCalls, Spender, Transport, TransportEvent, Upstream } from "../pool/transport.ts";
import { LostTries } from "../recovery/lost-tries.ts";
import { Outages } from "../recovery/outages.ts";
import { type Rules, Scheduler, type Work } from "./scheduler.ts";

/** How an invocation is told to stop: `interrupt` lets teardowns run, and `hurry` leaves at once. */
export interface Stop {
  interrupt: AbortSignal;
  hurry: AbortSignal;
}

export type Recorded = Finished | Sealed<Exclude<Sealed["type"], "finished">>;

export interface Drive {
  work: Work[];
  rules: Omit<Rules, "onStop">;
  connect(upstream: Upstream): Promise<Transport>;
  /** Asked as each job starts, since it is large. `tried` is the try just before, if only its judge was missing. */
  replayFor?(job: Job, tried: Finished | undefined): Replay | undefined;
  recordings?: InvocationCalls["recordings"];
  judgeAnswers?: InvocationCalls["judgeAnswers"];
  /** Takes each event in order. A job's end always comes as `finished`, and that comes once. */
  record?(who: Spender, event: Recorded): void;
  stored?: Upstream["stored"];
  /** The job was given back, and may or may not start again. */
  returned?(job: Job): void;
  emit: Listener;
  stop: Stop;
  /** Aborted when results can no longer be kept, so that nothing more is paid for. */
  failure?: AbortSignal;
}

/** Runs the work to its end, and gives how each experiment ended. */
export async function drive({
  work,
  rules,
  connect,
  emit,
  stop,
  failure,
  ...sink
}: Drive): Promise<(experimentId: string) => Completion> {
  const scheduler = new Scheduler(work, {
    ...rules,
    onStop: (experimentId, fault) => emit({ type: "stopped", experimentId, phase: "schedule", fault }),
  });
  const over = Promise.withResolvers<void>();
  /** Experiments that have started and whose teardown has not. */
  const active = new Set<string>();
  const preparing = new Set<string>();
  const teardowns: Promise<void>[] = [];

  const inFlight = new Map<number, Job>();
  const tries = new LostTries();
  const outages = new Outages();
  /** Jobs that could not be finished from their recorded turns. */
  const needAgent = new Set<Job>();

  function pump(): void {
    while (transport.hasRoom?.() !== false) {
      const jobs = scheduler.next();
      if (!jobs) break;
      for (const job of jobs) {
        inFlight.set(job.locator, job);
        const tried = outages.take(job);
        if (!needAgent.has(job))
          job.replay = sink.replayFor?.(job, tried?.result.unknown === "judge" ? tried : undefined);
        if (tried) startAgain(job, `its first try met an outage (${tried.result.cause})`);
      }
      transport.run(jobs);
      emit({ type: "running", job: jobs[0] as Job });
    }
    for (const id of active) {
      if (scheduler.awaitsRetry(id)) retryLater(id);
      if (preparing.has(id) || !scheduler.isDone(id)) continue;
      active.delete(id);
      for (const [job, finished] of outages.giveUp(id)) conclude(job, finished);
      teardowns.push(transport.release(id));
    }
    if (active.size === 0) over.resolve();
  }

  function retryLater(experimentId: string): void {
    const retry = (): void => {
      scheduler.retry(experimentId);
      pump();
    };
    if (outages.whenPassed(experimentId, retry))
      emit({ type: "progress", message: `${experimentId}: what met an outage gets one more try` });
  }

  function startAgain(job: Job, why: string): void {
    const event = { type: "restarted", why } as const;
    tries.restarted(job.locator, event);
    sink.record?.(job, seal(event));
  }

  function end(job: Job, ending: EventOf<"finished" | "lost">): void {
    const finished = tries.finish(job.locator, ending);
    const error = finished.result.verdict === "errored" ? finished.evidence.outcome.error : undefined;
    const mismatched = job.replay?.completes && error?.code === "replay-mismatch";
    leave(job);
    if (mismatched) {
      needAgent.add(job);
      startAgain(job, "its recorded turns did not lead where they had before");
      return void scheduler.returned([job]);
    }
    if (scheduler.finished(job, finished.result, error)) conclude(job, finished);
    else outages.keep(job, finished);
  }

  function conclude(job: Job, finished: Finished): void {
    tries.close(job.locator, finished);
    rules.pace?.finished(job, finished.result);
    sink.record?.(job, finished);
  }

  function leave(job: Job): void {
    inFlight.delete(job.locator);
    job.replay = undefined;
    emit({ type: "left", job });
  }

  /** `who` is the job, unless that has ended or the event has none. */
  function hear(who: Spender, job: Job | undefined, event: Sealed): void {
    if (event.type === "finished" || event.type === "lost") return void (job && end(job, unseal(event)));
    if (event.type === "progress") return void (job && emit({ ...unseal(event), locator: job.locator }));
    if (event.type === "started" && job) tries.started(job.locator, unseal(event).startedAt);
    else if (event.type === "restarted" && job) {
      tries.restarted(job.locator, unseal(event));
      scheduler.restarted(job);
    } else if (event.type === "spend") {
      const spend = unseal(event);
      if (job) tries.spent(job.locator, spend);
      scheduler.spent(who, spend);
      emit({ type: "spent", usd: spend.usd });
    }
    sink.record?.(who, event);
  }

  function receive(event: TransportEvent): void {
    if (event.type === "attempt") {
      const { locator } = event;
      const job = inFlight.get(locator);
      hear(job ?? { locator, experimentId: experimentOf(locator) }, job, event.event);
    } else if (event.type === "stray") hear({ experimentId: event.experimentId }, undefined, event.event);
    else if (event.type === "caught-up") pump();
    else if (event.type === "returned") {
      const jobs = event.locators.flatMap((locator) => inFlight.get(locator) ?? []);
      scheduler.returned(jobs);
      for (const job of jobs) {
        tries.returned(job.locator);
        sink.returned?.(job);
        leave(job);
      }
    } else emit(event);
  }

  let experimentIds: Map<number, string> | undefined;
  function experimentOf(locator: number): string {
    experimentIds ??= new Map(work.flatMap(({ jobs }) => jobs.map((job) => [job.locator, job.experimentId])));
    return experimentIds.get(locator) as string;
  }

  const calls: Handlers<InvocationCalls> = {
    admit: ({ payee, ...who }) =>
      new Promise((resolve, reject) =>
        scheduler.admit(who, payee, (refusal) => (refusal ? reject(errorFrom(refusal)) : resolve(null))),
      ),
    recordings: (locator) => sink.recordings?.(locator) ?? [],
    judgeAnswers: (locator) => sink.judgeAnswers?.(locator) ?? [],
  };
  const transport = await connect({
    emit: receive,
    ask: async (name, argument) => calls[name](argument as never) as never,
    stored: sink.stored,
    isBudgeted: (experimentId) => scheduler.isBudgeted(experimentId),
  });

  async function prepare(experimentId: string): Promise<void> {
    active.add(experimentId);
    preparing.add(experimentId);
    try {
      // Under one budget the experiments advance together, so none can wait for another to end.
      await transport.prepare(experimentId, rules.budget === undefined);
      scheduler.open(experimentId);
    } catch (error) {
      if (scheduler.stop("aborted", experimentId))
        emit({ type: "stopped", experimentId, phase: "experiment.setup", fault: faultFrom(error) });
    }
    preparing.delete(experimentId);
    pump();
  }

  function halt(completion: Completion): void {
    scheduler.stop(completion);
    transport.cancel();
    pump();
  }

  if (stop.interrupt.aborted) scheduler.stop("interrupted");
  for (const { experimentId } of work) if (!scheduler.isDone(experimentId)) void prepare(experimentId);
  pump();
  aborted(stop.interrupt).then(() => halt("interrupted"));
  aborted(failure).then(() => halt("aborted"));

  const hurried = aborted(stop.hurry);
  await Promise.race([over.promise.then(() => Promise.all(teardowns)), hurried]);
  await Promise.race([transport.close(stop.hurry), hurried]);
  for (const id of active) for (const [job, finished] of outages.giveUp(id)) conclude(job, finished);
  for (const { experimentId, fault } of scheduler.overspent()) emit({ type: "warning", experimentId, ...fault });
  return (experimentId) => scheduler.completionOf(experimentId);
}

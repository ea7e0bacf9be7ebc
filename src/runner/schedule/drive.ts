import type { AttemptResult, Evidence } from "../../model/attempt.ts";
import type { Completion } from "../../model/run.ts";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";
import { faultFrom } from "../../protocol/caller.ts";
import type { Job } from "../../protocol/messages.ts";
import type { Listener } from "../../report/events.ts";
import type { Transport, TransportListener } from "../pool/transport.ts";
import { type Rules, Scheduler, type Work } from "./scheduler.ts";

/** How an invocation is told to stop: `interrupt` lets teardowns run, and `hurry` leaves at once. */
export interface Stop {
  interrupt: AbortSignal;
  hurry: AbortSignal;
}

export interface Drive {
  work: Work[];
  rules: Omit<Rules, "onStop">;
  connect(listener: TransportListener): Promise<Transport>;
  /** Adds what is too large to keep for every job, as it starts. */
  outfit?(job: Job): void;
  finished(job: Job, result: AttemptResult, pieces: string[]): void;
  event?(job: Job, event: AttemptEvent): void;
  overturned: TransportListener["overturned"];
  spans?(locator: number, json: string): void;
  restarted?(job: Job): void;
  emit: Listener;
  stop: Stop;
  /** Aborted when results can no longer be kept, so that nothing more is paid for. */
  failure?: AbortSignal;
}

/** Settles once the signal is aborted. */
export function aborted(signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => (signal?.aborted ? resolve() : signal?.addEventListener("abort", () => resolve())));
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

  function pump(): void {
    while (transport.hasRoom?.() !== false) {
      const jobs = scheduler.next();
      if (!jobs) break;
      if (sink.outfit) jobs.forEach(sink.outfit);
      transport.run(jobs);
      emit({ type: "running", job: jobs[0] as Job });
    }
    for (const id of active) {
      if (preparing.has(id) || !scheduler.isDone(id)) continue;
      active.delete(id);
      teardowns.push(transport.release(id));
    }
    if (active.size === 0) over.resolve();
  }

  const transport = await connect({
    finished(job, pieces) {
      const result: AttemptResult = JSON.parse(pieces[0] ?? "");
      job.replay = undefined;
      scheduler.finished(job, result, () => (JSON.parse(pieces[1] ?? "") as Evidence["outcome"]).error);
      emit({ type: "left", job });
      sink.finished(job, result, pieces);
    },
    event(job, event) {
      if (event.type === "spend") {
        if (!event.failed) scheduler.spent(job, event.usd, event.model);
        emit({ type: "spent", job, usd: event.usd });
      }
      if (event.type === "progress") emit({ ...event, locator: job.locator });
      else sink.event?.(job, event);
    },
    returned(jobs) {
      scheduler.returned(jobs);
      for (const job of jobs) emit({ type: "left", job });
    },
    spent(job, usd, model) {
      scheduler.spent(job, usd, model);
      emit({ type: "spent", job, usd });
    },
    restarted(job) {
      sink.restarted?.(job);
      return scheduler.restarted(job);
    },
    overturned: sink.overturned,
    spans: (locator, json) => sink.spans?.(locator, json),
    notice: emit,
    caughtUp: pump,
  });

  async function prepare(experimentId: string): Promise<void> {
    active.add(experimentId);
    preparing.add(experimentId);
    try {
      await transport.prepare(experimentId);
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
  return (experimentId) => scheduler.completionOf(experimentId);
}

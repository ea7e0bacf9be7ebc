// Runs jobs on this machine. They share one executor. When it dies, those that were in flight each run again in an
// executor of their own, which shows the culprit and gives the others their true verdicts.

import type { CatalogExperiment } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import { splitFingerprint } from "../../model/fingerprint.ts";
import { faultFrom } from "../../protocol/caller.ts";
import type { Job } from "../../protocol/messages.ts";
import { Executors } from "./executors.ts";
import type { Loaded } from "./load.ts";
import { Losses } from "./losses.ts";
import type { Death, Supervised } from "./supervised.ts";
import { deathError, erroredPieces } from "./synthetic-results.ts";
import type { Tracing } from "./tracing.ts";
import type { Transport, TransportListener } from "./transport.ts";

/** `first` is an executor that has loaded the project with its pairings. */
export async function startPool(root: string, first: Loaded, listener: TransportListener): Promise<Transport> {
  const { catalog, request } = first;
  const experiments = new Map(catalog.experiments.map((experiment) => [experiment.id, experiment]));
  const pairings = catalog.experiments.flatMap((experiment) => experiment.pairings);
  const sandboxed = pairings.some((pairing) => pairing.sandboxed);
  const warn = (message: string): void => listener.notice({ type: "warning", message });
  const hasHooks = (experimentId: string): boolean => experiments.get(experimentId)?.hasHooks === true;
  const losses = new Losses();
  /** Tells a suspect's executor that its job is over. */
  const whenAlone = new Map<Job, () => void>();

  let tracing: Tracing | undefined;
  if (request.options.mode === "run" && (catalog.config.telemetry || pairings.some(({ traced }) => traced))) {
    tracing = (await import("./tracing.ts")).startTracing({
      settings: catalog.config.telemetry,
      ask: async (name, argument) => (await executors.holding(argument)).loaded.executor.ask(name, argument),
      keep: listener.spans,
      warn,
    });
  }
  const executors = new Executors(root, first, {
    calls: { ...tracing?.calls, admit: () => null },
    event(job, event) {
      if (event.type === "spend") losses.spent(job, event.usd);
      listener.event(job, event);
    },
    notice: listener.notice,
    caughtUp: listener.caughtUp,
    returned: giveBack,
    overturned: listener.overturned,
    died: bury,
    finished(job, pieces, stalled) {
      if (stalled && !losses.has(job))
        restart(job, "another attempt held the event loop while its time ran out", false);
      else finish(job, pieces);
    },
    spent(job, usd, model) {
      losses.spent(job, usd);
      listener.spent(job, usd, model);
    },
  });
  const { cancelled } = executors;

  function leave(job: Job): void {
    whenAlone.get(job)?.();
    whenAlone.delete(job);
  }

  function finish(job: Job, pieces: string[]): void {
    leave(job);
    listener.finished(job, losses.settle(job, pieces));
  }

  function giveBack(jobs: Job[]): void {
    for (const job of jobs) {
      leave(job);
      losses.forget(job);
    }
    listener.returned(jobs);
  }

  /** Runs jobs in an executor that may first have to be started, and then set up by `setUp`. */
  async function runIn(
    starting: Promise<Supervised>,
    jobs: Job[],
    setUp: (started: Supervised, experimentId: string) => Promise<Supervised>,
  ): Promise<void> {
    const job = jobs[0] as Job;
    let phase = "eval.load";
    try {
      let supervised = await starting;
      phase = "experiment.setup";
      if (hasHooks(job.experimentId) && !cancelled.aborted) supervised = await setUp(supervised, job.experimentId);
      phase = "eval.load";
      if (supervised.loaded !== first) for (const each of jobs) requireUnchanged(first, supervised.loaded, each);
      if (cancelled.aborted || supervised.dead) giveBack(jobs);
      else supervised.run(jobs);
    } catch (error) {
      if (cancelled.aborted || jobs.length > 1) giveBack(jobs);
      else finish(job, erroredPieces({ phase, ...faultFrom(error) }));
    }
    listener.caughtUp();
  }

  function runShared(jobs: Job[]): void {
    void runIn(executors.current(), jobs, (_, experimentId) => executors.setUp(experimentId));
  }

  function restart(job: Job, why: string, died: boolean): void {
    losses.lose(job, { restart: why, teardown: died && hasTeardown(job) });
    tracing?.lost(job.locator);
    if (!listener.restarted(job)) {
      // Its losses are kept, in case there is room for it later.
      listener.returned([job]);
      return;
    }
    // A second setup cannot run beside the one that is still up.
    if (!died && hasHooks(job.experimentId)) runShared([job]);
    else executors.alone(job, (starting) => runAlone(starting, job));
  }

  async function runAlone(starting: Promise<Supervised>, job: Job): Promise<void> {
    const over = new Promise<void>((resolve) => whenAlone.set(job, resolve));
    await runIn(starting, [job], (own, experimentId) => own.setUp(experimentId).then(() => own));
    await over;
  }

  function bury({ how, stuck, lanes, alone, setUp }: Death): void {
    for (const id of setUp)
      warn(`The process that ran ${id} ended before its experiment.teardown could run (teardown-lost).`);
    for (const { jobs, startedAt } of lanes) {
      const [job, ...unstarted] = jobs as [Job, ...Job[]];
      giveBack(cancelled.aborted ? jobs : unstarted);
      if (cancelled.aborted) continue;
      if (!alone) {
        restart(job, `the process that it shared with other attempts ${stuck ? "stopped answering" : how}`, true);
        continue;
      }
      losses.lose(job, { teardown: hasTeardown(job) });
      tracing?.lost(job.locator);
      finish(job, erroredPieces(deathError(job, how, stuck), startedAt));
    }
    listener.caughtUp();
  }

  function hasTeardown({ experimentId, evalId }: Job): boolean {
    const { evals, paired, pairings } = experiments.get(experimentId) as CatalogExperiment;
    return (
      pairings[paired[evals.findIndex((index) => catalog.evals[index]?.id === evalId)] ?? -1]?.hasTeardown === true
    );
  }

  return {
    async prepare(experimentId) {
      if (hasHooks(experimentId)) await executors.setUp(experimentId);
    },
    run(jobs) {
      const { original } = executors;
      if (original) original.run(jobs);
      else runShared(jobs);
    },
    cancel: () => executors.cancel(),
    async release(experimentId) {
      if (hasHooks(experimentId) || sandboxed) await executors.tearDown(experimentId);
    },
    async close(hurry) {
      if (!hurry.aborted) await executors.settled();
      await tracing?.finish(AbortSignal.any([hurry, cancelled]));
      await executors.close(sandboxed, hurry);
    },
  };
}

const sourcesOf = new WeakMap<Loaded, Map<string, string>>();

/** A later executor reads the files anew, and a result must not be filed under a fingerprint that it was not made with. */
function requireUnchanged(first: Loaded, loaded: Loaded, { experimentId, evalId, fingerprint }: Job): void {
  if (!sourcesOf.has(loaded))
    sourcesOf.set(loaded, new Map(loaded.catalog.evals.map(({ id, source, row }) => [id, `${source}.${row ?? ""}`])));
  const { source, row } = splitFingerprint(fingerprint);
  const [was, is] = [first, loaded].map(
    ({ catalog }) => catalog.experiments.find(({ id }) => id === experimentId)?.code,
  );
  if (was === is && sourcesOf.get(loaded)?.get(evalId) === `${source}.${row}`) return;
  throw new UserError("The eval or its experiment changed, or loaded differently, while the run was under way.", {
    code: "changed",
    fix: "Run it again.",
  });
}

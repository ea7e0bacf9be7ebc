// Runs jobs on this machine. They share one executor. When it dies, those that were in flight each run again in an
// executor of their own, which shows the culprit and gives the others their true verdicts.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { AttemptError } from "../model/attempt.ts";
import { faultFrom } from "../model/caller.ts";
import type { CatalogExperiment, Pairing } from "../model/catalog.ts";
import { UserError } from "../model/errors.ts";
import { splitFingerprint } from "../model/fingerprint.ts";
import { formatDuration } from "../model/format.ts";
import type { Job } from "../model/protocol.ts";
import { addCosts } from "../model/usage.ts";
import { type Loaded, loadInExecutor } from "./load.ts";
import { erroredPieces, type Losses, restartNote, TEARDOWN_LOST, withLosses } from "./made-up.ts";
import { type Death, Supervised } from "./supervised.ts";
import type { Tracing } from "./tracing.ts";
import type { Transport, TransportListener } from "./transport.ts";

/** Removes the sandboxes of dead executors. Most projects have none, and never load the code for it. */
async function sweep(root: string, warn: (message: string) => void): Promise<void> {
  const ledger = join(root, ".niceeval", "sandboxes");
  if (existsSync(ledger) && readdirSync(ledger).length > 0)
    await (await import("./sandboxes.ts")).sweepSandboxes(root, warn);
}

/** `first` is an executor that has loaded the project with its pairings. */
export async function startPool(root: string, first: Loaded, listener: TransportListener): Promise<Transport> {
  const { catalog, request } = first;
  const experiments = new Map(catalog.experiments.map((experiment) => [experiment.id, experiment]));
  const pairings = catalog.experiments.flatMap((experiment) => experiment.pairings);
  const sandboxed = pairings.some((pairing) => pairing.sandboxed);
  const warn = (message: string): void => listener.notice({ type: "warning", message });
  const hasHooks = (experimentId: string): boolean => experiments.get(experimentId)?.hasHooks === true;

  const living = new Set<Supervised>();
  /** What the current try of each job has spent. */
  const spending = new Map<Job, number | null>();
  const losses = new Map<Job, Losses>();
  const cancelled = new AbortController();
  const whenAlone = new Map<Job, () => void>();
  let sweeping = sweep(root, warn);
  /** Two setups of one experiment may want the same port, so executors that run one take turns. */
  let turn: Promise<unknown> = Promise.resolve();

  let tracing: Tracing | undefined;
  if (request.options.mode === "run" && (catalog.config.telemetry || pairings.some(({ traced }) => traced))) {
    tracing = (await import("./tracing.ts")).startTracing({
      settings: catalog.config.telemetry,
      ask: async (name, argument) => (await sharedExecutor()).loaded.executor.ask(name, argument),
      keep: listener.spans,
      warn,
    });
  }
  let shared = supervise(first);
  let replacing: Promise<Supervised> | undefined;

  function supervise(loaded: Loaded): Supervised {
    const supervised = new Supervised(loaded, {
      calls: tracing?.calls,
      notice: listener.notice,
      caughtUp: listener.caughtUp,
      returned: giveBack,
      finished(job, pieces, stalled) {
        if (stalled && !losses.has(job))
          restart(job, "another attempt held the event loop while its time ran out", false);
        else finish(job, pieces);
      },
      spent(job, usd) {
        spending.set(job, addCosts(spending.get(job), usd));
        listener.spent(job, usd);
      },
      died(death) {
        living.delete(supervised);
        bury(death);
        listener.caughtUp();
      },
    });
    living.add(supervised);
    return supervised;
  }

  async function start(job?: Job): Promise<Supervised> {
    const selection = job ? { experiments: [job.experimentId], evals: [job.evalId], tags: [] } : request.selection;
    return supervise(
      await loadInExecutor(root, { ...request, selection, pair: false }, { notice: () => {} }, cancelled.signal),
    );
  }

  function sharedExecutor(): Promise<Supervised> {
    if (!shared.dead) return Promise.resolve(shared);
    replacing ??= turn
      .then(() => start())
      .then((fresh) => {
        shared = fresh;
        return fresh;
      })
      .finally(() => {
        replacing = undefined;
      });
    return replacing;
  }

  function leave(job: Job): void {
    spending.delete(job);
    losses.delete(job);
    whenAlone.get(job)?.();
    whenAlone.delete(job);
  }

  function finish(job: Job, pieces: string[]): void {
    const lost = losses.get(job);
    leave(job);
    listener.finished(job, lost ? withLosses(pieces, lost) : pieces);
  }

  function giveBack(jobs: Job[]): void {
    jobs.forEach(leave);
    listener.returned(jobs);
  }

  /** Runs jobs in an executor that may first have to be started and set up. */
  async function runIn(starting: Promise<Supervised>, jobs: Job[]): Promise<void> {
    const job = jobs[0] as Job;
    let phase = "eval.load";
    try {
      const supervised = await starting;
      if (supervised.loaded !== first) for (const each of jobs) requireUnchanged(supervised.loaded, each);
      phase = "experiment.setup";
      if (hasHooks(job.experimentId) && !cancelled.signal.aborted) await supervised.setUp(job.experimentId);
      if (cancelled.signal.aborted || supervised.dead) giveBack(jobs);
      else supervised.run(jobs);
    } catch (error) {
      if (cancelled.signal.aborted || jobs.length > 1) giveBack(jobs);
      else finish(job, erroredPieces({ phase, ...faultFrom(error) }));
    }
    listener.caughtUp();
  }

  async function runAlone(job: Job): Promise<void> {
    const over = new Promise<void>((resolve) => whenAlone.set(job, resolve));
    const starting = start(job);
    await runIn(starting, [job]);
    await over;
    const supervised = await starting.catch(() => undefined);
    if (!supervised || supervised.dead) return;
    await supervised.tearDown(job.experimentId);
    await supervised.dismiss(sandboxed);
    living.delete(supervised);
  }

  function lose(job: Job, notes: Losses["diagnostics"]): void {
    const before = losses.get(job);
    losses.set(job, {
      diagnostics: [...(before?.diagnostics ?? []), ...notes],
      usd: addCosts(before?.usd, spending.get(job)),
    });
    spending.delete(job);
    tracing?.lost(job.locator);
  }

  const teardownNote = (job: Job): Losses["diagnostics"] => (pairingOf(job)?.hasTeardown ? [TEARDOWN_LOST] : []);
  const aloneRuns: Promise<void>[] = [];

  function restart(job: Job, why: string, died: boolean): void {
    lose(job, [restartNote(why, addCosts(0, spending.get(job))), ...(died ? teardownNote(job) : [])]);
    listener.restarted(job);
    if (!hasHooks(job.experimentId)) aloneRuns.push(runAlone(job));
    else if (!died) void runIn(sharedExecutor(), [job]);
    else {
      const queued = turn.then(() => runAlone(job));
      turn = queued;
      aloneRuns.push(queued);
    }
  }

  function bury({ how, stuck, lanes, alone, setUp }: Death): void {
    sweeping = sweeping.then(() => sweep(root, warn));
    for (const id of setUp)
      warn(`The process that ran ${id} ended before its experiment.teardown could run (teardown-lost).`);
    for (const { jobs, startedAt } of lanes) {
      const [job, ...unstarted] = jobs as [Job, ...Job[]];
      giveBack(cancelled.signal.aborted ? jobs : unstarted);
      if (cancelled.signal.aborted) continue;
      if (!alone) {
        restart(job, `the process that it shared with other attempts ${stuck ? "stopped answering" : how}`, true);
        continue;
      }
      lose(job, teardownNote(job));
      finish(job, erroredPieces(deathError(job, how, stuck), startedAt));
    }
  }

  function pairingOf({ experimentId, evalId }: Job): Pairing | undefined {
    const { evals, paired, pairings } = experiments.get(experimentId) as CatalogExperiment;
    return pairings[paired[evals.findIndex((index) => catalog.evals[index]?.id === evalId)] ?? -1];
  }

  return {
    async prepare(experimentId) {
      if (hasHooks(experimentId)) await (await sharedExecutor()).setUp(experimentId);
    },
    run(jobs) {
      const { experimentId } = jobs[0] as Job;
      if (shared.loaded === first && !shared.dead && (!hasHooks(experimentId) || shared.isSetUp(experimentId)))
        shared.run(jobs);
      else void runIn(sharedExecutor(), jobs);
    },
    cancel() {
      cancelled.abort();
      for (const supervised of living) supervised.cancel();
    },
    async release(experimentId) {
      if (!shared.dead && (hasHooks(experimentId) || sandboxed)) await shared.tearDown(experimentId);
    },
    async close(hurry) {
      const dismissAll = (drain: boolean): Promise<unknown> =>
        Promise.all([...living].map((supervised) => supervised.dismiss(drain)));
      if (!hurry.aborted) await Promise.all(aloneRuns);
      await tracing?.finish(AbortSignal.any([hurry, cancelled.signal]));
      cancelled.abort();
      await dismissAll(sandboxed && !hurry.aborted);
      if (!hurry.aborted) await sweeping.then(() => sweep(root, warn));
    },
  };
}

function deathError({ timeoutMs }: Job, how: string, stuck: boolean): AttemptError {
  if (!stuck)
    return {
      phase: "eval.run",
      code: "crash",
      message: `The process that ran this attempt ${how}.`,
      fix: "Look in the test and its adapter for native code, a signal or a lack of memory.",
    };
  return {
    phase: "eval.run",
    code: "timeout",
    message: `Timed out after ${formatDuration(timeoutMs)} in synchronous code, and had to be killed.`,
    fix: "Look for an endless loop or a runaway regular expression. If it just needs longer, raise `timeoutMs`.",
  };
}

const sourcesOf = new WeakMap<Loaded, Map<string, string>>();

/** A later executor reads the files anew, and a result must not be filed under a fingerprint that it was not made with. */
function requireUnchanged(loaded: Loaded, { evalId, fingerprint }: Job): void {
  if (!sourcesOf.has(loaded))
    sourcesOf.set(loaded, new Map(loaded.catalog.evals.map(({ id, source, row }) => [id, `${source}.${row ?? ""}`])));
  const { source, row } = splitFingerprint(fingerprint);
  if (sourcesOf.get(loaded)?.get(evalId) === `${source}.${row}`) return;
  throw new UserError("The eval changed, or loaded differently, while the run was under way.", {
    code: "changed",
    fix: "Run it again.",
  });
}

// Carries out a plan: records the runs, drives their attempts, and publishes them.
import type { AttemptResult } from "../model/attempt.ts";
import { formatLocator } from "../model/locator.ts";
import type { Job } from "../protocol/messages.ts";
import type { EndedRun, Listener } from "../report/events.ts";
import type { Store } from "../store/db/store.ts";
import { addSpans, dropSpans, freeLocators } from "../store/db/write.ts";
import { readEvidence, sourceLineOf } from "../store/read/evidence.ts";
import type { Invocation } from "./invocation.ts";
import { limitsOf } from "./options.ts";
import type { PlannedRun, PlannedSlot } from "./plan/plan.ts";
import type { Loaded } from "./pool/load.ts";
import { startPool } from "./pool/pool.ts";
import { erroredPieces } from "./pool/synthetic-results.ts";
import { gitState } from "./record/git.ts";
import { type OpenRun, Recorder } from "./record/recorder.ts";
import { type Drive, drive } from "./schedule/drive.ts";
import { concurrencyOf, startOrder, workOf } from "./schedule/work.ts";

export interface Executed {
  runs: EndedRun[];
  /** What cut it short, if the store or the transport failed. */
  error?: unknown;
}

export async function execute(
  invocation: Invocation,
  store: Store,
  loaded: Loaded,
  plan: PlannedRun[],
  emit: Listener,
): Promise<Executed> {
  const { root, options, stop, identity } = invocation;
  const { catalog } = loaded;
  const git = gitState(root);
  const limits = limitsOf(catalog, options);
  // Before any run is made, so that a wrong URL leaves nothing behind.
  const connect = await connector(invocation, loaded, emit);
  const recorder = new Recorder(store, emit);
  recorder.begin(catalog, plan, options, identity);

  const firstLocator = freeLocators(
    store,
    plan.reduce((sum, { slots }) => sum + slots.length, 0),
  );
  /** By locator, from the first. */
  const assigned: [OpenRun, PlannedSlot][] = [];
  const assignmentOf = ({ locator }: Pick<Job, "locator">): [OpenRun, PlannedSlot] =>
    assigned[locator - firstLocator] as [OpenRun, PlannedSlot];
  const work = recorder.runs.map((run) => {
    const due = startOrder(run.planned, options, identity.invocationId);
    const entry = workOf(run.planned, due, firstLocator + assigned.length, limits);
    for (const slot of due) assigned.push([run, slot]);
    for (const slot of run.planned.slots) {
      const { id: evalId, broken } = slot.of.entry;
      if (slot.earlier && slot.decision.origin !== "executed")
        entry.settled.push({ evalId, result: slot.earlier.result });
      if (!broken) continue;
      const pieces = erroredPieces({ phase: "eval.load", ...broken });
      const result: AttemptResult = JSON.parse(pieces[0] ?? "");
      recorder.record(run, slot, firstLocator + assigned.push([run, slot]) - 1, result, pieces);
      entry.settled.push({ evalId, result });
    }
    return entry;
  });

  const headers = recorder.runs.map(({ header }) => header);
  emit({
    type: "start",
    runs: headers,
    total: headers.reduce((sum, { evals, config }) => sum + evals * config.attempts, 0),
    reused: plan.reduce((sum, { slots }) => sum + slots.length, 0) - assigned.length,
    concurrency: concurrencyOf(work, limits),
    evidence: {
      outcome: ({ locator }) => readEvidence(store, locator, "outcome").value ?? { assertions: [] },
      sourceLine: ({ fingerprint }) => sourceLineOf(store, fingerprint),
    },
  });
  recorder.flush();

  function addRecording(job: Job): void {
    const { earlier } = assignmentOf(job)[1];
    if (!earlier) return;
    const { locator, result } = earlier;
    job.replay = {
      locator: formatLocator(locator),
      turns: readEvidence(store, locator, "turns").value ?? [],
      judge: readEvidence(store, locator, "judge").value ?? [],
      agentTimedOut: result.agentTimedOut,
    };
  }

  try {
    const completionOf = await drive({
      work,
      rules: {
        cap: limits,
        budget: options.budget,
        bail: options.bail === true,
        batching: options.queue === undefined,
      },
      connect,
      outfit: options.mode === "replay" ? addRecording : undefined,
      finished: (job, result, pieces) => recorder.record(...assignmentOf(job), job.locator, result, pieces),
      overturned: (locator, fault) => recorder.overturn(assignmentOf({ locator })[0], locator, fault),
      spans: (locator, json) => recorder.write(() => addSpans(store, locator, json)),
      restarted: ({ locator }) => recorder.write(() => dropSpans(store, locator)),
      emit,
      stop,
      failure: recorder.failure,
    });
    return {
      runs: recorder.publish(completionOf, stop.hurry.aborted ? undefined : await git),
      error: recorder.failure.reason,
    };
  } catch (error) {
    return { runs: recorder.publish(() => "aborted", await git), error };
  }
}

async function connector(
  { root, options, identity }: Invocation,
  loaded: Loaded,
  emit: Listener,
): Promise<Drive["connect"]> {
  const { queue, selection, strict, keepSandbox } = options;
  if (queue === undefined) return (listener) => startPool(root, loaded, listener);
  loaded.executor.kill();
  const [{ connect }, { queueTransport }] = await Promise.all([
    import("./queue/connection.ts"),
    import("./queue/transport.ts"),
  ]);
  const connection = await connect(queue, (message) => emit({ type: "warning", message }));
  const order = { invocationId: identity.invocationId, selection, strict, keepSandbox };
  return (listener) => queueTransport(connection, order, loaded.catalog, listener);
}

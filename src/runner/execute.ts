// Carries out a plan: records the runs, drives their attempts, and publishes them.

import { slotCount } from "../model/slot-count.ts";
import type { EndedRun, Listener } from "../report/events.ts";
import type { Store } from "../store/db/store.ts";
import { freeLocators } from "../store/db/write.ts";
import { readEvidence, sourceLineOf } from "../store/read/evidence.ts";
import { recordedCalls, recordedJudgeAnswers } from "../store/read/model-calls.ts";
import type { Invocation } from "./invocation.ts";
import { limitsOf } from "./options.ts";
import { checkoutsOf } from "./plan/checkouts.ts";
import { guardPins } from "./plan/pin-guard.ts";
import type { PlannedRun } from "./plan/plan.ts";
import { recordingOf, replayFor } from "./plan/recording.ts";
import type { Loaded } from "./pool/load.ts";
import { startPool } from "./pool/pool.ts";
import { gitState } from "./record/git.ts";
import { Recorder } from "./record/recorder.ts";
import { erroredWith } from "./recovery/synthetic-results.ts";
import { type Drive, drive } from "./schedule/drive.ts";
import type { Pace } from "./schedule/pace.ts";
import { concurrencyOf, dueSlots, startOrder, workOf } from "./schedule/work.ts";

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
  pace?: Pace,
): Promise<Executed> {
  const { root, options, stop, identity } = invocation;
  const { catalog } = loaded;
  const git = gitState(root);
  const limits = limitsOf(catalog, options);
  // Before any run is made, so that a wrong URL leaves nothing behind.
  const connect = await connector(invocation, loaded, plan, emit);
  const recorder = new Recorder(store, root, catalog, emit);
  recorder.begin(plan, options, identity);
  const pins = guardPins(invocation, store, recorder.runs);

  const firstLocator = freeLocators(
    store,
    plan.reduce((sum, { slots }) => sum + slots.length, 0),
  );
  let nextLocator = firstLocator;
  const work = recorder.runs.map((run) => {
    const due = pace ? pace.order(dueSlots(run.planned)) : startOrder(run.planned, options, identity.invocationId);
    const entry = workOf(run.planned, due, nextLocator, limits);
    for (const slot of due) recorder.assign(nextLocator++, run, slot);
    for (const slot of run.planned.slots) {
      const { id: evalId, broken } = slot.of.entry;
      if (slot.earlier && slot.decision.origin !== "executed")
        entry.settled.push({ evalId, result: slot.earlier.result });
      if (!broken) continue;
      const finished = erroredWith({ phase: "eval.load", ...broken });
      recorder.assign(nextLocator, run, slot);
      recorder.record({ experimentId: entry.experimentId, locator: nextLocator++ }, finished);
      entry.settled.push({ evalId, result: finished.result });
    }
    return entry;
  });

  const headers = recorder.runs.map(({ header }) => header);
  emit({
    type: "start",
    runs: headers,
    total: headers.reduce((sum, header) => sum + slotCount(header), 0),
    reused: plan.reduce((sum, { slots }) => sum + slots.length, 0) - (nextLocator - firstLocator),
    concurrency: concurrencyOf(work, limits),
    evidence: {
      outcome: ({ locator }) => readEvidence(store, locator, "outcome").value ?? { assertions: [] },
      sourceLine: ({ fingerprint }) => sourceLineOf(store, fingerprint),
    },
  });
  void recorder.stored();

  try {
    const completionOf = await drive({
      work,
      rules: {
        cap: limits,
        budget: options.budget,
        bail: options.bail === true,
        pace,
        batching: options.queue === undefined,
      },
      connect,
      replayFor({ locator }, tried) {
        if (!tried || options.mode === "replay") return replayFor(store, recorder.slotOf(locator), options);
        recorder.flush();
        return recordingOf(store, { locator, result: tried.result }, tried.evidence.outcome.assertions);
      },
      recordings(locator) {
        // After a restart, the try that was lost has answers to offer too.
        recorder.flush();
        return options.reuse === "none" ? [] : recordedCalls(store, recorder.slotName(locator));
      },
      judgeAnswers: (locator) => recordedJudgeAnswers(store, recorder.slotName(locator)),
      record: (who, event) => recorder.record(who, event),
      stored: () => recorder.stored(),
      returned: ({ locator }) => recorder.returned(locator),
      emit,
      stop,
      failure: recorder.failure,
    });
    // The pins' last check reads from the store which version each attempt met.
    recorder.flush();
    if (!stop.hurry.aborted) await pins.finish();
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
  plan: PlannedRun[],
  emit: Listener,
): Promise<Drive["connect"]> {
  const { queue, selection } = options;
  if (queue === undefined) return (upstream) => startPool(root, loaded, upstream);
  loaded.close();
  const [{ connect }, { queueTransport }] = await Promise.all([
    import("./queue/connection.ts"),
    import("./queue/transport.ts"),
  ]);
  const connection = await connect(queue, (message) => emit({ type: "warning", message }));
  const order = {
    invocationId: identity.invocationId,
    selection,
    options: loaded.options,
    checkouts: checkoutsOf(plan),
  };
  return (upstream) => queueTransport(connection, order, loaded.catalog, upstream);
}

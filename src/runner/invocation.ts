// One `exp` command, from loading the project to its receipt.

import { UserError } from "../model/errors.ts";
import { addCosts } from "../model/usage.ts";
import { newId } from "../platform/ulid.ts";
import { faultFrom } from "../protocol/caller.ts";
import type { EndedRun, Listener, Receipt } from "../report/events.ts";
import { explanation } from "../store/db/connection.ts";
import { type Store, writeStore } from "../store/db/store.ts";
import { type Executed, execute } from "./execute.ts";
import type { ExpOptions } from "./options.ts";
import type { PlannedRun } from "./plan/plan.ts";
import { planFor } from "./plan/prepare.ts";
import { LOAD_TIMEOUT_MS, type Loaded, loadInExecutor } from "./pool/load.ts";
import { isAllSkipped, receiptOf } from "./record/receipt.ts";
import type { Reporters } from "./record/reporters.ts";
import type { Stop } from "./schedule/drive.ts";
import type { Pace } from "./schedule/pace.ts";

export interface Invocation {
  root: string;
  options: ExpOptions;
  identity: Pick<Receipt, "invocationId" | "startedAt">;
  stop: Stop;
  emit: Listener;
}

/** Loading needs some time however short the attempts' timeout is. */
const LEAST_LOAD_MS = 5000;

export function newIdentity(): Invocation["identity"] {
  return { invocationId: newId(), startedAt: new Date().toISOString() };
}

export function load({ root, options, emit, stop }: Invocation): Promise<Loaded> {
  const { selection, timeoutMs = LOAD_TIMEOUT_MS } = options;
  const request = {
    selection,
    // The options travel whole, apart from the queue's URL, which may hold a password.
    options: { ...options, queue: undefined },
    pair: true,
    dry: options.dry,
    timeoutMs: Math.max(timeoutMs, LEAST_LOAD_MS),
  };
  return loadInExecutor(root, request, { notice: emit }, stop.interrupt);
}

/** Says why an invocation could not be made or finished, and ends it. */
export function endWith(
  error: unknown,
  { identity, emit, stop }: Pick<Invocation, "identity" | "emit"> & { stop?: Stop },
  runs: EndedRun[] = [],
  paidUSD: number | null = 0,
): Receipt {
  const interrupted = stop?.interrupt.aborted && error === stop.interrupt.reason;
  const fault =
    error instanceof UserError
      ? faultFrom(error)
      : { code: "internal", message: `niceeval met a fault of its own. Please report it.\n${Bun.inspect(error)}` };
  if (!interrupted) emit({ type: "stopped", phase: runs.length > 0 ? "run" : "plan", fault });
  const receipt = receiptOf(identity, runs, interrupted ? "interrupted" : "aborted");
  // The store may have failed, and then its summaries lack some of what was paid.
  if (receipt.costUSD !== null) receipt.costUSD = paidUSD === null ? null : Math.max(receipt.costUSD, paidUSD);
  emit({ type: "end", receipt, runs });
  return receipt;
}

/** It never rejects: whatever happens, the last event is `end`. `run` takes it from the plan on. */
export async function invoke(invocation: Invocation, run = carryOut): Promise<Receipt> {
  const loading = load(invocation);
  let store: Store | undefined;
  try {
    // Once it has been asked, the executor loads the project while the store is opened.
    await Promise.race([loading, new Promise(setImmediate)]);
    store = writeStore(invocation.root);
    const loaded = await loading;
    return await run(invocation, store, loaded, await planFor(invocation, store, loaded));
  } catch (error) {
    return endWith(store ? explanation(store.filename, error) : error, invocation);
  } finally {
    loading.then(
      ({ close }) => close(),
      () => {},
    );
    store?.close();
  }
}

export async function carryOut(
  invocation: Invocation,
  store: Store,
  loaded: Loaded,
  planned: PlannedRun[],
  pace?: Pace,
): Promise<Receipt> {
  const { options, identity, stop } = invocation;
  const reporters = await reportersFor(invocation, store, loaded);
  let paidUSD: number | null = 0;
  const emit: Listener = (event) => {
    if (event.type === "spent") paidUSD = addCosts(paidUSD, event.usd);
    invocation.emit(event);
    reporters?.listen(event);
  };

  const { runs, error } = await execute(invocation, store, loaded, planned, emit, pace).catch(
    (error): Executed => ({ runs: [], error }),
  );
  if (!stop.hurry.aborted) await reporters?.finish(runs);
  // A custom reporter may write its files after the pins' last check, and they are the run's own output too.
  if (loaded.catalog.config.customReporters > 0) await planned.find((run) => run.pinReader)?.pinReader?.close();
  if (error) return endWith(explanation(store.filename, error), invocation, runs, paidUSD);
  for (const { header } of runs.filter(isAllSkipped)) {
    const fault = { code: "all-skipped", message: "Every eval was skipped, so nothing was checked." };
    emit({ type: "stopped", experimentId: header.experimentId, phase: "run", fault });
  }

  const receipt = receiptOf(identity, runs, stop.interrupt.aborted ? "interrupted" : "completed");
  const unverified = planned.reduce(
    (sum, { slots }) => sum + slots.filter(({ decision }) => decision.unverified).length,
    0,
  );
  if (unverified > 0) Object.assign(receipt, { unverified, confirm: `niceeval ${options.command} --rerun all` });
  emit({ type: "end", receipt, runs });
  return receipt;
}

async function reportersFor(
  { root, options, emit, stop }: Invocation,
  store: Store,
  { catalog: { config } }: Loaded,
): Promise<Reporters | undefined> {
  const { junit, json = false } = options;
  if (config.fileReporters.length + config.customReporters === 0 && !junit && !process.env.GITHUB_ACTIONS)
    return undefined;
  const warn = (message: string): void => emit({ type: "warning", message });
  return (await import("./record/reporters.ts")).startReporters({
    root,
    store,
    config,
    junit,
    json,
    warn,
    hurry: stop.hurry,
  });
}

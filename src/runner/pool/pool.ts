// Runs jobs on this machine: each experiment's executors, and the services that they share.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";
import type { Job } from "../../protocol/messages.ts";
import { seal } from "../../protocol/sealed.ts";
import { ExperimentExecutors, type PoolServices } from "./experiment-executors.ts";
import { hostGateway } from "./gateway.ts";
import type { Loaded } from "./load.ts";
import { Memory } from "./memory.ts";
import { Places } from "./places.ts";
import type { Tracing } from "./tracing.ts";
import type { Transport, TransportEvent, Upstream } from "./transport.ts";

/** `loaded` is the project with its pairings. */
export async function startPool(root: string, loaded: Loaded, upstream: Upstream): Promise<Transport> {
  const { catalog, parts } = loaded;
  const cancelling = new AbortController();
  const gateway = hostGateway(loaded.options, upstream);
  const places = new Places();
  const warn = (message: string): void => upstream.emit({ type: "warning", message });
  const tell = (locator: number, event: AttemptEvent): void =>
    upstream.emit({ type: "attempt", locator, event: seal(event) });
  const of = (experimentId: string): ExperimentExecutors => experiments.get(experimentId) as ExperimentExecutors;
  let sweeping = Promise.resolve();

  let tracing: Tracing | undefined;
  const traced = catalog.experiments.some(({ pairings }) => pairings.some((pairing) => pairing.traced));
  if (loaded.options.mode === "run" && (catalog.config.telemetry || traced)) {
    tracing = (await import("./tracing.ts")).startTracing({
      settings: catalog.config.telemetry,
      ask: async (name, argument) => (await of(argument.experimentId).loadedProcess()).ask(name, argument),
      keep: (locator, spans) => tell(locator, { type: "spans", spans }),
      warn,
    });
  }

  function emit(event: TransportEvent): void {
    if (event.type === "returned") event.locators.forEach(gateway.attemptEnded);
    else if (event.type === "attempt") {
      const lost = event.event.type === "restarted" || event.event.type === "lost";
      if (lost) tracing?.lost(event.locator);
      if (lost || event.event.type === "finished") gateway.attemptEnded(event.locator);
    }
    upstream.emit(event);
  }

  /** Removes the sandboxes of dead executors. Most projects have none, and never load the code for it. */
  function sweep(): Promise<void> {
    const ledger = join(root, ".niceeval", "sandboxes");
    sweeping = sweeping.then(async () => {
      if (!existsSync(ledger) || readdirSync(ledger).length === 0) return;
      await (await import("./sandboxes.ts")).sweepSandboxes(root, warn);
    });
    return sweeping;
  }

  const services: PoolServices = {
    root,
    memory: new Memory(),
    cancelled: cancelling.signal,
    calls: (executor) => ({
      ...tracing?.calls,
      ...gateway.calls,
      ...places.callsFor(executor),
      async stored() {
        await upstream.stored?.();
        return null;
      },
      admit: (request) => upstream.ask("admit", { ...request, experimentId: executor.experimentId }),
      judgeAnswers: (locator) => upstream.ask("judgeAnswers", locator),
    }),
    emit,
    ended(executor) {
      places.freeAll(executor);
      void sweep();
    },
  };
  const experiments = new Map(Array.from(parts, ([id, part]) => [id, new ExperimentExecutors(id, part, services)]));
  void sweep();

  return {
    prepare: (experimentId, patient) => of(experimentId).prepare(patient),
    run: (jobs) => of((jobs[0] as Job).experimentId).run(jobs),
    cancel() {
      cancelling.abort();
      for (const each of experiments.values()) each.cancel();
    },
    release: (experimentId) => of(experimentId).release(),
    async close(hurry) {
      await tracing?.finish(AbortSignal.any([hurry, cancelling.signal]));
      const how = { drain: !hurry.aborted, linger: !cancelling.signal.aborted };
      cancelling.abort();
      await Promise.all(Array.from(experiments.values(), (each) => each.close(how)));
      await gateway.close();
      if (!hurry.aborted) await sweep();
    },
  };
}

// A planned run as the store keeps it.
import type { Catalog } from "../../model/catalog.ts";
import type { EvalEntry, RunHeader } from "../../model/run.ts";
import { attemptsOf } from "../../model/slot-count.ts";
import { VERSION } from "../../model/version.ts";
import { newId } from "../../platform/ulid.ts";
import { mask } from "../../secrets/mask.ts";
import type { ExpOptions } from "../options.ts";
import type { PlannedEval, PlannedRun } from "./plan.ts";

export function entryOf({ entry }: PlannedEval): EvalEntry {
  const { id, file, description, tags, environment, scored, attemptCount, expectFail, metadata, unloaded } = entry;
  return { id, file, description, tags, environment, scored, attemptCount, expectFail, metadata, unloaded };
}

/** How many slots the run is expected to fill. */
export function expectedSlots({ evals, config }: Pick<PlannedRun, "evals" | "config">): number {
  return evals.reduce((sum, { entry }) => sum + attemptsOf(entry, config), 0);
}

export function headerOf(
  planned: PlannedRun,
  catalog: Catalog,
  options: ExpOptions,
  { invocationId, startedAt }: Pick<RunHeader, "invocationId" | "startedAt">,
): RunHeader {
  const { experiment, config, evals, full, whole, against, pin, reuse } = planned;
  const shard = options.shard && whole && { ...options.shard, planHash: whole.hash };
  const slots = expectedSlots(planned);
  return {
    id: newId(),
    invocationId,
    startedAt,
    project: catalog.config.name,
    experimentId: experiment.id,
    variantOf: experiment.variantOf,
    mode: options.mode === "replay" ? "replay" : options.watch ? "watch" : "run",
    full: full && !shard && !against,
    against,
    evals: evals.length,
    slots: slots === evals.length * config.attempts ? undefined : slots,
    command: mask(options.command),
    pin: pin?.name,
    reuse,
    config,
    shard,
    version: VERSION,
  };
}

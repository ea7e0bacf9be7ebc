import type { Catalog, CatalogEval, CatalogExperiment, Pairing } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import { type Fingerprint, joinFingerprint } from "../../model/fingerprint.ts";
import { contentHash } from "../../model/hash.ts";
import { attemptsOf, type RunConfig, type RunHeader } from "../../model/run.ts";
import type { Earlier, History } from "../../store/read/history.ts";
import { formatCount } from "../../text/format.ts";
import { type ExpOptions, runConfig, timeoutOf } from "../options.ts";
import { expectedSlots } from "./header.ts";
import { type Decision, decide, type Present } from "./reuse.ts";

export interface PlannedEval {
  entry: CatalogEval;
  /** Undefined when its file did not load. */
  pairing: Pairing | undefined;
  fingerprint: Fingerprint;
  timeoutMs: number;
}

export interface PlannedSlot {
  of: PlannedEval;
  attempt: number;
  earlier: Earlier | undefined;
  decision: Decision;
  /** Where the slot holds a retry, carried or yet to be made: the miss that rates and comparisons keep. */
  first?: Pick<Earlier, "locator" | "result">;
}

export interface PlannedRun {
  experiment: CatalogExperiment;
  config: RunConfig;
  evals: PlannedEval[];
  /** Leaves out those that will stay empty: a broken file's later attempts, and those after a carried early exit. */
  slots: PlannedSlot[];
  /** Whether it covers all of the experiment's evals, apart from sharding. */
  full: boolean;
  /** Under `--shard`: what all the shards cover together. */
  whole?: { evals: PlannedEval[]; hash: string };
  against?: RunHeader["against"];
}

/** What is known of one experiment's past, and of the files today. */
export type Past = (experimentId: string) => { history: History; present: Present };

/** Every slot is held in memory while its invocation lasts. */
const MOST_ATTEMPTS = 1_000_000;

/** One shuffled order for a seed, which is the same on every machine and whatever else is in the list. */
export function shuffleKey(seed: string, id: string): number {
  return Bun.hash.xxHash32(`${seed}\0${id}`);
}

/** Decides what an invocation will run and carry. It is pure: all that it knows of the world comes in through `past`. */
export function plan(
  catalog: Catalog,
  options: ExpOptions,
  past: Past,
  wanted?: (experimentId: string, planned: PlannedEval) => boolean,
): PlannedRun[] {
  const { selection, sample, seed = "0", shard } = options;
  const experiments = catalog.experiments.filter(({ evals }) => evals.length > 0);
  if (experiments.length === 0) {
    throw new UserError("No eval is both selected and among the experiment's `evals`.", {
      fix: "See what each experiment takes with: niceeval list",
    });
  }

  let total = 0;
  return experiments.map((experiment) => {
    const config = runConfig(experiment, options);
    const all = plannedEvals(catalog, experiment, options);
    const selected = (sample ? sampled(all, sample, seed) : all).filter(
      (planned) => wanted?.(experiment.id, planned) ?? true,
    );
    const evals = shard
      ? selected.filter(({ entry }) => shuffleKey("shard", entry.id) % shard.count === shard.index - 1)
      : selected;
    total += expectedSlots({ evals, config });
    if (total > MOST_ATTEMPTS) {
      throw new UserError(`That is more than the ${formatCount(MOST_ATTEMPTS)} attempts that one command can take.`, {
        fix: "Lower --attempts, or take a part with selectors, --sample N or --shard I/N.",
      });
    }
    const { history, present } = past(experiment.id);
    const identity = (): unknown => [
      experiment.id,
      shard?.count,
      config,
      selected.map(({ entry, fingerprint }) => [entry.id, fingerprint]),
    ];
    return {
      experiment,
      config,
      evals,
      slots: evals.flatMap((planned) => slotsOf(planned, config, options, history, present)),
      full:
        selection.evals.length + selection.tags.length === 0 &&
        !selection.excludedTags?.length &&
        selected.length === all.length,
      whole: shard && { evals: selected, hash: contentHash(JSON.stringify(identity())) },
    };
  });
}

export function plannedEvals(
  catalog: Catalog,
  experiment: CatalogExperiment,
  options: Pick<ExpOptions, "timeoutMs" | "attempts">,
): PlannedEval[] {
  return experiment.evals.map((index, position) => {
    const listed = catalog.evals[index] as CatalogEval;
    // The flag beats an eval's own number.
    const entry = listed.attemptCount && options.attempts ? { ...listed, attemptCount: undefined } : listed;
    const pairing = experiment.pairings[experiment.paired[position] ?? -1];
    const fingerprint = joinFingerprint({ setup: pairing?.setup ?? "", source: entry.source, row: entry.row ?? "" });
    return { entry, pairing, fingerprint, timeoutMs: timeoutOf(entry, experiment, catalog, options) };
  });
}

/** A file that does not load is never sampled away. */
function sampled(evals: PlannedEval[], size: number, seed: string): PlannedEval[] {
  const order = evals
    .filter(({ pairing }) => pairing)
    .map((planned) => ({ planned, key: shuffleKey(seed, planned.entry.id) }));
  const chosen = new Set(
    order
      .sort((a, b) => a.key - b.key)
      .slice(0, size)
      .map(({ planned }) => planned),
  );
  return evals.filter((planned) => !planned.pairing || chosen.has(planned));
}

const BROKEN: Decision = { origin: "executed", reason: "its file does not load" };
const REPLAY: Decision = { origin: "executed", reason: "--replay" };

function slotsOf(
  of: PlannedEval,
  config: RunConfig,
  { mode }: ExpOptions,
  history: History,
  present: Present,
): PlannedSlot[] {
  if (!of.pairing) return [{ of, attempt: 0, earlier: undefined, decision: BROKEN }];
  const slots: PlannedSlot[] = [];
  for (let attempt = 0; attempt < attemptsOf(of.entry, config); attempt++) {
    const earlier = history(of.entry.id, attempt);
    // An early exit left nothing there to replay.
    if (mode === "replay" && config.earlyExit && attempt > 0 && !earlier) break;
    const decision =
      mode === "replay" ? REPLAY : decide(of.entry.id, of.fingerprint, of.pairing.pinned, earlier, present);
    slots.push({ of, attempt, earlier, decision });
    if (config.earlyExit && decision.origin !== "executed" && earlier?.result.verdict === "passed") break;
  }
  return slots;
}

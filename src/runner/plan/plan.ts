import type { Catalog, CatalogEval, CatalogExperiment, Pairing, Selection } from "../../model/catalog.ts";
import { UserError } from "../../model/errors.ts";
import { type Fingerprint, joinFingerprint, sharedPart } from "../../model/fingerprint.ts";
import { contentHash } from "../../model/hash.ts";
import type { EvalEntry, RunConfig, RunHeader } from "../../model/run.ts";
import { isTagged, isWithin, matchSelector } from "../../model/selector.ts";
import { attemptsOf } from "../../model/slot-count.ts";
import type { Pin } from "../../project/pin/pin.ts";
import type { PinReader } from "../../project/pin/reader.ts";
import type { Earlier, History } from "../../store/read/history.ts";
import { formatCount } from "../../text/format.ts";
import { type ExpOptions, runConfig, timeoutOf } from "../options.ts";
import type { Decision, Present } from "./decision.ts";
import { expectedSlots } from "./header.ts";
import { attemptToReplay, replayFingerprint } from "./recording.ts";
import { decide } from "./reuse.ts";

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
  /** Under `--replay`: the last attempt that asked the judge, whose answers serve too. */
  judgedLast?: number;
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
  /** What its pinned results depend on. */
  pin?: Pin;
  pinReader?: PinReader;
  reuse?: RunHeader["reuse"];
  against?: RunHeader["against"];
}

/** What is known of one experiment's earlier runs, and of the files today. */
export type BackgroundOf = (experimentId: string) => {
  history: History;
  present: Present;
  pin: Pin | undefined;
  /** The evals that a file gave when it last loaded. */
  lastEvalsOf(file: string): EvalEntry[];
};

/** Every slot is held in memory while its invocation lasts. */
const MOST_ATTEMPTS = 1_000_000;

/** One shuffled order for a seed, which is the same on every machine and whatever else is in the list. */
export function shuffleKey(seed: string, id: string): number {
  return Bun.hash.xxHash32(`${seed}\0${id}`);
}

/** Decides what an invocation will run and carry. It is pure: all that it knows of the world comes in through `backgroundOf`. */
export function plan(
  catalog: Catalog,
  options: ExpOptions,
  backgroundOf: BackgroundOf,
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
    const known = backgroundOf(experiment.id);
    const { present, pin } = known;
    const all = plannedEvals(catalog, experiment, options, pin);
    const drawn = sample ? sampled(all, sample, seed) : all;
    const selected = wanted ? drawn.filter((planned) => wanted(experiment.id, planned)) : drawn;
    const loaded = shard
      ? selected.filter(({ entry }) => shuffleKey("shard", entry.id) % shard.count === shard.index - 1)
      : selected;
    // Shards must plan alike whatever their stores hold, and a sample has its size.
    const evals = shard || sample ? loaded : withLostRows(loaded, known.lastEvalsOf, selection);
    total += expectedSlots({ evals, config });
    if (total > MOST_ATTEMPTS) {
      throw new UserError(`That is more than the ${formatCount(MOST_ATTEMPTS)} attempts that one command can take.`, {
        fix: "Lower --attempts, or take a part with selectors, --sample N or --shard I/N.",
      });
    }
    const identity = (): unknown => [
      experiment.id,
      shard?.count,
      config,
      pin?.checkout()[0],
      selected.map(({ entry, fingerprint }) => [entry.id, sharedPart(fingerprint)]),
    ];
    const narrowed = selection.evals.length + selection.tags.length + (selection.excludedTags?.length ?? 0) > 0;
    const slots: PlannedSlot[] = [];
    for (const planned of loaded)
      for (const slot of slotsOf(planned, config, options, catalog, known)) slots.push(slot);
    return {
      experiment,
      config,
      evals,
      slots,
      full: !narrowed && selected.length === all.length,
      whole: shard && { evals: selected, hash: contentHash(JSON.stringify(identity())) },
      pin,
      reuse: options.rerun ?? present.resumeFrom?.reuse,
    };
  });
}

/** Without `pin`, each has the fingerprint of an agent that is not pinned. */
export function plannedEvals(
  catalog: Catalog,
  experiment: CatalogExperiment,
  options: Pick<ExpOptions, "timeoutMs" | "attempts">,
  pin?: Pin,
): PlannedEval[] {
  return experiment.evals.map((index, position) => {
    const listed = catalog.evals[index] as CatalogEval;
    // The flag beats an eval's own number.
    const entry = listed.attemptCount && options.attempts ? { ...listed, attemptCount: undefined } : listed;
    const pairing = experiment.pairings[experiment.paired[position] ?? -1];
    const pinned = pairing?.pinned ? pin?.forEval(pairing.setup, entry) : undefined;
    const { source, row = "" } = entry;
    const fingerprint = joinFingerprint({
      setup: pairing?.setup ?? "",
      source,
      row,
      pin: pinned?.pin,
      own: pinned?.own,
    });
    return { entry, pairing, fingerprint, timeoutMs: timeoutOf(entry, experiment, catalog, options) };
  });
}

/** Adds the rows that a broken file gave when it last loaded. They get no slots, and so count as unknown. */
function withLostRows(
  evals: PlannedEval[],
  lastEvalsOf: (file: string) => EvalEntry[],
  selection: Selection,
): PlannedEval[] {
  if (evals.every(({ pairing }) => pairing)) return evals;
  return evals.flatMap((planned) => {
    const { id, file, source, broken } = planned.entry;
    const rows = broken ? lastEvalsOf(file).filter((row) => row.id !== id && isWithin(row.id, id)) : [];
    const ids = rows.map((row) => row.id);
    const named = new Set(selection.evals.flatMap((selector) => matchSelector(ids, selector, "eval")));
    const taken = rows.filter(
      (row) => (selection.evals.length === 0 || named.has(row.id)) && isTagged(row.tags, selection),
    );
    return [planned, ...taken.map((row) => ({ ...planned, entry: { ...row, source, unloaded: true } }))];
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
  { mode, replay }: ExpOptions,
  catalog: Catalog,
  { history, present }: ReturnType<BackgroundOf>,
): PlannedSlot[] {
  if (!of.pairing) return [{ of, attempt: 0, earlier: undefined, decision: BROKEN }];
  const slots: PlannedSlot[] = [];
  for (let attempt = 0; attempt < attemptsOf(of.entry, config); attempt++) {
    const slot: PlannedSlot =
      mode === "replay"
        ? { of, attempt, decision: REPLAY, ...attemptToReplay(of.entry.id, attempt, history, Boolean(replay)) }
        : liveSlot(of, attempt, history, present);
    // An early exit left nothing there to replay.
    if (mode === "replay" && config.earlyExit && attempt > 0 && !slot.earlier) break;
    slots.push(slot);
    if (config.earlyExit && isCarriedPass(slot)) return slots.map(asSettled);
  }
  if (mode === "replay")
    of.fingerprint = replayFingerprint(
      of,
      slots.flatMap(({ earlier }) => earlier ?? []),
      catalog,
      present,
    );
  return slots;
}

function liveSlot(of: PlannedEval, attempt: number, history: History, present: Present): PlannedSlot {
  const { earlier, decision, first } = decide(of, attempt, history, present);
  return { of, attempt, earlier, decision, first };
}

function isCarriedPass({ decision, earlier }: PlannedSlot): boolean {
  return decision.origin !== "executed" && earlier?.result.verdict === "passed";
}

/** A pass has met the eval, so no retry will start. The misses before it stay in the record. */
function asSettled(slot: PlannedSlot): PlannedSlot {
  if (slot.decision.origin !== "executed" || !slot.first) return slot;
  return { ...slot, first: slot.earlier?.first, decision: { origin: "carried", reason: "a later attempt passed" } };
}

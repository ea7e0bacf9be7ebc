import { formatLocator } from "../model/locator.ts";
import { type StoredSlot, slotsOverTime } from "../store/read/slots.ts";
import { isMeasured, outcomeOf } from "./outcome.ts";
import { type EvalSlots, isFairRun, type Results, runCache, settingsOf } from "./results.ts";
import { type Bounds, boundedRate, meanOf, passAllK, passAtK, type Rate } from "./statistics/rates.ts";
import { addToTally, type Counts, emptyTally, isSample, rateOf, withUnrecorded } from "./tally.ts";

export interface EvalReliability {
  evalId: string;
  passed: number;
  /** Failed, or errored in a way that the agent can cause. */
  missed: number;
  /** The executions that say nothing of the agent. */
  errored: number;
  /** The latest attempt that missed. */
  locator: string | null;
}

export interface ExperimentReliability {
  experimentId: string;
  executions: number;
  /** Earlier executions that were left out because the eval or the experiment has changed since. */
  outdated: number;
  passRate: Rate | null;
  /** Each over the evals that have at least `k` attempts, with unknown ones as misses. Null under `earlyExit`. */
  passK: { k: number; evals: number; passAtK: number; passAllK: number }[] | null;
  flaky: string[];
  alwaysFailing: string[];
  evals: EvalReliability[];
}

/** The data of `show --stats`. */
export interface Reliability {
  experiments: ExperimentReliability[];
}

const USUAL_K = [1, 2, 3, 5, 10, 20, 50, 100];

/** One slot for each time that the agent really ran: the last to carry it or to grade it again. */
function executionsOf(slots: StoredSlot[]): StoredSlot[] {
  if (slots.length < 2) return slots;
  const originals = new Map<string, string>();
  const lastInSlot = new Map<number, string>();
  const latest = new Map<string, StoredSlot>();
  for (const slot of slots) {
    const own = formatLocator(slot.locator);
    // With every model answer from a recording, it repeats the execution before it in its slot.
    const replayOf = slot.result.reused === "all" ? lastInSlot.get(slot.attempt) : slot.result.replayOf;
    const original = replayOf === undefined ? own : (originals.get(replayOf) ?? replayOf);
    originals.set(own, original);
    lastInSlot.set(slot.attempt, own);
    // A replay that could not grade it, as after a timeout, must not erase what the execution showed.
    if (isMeasured(outcomeOf(slot.result)) || !latest.has(original)) latest.set(original, slot);
  }
  return [...latest.values()];
}

function passK(samples: readonly Counts[], attempts: number): ExperimentReliability["passK"] {
  const tallies = samples.map(({ pass, miss, unknown }) => ({ wins: pass, trials: pass + miss + unknown }));
  return [...new Set([...USUAL_K, attempts])]
    .sort((a, b) => a - b)
    .flatMap((k) => {
      const enough = tallies.filter(({ trials }) => trials >= k);
      const mean = (estimate: typeof passAtK): number =>
        meanOf(enough.map(({ wins, trials }) => estimate(wins, trials, k))) ?? 0;
      return enough.length > 0 ? { k, evals: enough.length, passAtK: mean(passAtK), passAllK: mean(passAllK) } : [];
    });
}

/** With `overTime`, each eval's earlier executions count too, as long as they have its present fingerprint. */
export function reliability({ store, run, evals }: Results, overTime: boolean): ExperimentReliability {
  const { experimentId, config } = run.header;
  const runFor = runCache(store);
  const samples: Counts[] = [];
  let [executions, outdated] = [0, 0];
  const evalIds = overTime ? evals.map(({ entry }) => entry.id) : [];
  const earlier = slotsOverTime(store, experimentId, evalIds, run.key);

  function isFair(runKey: number): boolean {
    const made = runFor(runKey);
    return !made || isFairRun(made);
  }

  function count(latest: EvalSlots): EvalReliability {
    const { entry, slots, run: own } = latest;
    const others = earlier.get(entry.id)?.filter(({ runKey }) => runKey !== own.key && isFair(runKey));
    // A retry was made only because the first result missed, so it is no fair sample.
    const all = executionsOf([...(others ?? []), ...slots].map((slot) => ({ ...slot, ...slot.first })));
    const current = all.filter(({ fingerprint }) =>
      slots.some((slot) => (slot.first ?? slot).fingerprint === fingerprint),
    );
    executions += current.length;
    outdated += all.length - current.length;
    const tally = emptyTally();
    for (const { result, attempt, runKey } of current) {
      addToTally(tally, result, isSample(runFor(runKey)?.header.config ?? config, attempt));
    }
    samples.push(withUnrecorded(settingsOf(latest), tally).sample);
    const last = current.findLast(({ result }) => outcomeOf(result) === "miss");
    return {
      evalId: entry.id,
      passed: tally.all.pass + tally.all.unrated,
      missed: tally.all.miss,
      errored: tally.all.unknown,
      locator: last ? formatLocator(last.locator) : null,
    };
  }

  const counted = evals.map(count);
  const idsWhere = (passing: boolean): string[] =>
    counted.filter(({ passed, missed }) => missed > 0 && passed > 0 === passing).map(({ evalId }) => evalId);
  return {
    experimentId,
    executions,
    outdated,
    passRate: boundedRate(samples.map(rateOf).filter((rate): rate is Bounds => rate !== null)),
    passK: evals.some((slots) => slots.run.header.config.earlyExit) ? null : passK(samples, config.attempts),
    flaky: idsWhere(true),
    alwaysFailing: idsWhere(false),
    evals: counted,
  };
}

import { formatLocator } from "../model/locator.ts";
import { type StoredSlot, slotsOverTime } from "../store/read/slots.ts";
import { type EvalSlots, type Results, runCache } from "./results.ts";
import { clusteredRate, meanOf, passAllK, passAtK, type Rate } from "./statistics/rates.ts";
import { addToTally, emptyTally, isGraded, isSample, type Tally } from "./tally.ts";

export interface EvalReliability {
  evalId: string;
  passed: number;
  /** Failed, or timed out in the agent's hands. */
  missed: number;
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
  /** Each over the evals that have at least `k` graded attempts. Null under `earlyExit`. */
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
  const latest = new Map<string, StoredSlot>();
  for (const slot of slots) {
    const own = formatLocator(slot.locator);
    const { replayOf } = slot.result;
    const original = replayOf === undefined ? own : (originals.get(replayOf) ?? replayOf);
    originals.set(own, original);
    // A replay that could not grade it, as after a timeout, must not erase what the execution showed.
    if (isGraded(slot.result) || !latest.has(original)) latest.set(original, slot);
  }
  return [...latest.values()];
}

function passK(tallies: readonly Tally[], attempts: number): ExperimentReliability["passK"] {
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
  const tallies: Tally[] = [];
  let [executions, outdated] = [0, 0];
  const evalIds = overTime ? evals.map(({ entry }) => entry.id) : [];
  const earlier = slotsOverTime(store, experimentId, evalIds, run.key);

  function count({ entry, slots, run: own }: EvalSlots): EvalReliability {
    const others = earlier.get(entry.id)?.filter(({ runKey }) => runKey !== own.key);
    const all = executionsOf(others ? [...others, ...slots] : slots);
    const current = all.filter(({ fingerprint }) => slots.some((slot) => slot.fingerprint === fingerprint));
    executions += current.length;
    outdated += all.length - current.length;
    const tally = emptyTally();
    for (const { result, attempt, runKey } of current) {
      addToTally(tally, result, isSample(runFor(runKey)?.header.config ?? config, attempt));
    }
    tallies.push(tally);
    const misses = current.filter(({ result }) => isGraded(result) && result.verdict !== "passed");
    const last = misses.at(-1);
    return {
      evalId: entry.id,
      passed: tally.passed,
      missed: misses.length,
      errored: tally.errored + tally.failed - misses.length,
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
    passRate: clusteredRate(tallies.flatMap(({ wins, trials }) => (trials > 0 ? wins / trials : []))),
    passK: evals.some((slots) => slots.run.header.config.earlyExit) ? null : passK(tallies, config.attempts),
    flaky: idsWhere(true),
    alwaysFailing: idsWhere(false),
    evals: counted,
  };
}

import type { AttemptResult, Verdict } from "../model/attempt.ts";
import type { NamedMean } from "../model/figures.ts";
import type { Origin, RunConfig } from "../model/run.ts";
import { attemptsOf } from "../model/slot-count.ts";
import { formatCount, formatPercent, plural } from "../text/format.ts";
import { type CaseCounts, type Confusion, confusions } from "./confusion.ts";
import { addCosts, addUnfinished, type Costs, costSample, isReused, noCosts, timeSample } from "./costs.ts";
import {
  addToEval,
  type EvalTotals,
  type Gathered,
  gather,
  isBare,
  meanPoints,
  nothingGathered,
  type Slot,
} from "./eval-totals.ts";
import { namedMeans } from "./named.ts";
import { countedOf, isMeasured, type Outcome, outcomeOf } from "./outcome.ts";
import { boundedRate, percentiles, type Rate } from "./statistics/rates.ts";
import { type CountedEval, configOf, emptyTally, isTolerated, reaches, totalOf } from "./tally.ts";

/** Raise this with any change to how slots are counted. A stored summary with another number is counted again. */
export const COUNTING_RULES = 2;

export interface FilledSlot extends Slot {
  evalId: string;
  origin: Origin;
  /** Why it was executed or carried. */
  reason?: string | null;
}

/** An experiment's results in a few numbers. Counts are of attempts, except under `evals`. */
export interface Summary extends Record<Verdict, number>, Costs {
  rules: typeof COUNTING_RULES;
  notRecorded: number;
  /** The slots that say nothing of the agent, recorded or not. */
  unknown: number;
  /** Those of the `skipped` that are unknown. */
  skippedAfterSend: number;
  /** Passes in which nothing could have missed. They are no part of the pass rate. */
  unrated: number;
  /** Soft assertions that scored below their threshold. */
  softMisses: number;
  /** Carried or accepted from an earlier run. */
  reused: number;
  /** Those of the `reused` that were carried although the agent may have changed. */
  unverified: number;
  replayed: number;
  /** Slots that hold a retry. It decides `held`, and the rates keep the first result. */
  retried: number;
  /** Attempts that were cut off. They fill no slot, and what they cost is in `spent`. */
  unfinished: number;
  /** Unknown slots could still decide an `open` eval. Skipped and ungated evals and expected failures are in none. */
  evals: { met: number; unmet: number; open: number };
  /** The number of `expectFail` evals that missed, and the ids of those that passed. */
  expectedFailures: number;
  unexpectedPasses: string[];
  /** Whether `minPassRate` and `maxErrorRate` held. */
  held: boolean;
  /** Why they did not. */
  shortfall: string | null;
  /** Null when no slot could miss. */
  passRate: Rate | null;
  /** The mean over score evals. An error or an unknown slot earns nothing. */
  points: { earned: number; outOf: number } | null;
  measures: NamedMean[];
  classifications: Confusion[];
  /** The agent's mean cost for one attempt, over those whose cost is known. */
  meanCostUSD: number | null;
  agentMs: { p50: number; p95: number } | null;
}

/** The recorded attempts, by what they mean for `maxErrorRate`. */
interface Faults {
  recorded: number;
  measured: number;
  errored: number;
  skippedLate: number;
  unloadedFiles: number;
}

function heldOrShortfall(
  config: RunConfig,
  all: Gathered,
  faults: Faults,
): Pick<Summary, "evals" | "held" | "shortfall"> {
  const { recorded, measured, errored, skippedLate, unloadedFiles } = faults;
  const tolerated = isTolerated(config, errored + skippedLate, recorded);
  const { met, unmet, open } = tolerated ? all.forgiving : all.standings;
  const due = met + unmet + open;
  const setting = (name: "minPassRate" | "maxErrorRate", usual: number): string =>
    config[name] === usual ? "" : ` (${name} is ${formatPercent(config[name])})`;
  const of = (count: number): string => `${formatCount(count)} of ${plural(recorded, "attempt")}`;
  const faulty = [
    errored > 0 && `${of(errored)} errored`,
    skippedLate > 0 && `${of(skippedLate)} skipped after a send`,
  ];
  const reasons = [
    measured === 0
      ? "nothing was graded"
      : !reaches(met, due, config.minPassRate) &&
        `${formatCount(met)} of ${plural(due, "eval")} met${setting("minPassRate", 1)}`,
    !tolerated && `${faulty.filter(Boolean).join(" and ")}${setting("maxErrorRate", 0)}`,
    // Such a file fills one slot however many evals it holds, so no share of the slots can forgive it.
    unloadedFiles > 0 && `${plural(unloadedFiles, "eval file")} did not load`,
  ].filter(Boolean);
  return { evals: { met, unmet, open }, held: reasons.length === 0, shortfall: reasons.join("; ") || null };
}

/** Takes slots one at a time, and keeps none of them. */
export interface Summing {
  add(slot: FilledSlot): void;
  /** Takes all the slots of an eval that was not among those expected, under the settings of its own run. */
  addEval(entry: CountedEval, config: RunConfig, slots: readonly FilledSlot[]): void;
  addUnfinished(result: AttemptResult): void;
  /** Called once, after the last. */
  end(): Summary;
}

export function startSummary(config: RunConfig, expected: readonly CountedEval[]): Summing {
  /** The evals that have no slot yet. Deleting a key would cost more than emptying it does. */
  const waiting = new Map<string, CountedEval | undefined>();
  for (const entry of expected) waiting.set(entry.id, entry);
  /** Most evals of a large run are bare, and those with the same outcome are gathered all at once. */
  const alike: Partial<Record<Outcome, { totals: EvalTotals; times: number }>> = {};
  const begun = new Map<string, EvalTotals>();
  const totalsOf = (entry: CountedEval, settings = config): EvalTotals => {
    return { entry, config: configOf(settings, entry), tally: emptyTally() };
  };

  const counts = { passed: 0, failed: 0, errored: 0, skipped: 0, notRecorded: 0, unrated: 0, softMisses: 0 };
  const origins = { reused: 0, unverified: 0, replayed: 0, retried: 0, unfinished: 0 };
  const faults: Faults = { recorded: 0, measured: 0, errored: 0, skippedLate: 0, unloadedFiles: 0 };
  const costs = noCosts();
  const priced = { usd: 0, attempts: 0 };
  const times: number[] = [];
  const cases: CaseCounts = new Map();
  const all = nothingGathered();

  function close(totals: EvalTotals): void {
    counts.notRecorded += Math.max(0, totals.config.attempts - totalOf(totals.tally.all));
    gather(all, totals);
  }

  function count(entry: CountedEval, slot: FilledSlot): Outcome {
    const { origin, result } = slot;
    const outcome = outcomeOf(result);
    const counted = countedOf<{ result: AttemptResult }>(slot).result;

    counts[result.verdict]++;
    counts.softMisses += result.softMisses ?? 0;
    if (outcome === "unrated") counts.unrated++;
    if (isReused(origin)) origins.reused++;
    if (slot.reason?.startsWith("unverified")) origins.unverified++;
    if (origin === "replayed") origins.replayed++;
    if (counted !== result) origins.retried++;

    faults.recorded++;
    if (isMeasured(outcome)) faults.measured++;
    if (result.verdict === "errored" && (outcome !== "miss" || entry.expectFail === undefined)) faults.errored++;
    if (result.verdict === "skipped" && outcome === "unknown") faults.skippedLate++;
    if (entry.unloaded && slot.attempt === 0) faults.unloadedFiles++;

    addCosts(costs, result, origin);
    const [usd, ms] = [costSample(counted), timeSample(counted)];
    if (ms !== undefined) times.push(ms);
    if (usd !== undefined) {
      priced.usd += usd;
      priced.attempts++;
    }
    return outcome;
  }

  function add(slot: FilledSlot): void {
    const { evalId } = slot;
    const earlier = begun.get(evalId);
    const entry = earlier?.entry ?? waiting.get(evalId) ?? { id: evalId };
    const outcome = count(entry, slot);
    if (!earlier) waiting.set(evalId, undefined);
    const isShared = attemptsOf(entry, config) === 1 && isBare(entry, slot);
    const same = isShared ? alike[outcome] : undefined;
    if (same) return void same.times++;

    const totals = earlier ?? totalsOf(entry);
    addToEval(totals, slot, cases);
    if (isShared) alike[outcome] = { totals, times: 1 };
    else if (totalOf(totals.tally.all) < totals.config.attempts) begun.set(evalId, totals);
    else {
      if (earlier) begun.delete(evalId);
      close(totals);
    }
  }

  function end(): Summary {
    for (const totals of begun.values()) close(totals);
    for (const { totals, times } of Object.values(alike)) gather(all, totals, times);
    waiting.forEach((entry) => void (entry && close(totalsOf(entry))));
    return {
      rules: COUNTING_RULES,
      ...counts,
      unknown: all.unknown,
      skippedAfterSend: faults.skippedLate,
      ...origins,
      ...heldOrShortfall(config, all, faults),
      expectedFailures: all.expectedFailures,
      unexpectedPasses: all.unexpectedPasses.sort(),
      passRate: boundedRate(all.rates),
      points: meanPoints(all.points),
      measures: namedMeans(all.means),
      classifications: confusions(cases),
      ...costs,
      meanCostUSD: priced.attempts > 0 ? priced.usd / priced.attempts : null,
      agentMs: percentiles(times),
    };
  }

  return {
    add,
    addEval(entry, settings, slots) {
      const totals = totalsOf(entry, settings);
      for (const slot of slots) {
        count(entry, slot);
        addToEval(totals, slot, cases);
      }
      close(totals);
    },
    addUnfinished(result) {
      origins.unfinished++;
      addUnfinished(costs, result);
    },
    end,
  };
}

export function summarize(
  config: RunConfig,
  expected: readonly CountedEval[],
  slots: Iterable<FilledSlot>,
  unfinished: Iterable<{ result: AttemptResult }> = [],
): Summary {
  const summing = startSummary(config, expected);
  for (const slot of slots) summing.add(slot);
  for (const { result } of unfinished) summing.addUnfinished(result);
  return summing.end();
}

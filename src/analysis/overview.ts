import type { EvalEntry } from "../model/run.ts";
import { type AttemptSummary, attemptSummary } from "./attempt/summary.ts";
import {
  type EvalSlots,
  type Results,
  type RunInfo,
  runInfo,
  settingsOf,
  summaryOf,
  tallyOf,
  unfinishedIn,
} from "./results.ts";
import type { Summary } from "./summary.ts";
import { rateOf, type Standing, standingBy, withUnrecorded } from "./tally.ts";

/** What `--json` prints. */
export interface ShowDocument<Data> {
  format: "niceeval.show";
  schemaVersion: 1;
  view: string;
  data: Data;
}

export function showDocument<Data>(view: string, data: Data): ShowDocument<Data> {
  return { format: "niceeval.show", schemaVersion: 1, view, data };
}

export interface EvalOverview extends EvalEntry {
  /** The run that its results come from. */
  runId: string;
  standing: Standing;
  /** With its unknown slots as misses. Null when none of its slots could miss. */
  passRate: number | null;
}

export interface ExperimentOverview {
  experimentId: string;
  /** The runs that the results come from, newest first. */
  runs: RunInfo[];
  damagedRuns: string[];
  summary: Summary;
  evals: EvalOverview[];
}

export interface MissingSlot {
  experimentId: string;
  evalId: string;
  attempt: number;
  state: "not-recorded";
}

/** The data of `show` and `show --run`. */
export interface Overview {
  experiments: ExperimentOverview[];
  attempts: AttemptSummary[];
  notRecorded: MissingSlot[];
  /** Attempts that are running or were cut off. They fill no slot. */
  unfinished: AttemptSummary[];
}

export function evalOverview(slots: EvalSlots): EvalOverview {
  const config = settingsOf(slots);
  const { all, sample } = withUnrecorded(config, tallyOf(slots));
  return {
    ...slots.entry,
    runId: slots.run.header.id,
    standing: standingBy(config, all),
    passRate: rateOf(sample)?.[0] ?? null,
  };
}

function experimentOverview(results: Results): ExperimentOverview {
  const runs = new Map([[results.run.key, results.run]]);
  for (const { run } of results.evals) runs.set(run.key, run);
  return {
    experimentId: results.run.header.experimentId,
    runs: [...runs.values()].sort((a, b) => b.key - a.key).map(runInfo),
    damagedRuns: results.damagedRuns,
    summary: summaryOf(results),
    evals: results.evals.map(evalOverview),
  };
}

export function missingSlots(own: EvalSlots): MissingSlot[] {
  const { entry, run, slots } = own;
  const [{ experimentId }, config] = [run.header, settingsOf(own)];
  if (slots.length >= config.attempts) return [];
  const filled = new Set(slots.map(({ attempt }) => attempt));
  return [...Array(config.attempts).keys()]
    .filter((attempt) => !filled.has(attempt))
    .map((attempt) => ({ experimentId, evalId: entry.id, attempt, state: "not-recorded" }));
}

export function overview(all: readonly Results[]): Overview {
  const evals = all.flatMap((results) => results.evals);
  return {
    experiments: all.map(experimentOverview),
    attempts: evals.flatMap(({ slots }) => slots).map(attemptSummary),
    notRecorded: evals.flatMap(missingSlots),
    unfinished: all.flatMap(unfinishedIn).map(attemptSummary),
  };
}

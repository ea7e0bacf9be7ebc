// The latest results as the viewer reads them: a step at a time, so that it answers other requests meanwhile.
import { setImmediate } from "node:timers/promises";
import type { Store } from "../../store/db/store.ts";
import type { StoredRun } from "../../store/read/runs.ts";
import { type Ranking, type Summarized, startRanking } from "../compare/ranking.ts";
import { fillInSteps, type Latest, listLatest } from "../latest.ts";
import { type EvalSlots, type Results, startSumming, summaryOfRun } from "../results.ts";
import type { Summary } from "../summary.ts";
import { remembered } from "./remembered.ts";

/** A run under `--against` stops once it has its answer, so it is no row of a leaderboard. */
export const isRanked = ({ header }: StoredRun): boolean => !header.against;

const latestOfOne = remembered(async (store, experimentId) => {
  const results = listLatest(store, experimentId, { takes: isRanked });
  if (!results) return undefined;
  for (const _ of fillInSteps(results)) await setImmediate();
  return results;
}, Number.POSITIVE_INFINITY);

export async function latestOf(store: Store, experimentIds: readonly string[]): Promise<Results[]> {
  const all: Results[] = [];
  for (const id of experimentIds) {
    const results = await latestOfOne(store, id);
    // The connection that read them may since have been closed.
    if (results) all.push({ ...results, store });
  }
  return all;
}

/** An experiment's latest results, summed up. */
export interface LatestSummary {
  summary: Summary;
  evals: number;
  /** The number of those evals whose results come from runs before the newest. */
  earlier: number;
}

/** Hands over the evals a step at a time. Their slots are then let go, since keeping 100,000 would take longer. */
async function goThrough(results: Latest, take: (evals: EvalSlots[]) => void): Promise<void> {
  for (const evals of fillInSteps(results)) {
    take(evals);
    for (const own of evals) own.slots = [];
    await setImmediate();
  }
}

export async function summarizeLatest(store: Store, newest: StoredRun): Promise<LatestSummary | undefined> {
  const whole = summaryIfWhole(store, newest);
  if (whole) return { summary: whole, evals: newest.header.evals, earlier: 0 };
  const results = listLatest(store, newest.header.experimentId, { takes: isRanked });
  if (!results) return undefined;
  const summing = startSumming(results);
  await goThrough(results, summing.add);
  const earlier = results.evals.filter(({ run }) => run.key !== newest.key).length;
  return { summary: summing.end(), evals: results.evals.length, earlier };
}

export async function rankLatest(store: Store, experiments: readonly Summarized[]): Promise<Ranking> {
  const ranker = startRanking(experiments);
  for (const [index, { run }] of experiments.entries()) {
    const results = listLatest(store, run.experimentId, { takes: isRanked });
    if (results) await goThrough(results, (evals) => ranker.add(index, evals));
  }
  return ranker.end();
}

/** The summary of a run that has a result for each of its experiment's evals, so that no earlier run counts. */
export function summaryIfWhole(store: Store, run: StoredRun): Summary | undefined {
  const summary = run.header.full && run.state === "completed" ? summaryOfRun(store, run) : undefined;
  return summary && (summary.notRecorded === 0 || summary.unknown === 0) ? summary : undefined;
}

import type { Store } from "../store/db/store.ts";
import { differencesOf } from "../store/read/history.ts";
import { runsOf } from "../store/read/runs.ts";
import { type StoredSlot, slotsOverTime } from "../store/read/slots.ts";
import { type AttemptSummary, attemptSummary } from "./attempt/summary.ts";
import { isFullRun } from "./compare/sides.ts";
import { isFairRun, type RunInfo, runCache, summaryOfRun } from "./results.ts";
import type { Summary } from "./summary.ts";

/** An eval's attempts in one run. */
export interface HistoryEntry extends Pick<RunInfo, "startedAt" | "git"> {
  runId: string;
  /** What differs from the entry before: the eval's own source or data, or the experiment's side. */
  changed: ("eval" | "setup")[];
  attempts: AttemptSummary[];
}

export interface EvalHistory {
  experimentId: string;
  evalId: string;
  /** Oldest first. */
  runs: HistoryEntry[];
}

/** An experiment's figures in each of its full, completed runs, oldest first. */
export interface Trend {
  experimentId: string;
  runs: (Pick<HistoryEntry, "runId" | "startedAt"> & Pick<Summary, "passRate" | "measures">)[];
}

/** The data of `show --history`. */
export interface History {
  evals: EvalHistory[];
  /** Unless evals were named. */
  experiments?: Trend[];
}

export function trendOf(store: Store, experimentId: string): Trend {
  const whole = runsOf(store, experimentId).filter((run) => isFullRun(run) && run.state === "completed");
  const runs = whole.map((run) => {
    const { passRate, measures } = summaryOfRun(store, run);
    return { runId: run.header.id, startedAt: run.header.startedAt, passRate, measures };
  });
  return { experimentId, runs: runs.toArray().reverse() };
}

export function evalHistories(store: Store, experimentId: string, evalIds: readonly string[]): EvalHistory[] {
  const runFor = runCache(store);
  const differences = differencesOf(store);
  const byEval = slotsOverTime(store, experimentId, evalIds);
  return evalIds.map((evalId) => {
    const runs: HistoryEntry[] = [];
    let before: StoredSlot | undefined;
    for (const [key, slots] of Map.groupBy(byEval.get(evalId) ?? [], ({ runKey }) => runKey)) {
      const run = runFor(key);
      if (!run || !isFairRun(run)) continue;
      const now = slots.find(({ fingerprint }) => fingerprint) ?? before;
      const { edited, judge, setup } = (before && now && differences(before, now)) ?? {};
      const changed: HistoryEntry["changed"] = [];
      if (edited) changed.push("eval");
      if (judge || setup) changed.push("setup");
      before = now;
      const { id, startedAt } = run.header;
      runs.push({ runId: id, startedAt, git: run.git ?? null, changed, attempts: slots.map(attemptSummary) });
    }
    return { experimentId, evalId, runs };
  });
}

import { allRuns } from "../../store/reach.ts";
import type { StoredRun } from "../../store/read.ts";
import type { Store } from "../../store/store.ts";
import type { AttemptSummary } from "../attempt-summary.ts";
import { failures, overview } from "../overview.ts";
import { type RunInfo, resultsOfRun, runInfo, summaryOf, summaryOfRun } from "../results.ts";
import type { Summary } from "../summary.ts";

export interface ListedRun {
  run: RunInfo;
  summary: Summary;
}

export interface RunList {
  /** Newest first. */
  runs: ListedRun[];
  damagedRuns: string[];
}

export function newestFirst(store: Store): StoredRun[] {
  return allRuns(store)
    .flatMap(({ run }) => run ?? [])
    .reverse();
}

export function runList(store: Store): RunList {
  return {
    runs: newestFirst(store).map((run) => ({ run: runInfo(run), summary: summaryOfRun(store, run) })),
    damagedRuns: allRuns(store).flatMap(({ id, run }) => (run ? [] : [id])),
  };
}

/** A slot. One that is not recorded has only its place. */
export interface SlotRow
  extends Pick<AttemptSummary, "evalId" | "attempt">,
    Partial<Pick<AttemptSummary, "locator" | "cause" | "tags" | "origin" | "agentMs" | "costUSD" | "points">> {
  state: AttemptSummary["verdict"] | "not-recorded";
}

export interface RunPage extends ListedRun {
  slots: SlotRow[];
  /** Why attempts did not pass, the commonest first. */
  causes: { cause: string; verdict: AttemptSummary["verdict"]; count: number }[];
}

export function runPage(store: Store, run: StoredRun): RunPage {
  const results = resultsOfRun(store, run);
  const all = overview([results]);
  return {
    run: runInfo(run),
    summary: all.experiments[0]?.summary ?? summaryOf(results),
    slots: [
      ...all.attempts.map(({ evalId, attempt, verdict, locator, cause, tags, origin, agentMs, costUSD, points }) => {
        return { evalId, attempt, state: verdict, locator, cause, tags, origin, agentMs, costUSD, points };
      }),
      ...all.notRecorded.map(({ evalId, attempt, state }) => ({ evalId, attempt, state })),
    ],
    causes: failures(all).causes.map(({ cause, verdict, locators }) => ({ cause, verdict, count: locators.length })),
  };
}

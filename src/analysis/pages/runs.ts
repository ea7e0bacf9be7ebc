import { allRuns } from "../../store/db/reach.ts";
import type { Store } from "../../store/db/store.ts";
import type { StoredRun } from "../../store/read/runs.ts";
import type { AttemptSummary } from "../attempt/summary.ts";
import { isFullRun } from "../compare/sides.ts";
import { causesOf } from "../failures.ts";
import { overview } from "../overview.ts";
import { type RunInfo, resultsOfRun, runInfo, summaryOfRun } from "../results.ts";
import type { Summary } from "../summary.ts";

export interface ListedRun {
  run: RunInfo;
  summary: Summary;
}

export function listedRun(run: StoredRun, summary: Summary): ListedRun {
  return { run: runInfo(run), summary };
}

export function newestFirst(store: Store): StoredRun[] {
  return allRuns(store)
    .flatMap(({ run }) => run ?? [])
    .reverse();
}

export interface RunRow extends ListedRun {
  /** The run that it is compared with, until another is chosen. */
  baselineId: string | undefined;
}

/** The run that `compare` would take, or failing that the experiment's run before, or any other. */
function baselineOf(run: StoredRun, own: StoredRun[], all: StoredRun[]): StoredRun | undefined {
  const isEarlier = ({ key }: StoredRun): boolean => key < run.key;
  const usual = own.find((each) => isEarlier(each) && isFullRun(each) && each.state === "completed");
  return usual ?? own.find(isEarlier) ?? all.find((other) => other !== run);
}

export function runList(store: Store): RunRow[] {
  const all = newestFirst(store);
  const byExperiment = Map.groupBy(all, ({ header }) => header.experimentId);
  return all.map((run) => ({
    ...listedRun(run, summaryOfRun(store, run)),
    baselineId: baselineOf(run, byExperiment.get(run.header.experimentId) ?? [], all)?.header.id,
  }));
}

/** The ids of the runs that every page leaves out, since their records cannot be read. */
export function damagedRuns(store: Store): string[] {
  return allRuns(store).flatMap(({ id, run }) => (run ? [] : [id]));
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
  const all = overview([resultsOfRun(store, run)]);
  return {
    ...listedRun(run, summaryOfRun(store, run)),
    slots: [
      ...all.attempts.map(({ evalId, attempt, verdict, locator, cause, tags, origin, agentMs, costUSD, points }) => {
        return { evalId, attempt, state: verdict, locator, cause, tags, origin, agentMs, costUSD, points };
      }),
      ...all.notRecorded.map(({ evalId, attempt, state }) => ({ evalId, attempt, state })),
    ],
    causes: causesOf(all.attempts).map(({ cause, verdict, locators }) => ({ cause, verdict, count: locators.length })),
  };
}

import { allRuns } from "../../store/db/reach.ts";
import type { Store } from "../../store/db/store.ts";
import { runsOf, type StoredRun } from "../../store/read/runs.ts";
import type { AttemptSummary } from "../attempt/summary.ts";
import { isFullRun } from "../compare/sides.ts";
import { causesOf } from "../failures.ts";
import { overview } from "../overview.ts";
import { type RunInfo, resultsOfRun, runInfo, summaryOfRun } from "../results.ts";
import { resumeCommand } from "../resume.ts";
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
  /** The run that it is compared with, until another is chosen. The oldest run has none. */
  baselineId: string | undefined;
}

/** The run that `compare` would take, or failing that the experiment's run before, or any earlier one. */
function baselineOf(run: StoredRun, own: StoredRun[], all: StoredRun[]): StoredRun | undefined {
  const isEarlier = ({ key }: StoredRun): boolean => key < run.key;
  const usual = own.find((each) => isEarlier(each) && isFullRun(each) && each.state === "completed");
  return usual ?? own.find(isEarlier) ?? all.find(isEarlier);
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

type Shown = "locator" | "cause" | "tags" | "agentMs" | "costUSD" | "points" | "scores" | "metrics";

/** A slot, or an attempt that has not finished. A slot that is not recorded has only its place. */
export interface SlotRow
  extends Pick<AttemptSummary, "evalId" | "attempt">,
    Partial<Pick<AttemptSummary, Shown | "origin" | "reason" | "first" | "reused" | "unknown">> {
  state: AttemptSummary["verdict"] | "unrated" | "not-recorded";
  unfinished?: true;
}

export interface RunPage extends ListedRun {
  slots: SlotRow[];
  /** Why attempts did not pass, the commonest first. */
  causes: { cause: string; verdict: AttemptSummary["verdict"]; count: number }[];
  /** The command that finishes it, until a later run has. */
  resume: string | undefined;
}

function rowOf(summary: AttemptSummary): SlotRow {
  const { evalId, attempt, verdict, outcome, locator, cause, tags, origin, agentMs, costUSD, points } = summary;
  const { scores, metrics, reason, first, reused, unknown } = summary;
  const state = outcome === "unrated" ? outcome : verdict;
  // A large run's document is mostly these, so what is usual is left out.
  const unusual = {
    ...(reason?.startsWith("unverified") && { reason }),
    ...(first && { first }),
    ...(reused && { reused }),
    ...(unknown && { unknown }),
  };
  return {
    evalId,
    attempt,
    state,
    locator,
    cause,
    tags,
    origin,
    agentMs,
    costUSD,
    points,
    scores,
    metrics,
    ...unusual,
  };
}

/** A later run that repeats its command, or takes every eval, has done what resuming this one would. */
function isSuperseded(store: Store, run: StoredRun): boolean {
  const later = runsOf(store, run.header.experimentId).filter(({ key }) => key > run.key);
  return later.some((each) => each.header.command === run.header.command || isFullRun(each));
}

export function runPage(store: Store, run: StoredRun): RunPage {
  const all = overview([resultsOfRun(store, run)]);
  const listed = listedRun(run, summaryOfRun(store, run));
  const slotOf = ({ evalId, attempt }: SlotRow | AttemptSummary): string => `${attempt} ${evalId}`;
  const begun = new Set(all.unfinished.map(slotOf));
  const resume = resumeCommand(listed.run);
  return {
    ...listed,
    slots: [
      ...all.unfinished.map(({ evalId, attempt, locator, tags, costUSD }): SlotRow => {
        return { evalId, attempt, state: "not-recorded", unfinished: true, locator, tags, costUSD };
      }),
      ...all.attempts.map(rowOf),
      ...all.notRecorded
        .map(({ evalId, attempt, state }) => ({ evalId, attempt, state }))
        .filter((slot) => !begun.has(slotOf(slot))),
    ],
    causes: causesOf(all.attempts).map(({ cause, verdict, locators }) => ({ cause, verdict, count: locators.length })),
    resume: resume && !isSuperseded(store, run) ? resume : undefined,
  };
}

// One run's page: its slots, and why attempts did not pass.
import type { Store } from "../../store/db/store.ts";
import { runsOf, type StoredRun } from "../../store/read/runs.ts";
import { type AttemptSummary, attemptSummary } from "../attempt/summary.ts";
import { isFullRun } from "../compare/sides.ts";
import { causesOf } from "../failures.ts";
import { missingSlots } from "../overview.ts";
import { type Results, summaryOfRun, unfinishedIn } from "../results.ts";
import { resumeCommand } from "../resume.ts";
import { type ListedRun, listedRun } from "./runs.ts";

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
  return {
    evalId,
    attempt,
    state,
    locator,
    cause: cause ?? undefined,
    tags,
    origin,
    agentMs,
    costUSD,
    points: points ?? undefined,
    scores,
    metrics,
    reason: reason?.startsWith("unverified") ? reason : undefined,
    first: first ?? undefined,
    reused: reused ?? undefined,
    unknown: unknown ?? undefined,
  };
}

/** A later run that repeats its command, or takes every eval, has done what resuming this one would. */
function isSuperseded(store: Store, run: StoredRun): boolean {
  const later = runsOf(store, run.header.experimentId).filter(({ key }) => key > run.key);
  return later.some((each) => each.header.command === run.header.command || isFullRun(each));
}

export function runPage(results: Results): RunPage {
  const { store, run, evals } = results;
  const attempts = evals.flatMap(({ slots }) => slots).map(attemptSummary);
  const unfinished = unfinishedIn(results).map(attemptSummary);
  const listed = listedRun(run, summaryOfRun(store, run));
  const slotOf = ({ evalId, attempt }: SlotRow | AttemptSummary): string => `${attempt} ${evalId}`;
  const begun = new Set(unfinished.map(slotOf));
  const resume = resumeCommand(listed.run);
  return {
    ...listed,
    slots: [
      ...unfinished.map(({ evalId, attempt, locator, tags, costUSD }): SlotRow => {
        return { evalId, attempt, state: "not-recorded", unfinished: true, locator, tags, costUSD };
      }),
      ...attempts.map(rowOf),
      ...evals
        .flatMap(missingSlots)
        .map(({ evalId, attempt, state }) => ({ evalId, attempt, state }))
        .filter((slot) => !begun.has(slotOf(slot))),
    ],
    causes: causesOf(attempts).map(({ cause, verdict, locators }) => ({ cause, verdict, count: locators.length })),
    resume: resume && !isSuperseded(store, run) ? resume : undefined,
  };
}

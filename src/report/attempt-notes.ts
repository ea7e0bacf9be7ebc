// How an attempt or a run came about, in words. The viewer shares these, so nothing here depends on Bun.
import type { AttemptSummary } from "../analysis/attempt/summary.ts";
import type { RunInfo } from "../analysis/results.ts";

type Noted = Partial<Pick<AttemptSummary, "origin" | "reason" | "first" | "reused">>;

/** Whatever makes an attempt less than a fresh first try. */
export function originNotes({ origin, reason, first, reused }: Noted): string[] {
  return [
    origin !== "executed" && origin,
    reason?.startsWith("unverified") && "unverified",
    first && `retry (first ${first.verdict})`,
    reused && `${reused} model answers reused`,
  ].filter((note) => typeof note === "string");
}

/** Why a run has slots with no attempt. */
export function whyEmpty({ state, config, against }: RunInfo): string {
  if (state === "running") return "the run has not reached them yet";
  if (state === "budget-exhausted") return "the budget ran out";
  if (state !== "completed") return `the run ${state === "unfinished" ? "did not finish" : `was ${state}`}`;
  if (against) return "--against stopped the run once the answer was known";
  return config.earlyExit ? "earlyExit stops an eval at its first pass" : "--bail stopped the run";
}

import type { TurnRecord } from "../../model/attempt.ts";
import { UserError } from "../../model/errors.ts";
import { parseLocator } from "../../model/locator.ts";
import type { Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import type { Store } from "../../store/db/store.ts";
import { evidenceOf, type ReadEvidence } from "../../store/read/evidence.ts";
import { runAt } from "../../store/read/runs.ts";
import { attemptAt, newestSlotLike, type StoredAttempt } from "../../store/read/slots.ts";
import { type RunInfo, runInfo } from "../results.ts";
import { type AttemptSummary, attemptSummary } from "./summary.ts";

/** One attempt, from which each of its documents is made. */
export interface OpenAttempt extends StoredAttempt {
  store: Store;
  summary: AttemptSummary;
  read: ReadEvidence;
  /** The run that made it, or else the last that carried it. Null once both are cleaned away. */
  run: RunInfo | null;
  runKey: number | undefined;
  /** The attempt that has since taken its place. */
  newer: AttemptSummary | null;
}

/** An unfinished attempt's times and tokens, from the turns that it has. */
function totalsSoFar(turns: readonly TurnRecord[]): Pick<AttemptSummary, "durationMs" | "agentMs" | "usage"> {
  const usages = turns.flatMap(({ usage }) => usage ?? []);
  return {
    durationMs: turns.reduce((end, { startMs, durationMs }) => Math.max(end, startMs + durationMs), 0),
    agentMs: turns.reduce((sum, { durationMs }) => sum + durationMs, 0),
    usage: usages.reduce<Usage | undefined>(addUsage, undefined) ?? null,
  };
}

/** Without `totals`, the turns of an unfinished attempt are not read. */
export function openAttempt(store: Store, locator: string, { totals = true } = {}): OpenAttempt {
  const key = parseLocator(locator);
  const stored = key === undefined ? undefined : attemptAt(store, key);
  if (!stored) {
    const problem =
      key === undefined
        ? `"${locator}" is not a locator, which is @ and eight characters, such as @7h2kq9xd.`
        : `There is no attempt ${locator} in this project's results.`;
    throw new UserError(problem, { code: "not-found", fix: "List the latest attempts with: niceeval show" });
  }
  const newest = newestSlotLike(store, stored);
  const current = newest?.locator === stored.locator ? newest : undefined;
  const run = runAt(store, stored.runId) ?? (current && runAt(store, current.runKey));
  const read = evidenceOf(store, stored.locator);
  const summary = attemptSummary({
    ...stored,
    origin: current?.origin,
    reason: current?.reason,
    first: current?.first,
  });
  if (stored.unfinished && totals) Object.assign(summary, totalsSoFar(read("turns").value ?? []));
  if (stored.unfinished && stored.restartedAs === undefined && run?.state === "running") {
    Object.assign(summary, { state: "running", cause: "it is still running" });
  }
  return {
    ...stored,
    store,
    summary,
    read,
    run: run ? runInfo(run) : null,
    runKey: run?.key,
    newer: newest && newest.result.startedAt > stored.result.startedAt ? attemptSummary(newest) : null,
  };
}

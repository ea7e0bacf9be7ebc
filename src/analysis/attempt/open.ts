import { UserError } from "../../model/errors.ts";
import { parseLocator } from "../../model/locator.ts";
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

export function openAttempt(store: Store, locator: string): OpenAttempt {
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
  return {
    ...stored,
    store,
    summary: attemptSummary({ ...stored, origin: current?.origin, reason: current?.reason, first: current?.first }),
    read: evidenceOf(store, stored.locator),
    run: run ? runInfo(run) : null,
    runKey: run?.key,
    newer: newest && newest.result.startedAt > stored.result.startedAt ? attemptSummary(newest) : null,
  };
}

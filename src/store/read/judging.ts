// Attempts that were stopped while they waited only for the judge: by a budget, an interrupt or a kill.
import type { EventOf } from "../../protocol/attempt-events.ts";
import type { Store } from "../db/connection.ts";
import { pieceOf } from "./evidence.ts";
import { countEvents, eventsOf } from "./journal.ts";

/** How the attempt stood once its test had ended. Undefined if it never got there, or asked the judge nothing. */
export function judgingOf(store: Store, locator: number): EventOf<"judging"> | undefined {
  const last = pieceOf(() => eventsOf(store, locator, "judging").at(-1)).value;
  return last && countEvents(store, locator, "turn") <= last.turns ? last : undefined;
}

export interface CutOffRow {
  locator: number;
  runId: string;
  evalId: string;
  attempt: number;
  fingerprint: string;
  startedAt: number;
}

/** An experiment's unfinished attempts that had asked the judge, the newest first. */
export function cutOffWhileJudging(store: Store, experimentId: string): CutOffRow[] {
  return store
    .query<CutOffRow, [string]>(
      `SELECT locator, run_id AS runId, eval_id AS evalId, attempt, fingerprint, started_at AS startedAt
       FROM attempts INDEXED BY unfinished_attempts
       WHERE result IS NULL AND experiment_id = ?
         AND EXISTS (SELECT 1 FROM journal WHERE locator = attempts.locator AND type = 'judging')
       ORDER BY started_at DESC`,
    )
    .all(experimentId);
}

import { formatLocator } from "../../model/locator.ts";
import type { Replay } from "../../protocol/messages.ts";
import type { Store } from "../../store/db/store.ts";
import { readEvidence } from "../../store/read/evidence.ts";
import type { ExpOptions } from "../options.ts";
import type { PlannedSlot } from "./plan.ts";

/** What answers the sends of a slot that is graded again. It is large, so ask for it only as the attempt starts. */
export function replayFor(store: Store, { earlier }: PlannedSlot, { mode }: ExpOptions): Replay | undefined {
  if (mode !== "replay" || !earlier) return undefined;
  const { locator, result } = earlier;
  return {
    locator: formatLocator(locator),
    turns: readEvidence(store, locator, "turns").value ?? [],
    judge: readEvidence(store, locator, "judge").value ?? [],
    agentTimedOut: result.agentTimedOut,
  };
}

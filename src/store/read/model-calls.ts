import { formatLocator } from "../../model/locator.ts";
import type { RecordedAttempt } from "../../model/model-call.ts";
import type { Store } from "../db/connection.ts";
import { pieceOf } from "./evidence.ts";
import { eventsOf } from "./journal.ts";
import { attemptsOfSlot, type SlotName } from "./slots.ts";

/** Older recordings seldom match, and each attempt that is read delays the first model call. */
const MOST_ATTEMPTS = 20;

/** A slot's latest attempts that have recordings, newest first. Unfinished and imported ones count, damaged ones do not. */
export function recordedCalls(store: Store, slot: SlotName): RecordedAttempt[] {
  const recorded: RecordedAttempt[] = [];
  for (const { locator } of attemptsOfSlot(store, slot)) {
    const calls = pieceOf(() => eventsOf(store, locator, "model-call").map(({ call }) => call)).value;
    if (calls?.some(({ recording }) => recording)) recorded.push({ locator: formatLocator(locator), calls });
    if (recorded.length === MOST_ATTEMPTS) break;
  }
  return recorded;
}

import type { JudgeCall } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import type { RecordedAttempt, RecordedJudgeAnswer } from "../../model/model-call.ts";
import type { Store } from "../db/connection.ts";
import { pieceOf, readEvidence } from "./evidence.ts";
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

/** The judge's answers in a slot's latest attempts. A request that several of them made has the newest one's answers. */
export function recordedJudgeAnswers(store: Store, slot: SlotName): RecordedJudgeAnswer[] {
  const byRequest = new Map<JudgeCall["request"], JudgeCall[]>();
  let attempts = 0;
  for (const { locator } of attemptsOfSlot(store, slot)) {
    const answered = readEvidence(store, locator, "judge").value?.filter(({ answer }) => answer !== undefined) ?? [];
    for (const [request, calls] of Map.groupBy(answered, (call) => call.request)) byRequest.getOrInsert(request, calls);
    if (answered.length > 0 && ++attempts === MOST_ATTEMPTS) break;
  }
  return [...byRequest.values()].flat().map(({ request, answer }) => ({ request, answer }));
}

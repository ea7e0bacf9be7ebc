// Stores an attempt that arrives all at once, from an export or from an older store.
import type { AttemptResult, Evidence } from "../../model/attempt.ts";
import { FINAL_KINDS } from "../../model/evidence.ts";
import { INLINE_LIMIT } from "./blobs.ts";
import type { Store } from "./connection.ts";
import {
  type AttemptIdentity,
  addFinishedAttempts,
  appendDamagedEvent,
  appendEvent,
  appendEventJson,
  finishAttempt,
} from "./journal.ts";

/** Stands for what was damaged where it came from. It is not JSON, so it reads as damaged here too. */
export const DAMAGED = "damaged";

type OrDamaged<T> = { [Kind in keyof T]?: T[Kind] | typeof DAMAGED };
export type WholeEvidence = OrDamaged<Evidence>;

export function textOf(value: unknown): string | undefined {
  return value === DAMAGED ? DAMAGED : JSON.stringify(value);
}

export function addWholeAttempt(
  store: Store,
  identity: AttemptIdentity,
  result: AttemptResult | typeof DAMAGED,
  evidence: WholeEvidence,
): void {
  const { locator } = identity;
  const { turns = [], judge = [] } = evidence;
  const events = turns === DAMAGED ? [] : turns.map((turn, index) => JSON.stringify({ type: "turn", index, turn }));
  const isBrief = turns !== DAMAGED && events.reduce((length, json) => length + json.length, 0) < INLINE_LIMIT;
  if (turns === DAMAGED) appendDamagedEvent(store, locator, "turn");
  else if (!isBrief) for (const json of events) appendEventJson(store, locator, "turn", json);
  if (judge === DAMAGED) appendDamagedEvent(store, locator, "judge-answer");
  else for (const [index, call] of judge.entries()) appendEvent(store, locator, { type: "judge-answer", index, call });
  const pieces = Object.fromEntries(FINAL_KINDS.map((kind) => [kind, textOf(evidence[kind])]));
  const instantTurns = isBrief && events.length > 0 ? `[${events.join()}]` : undefined;
  const ended = { identity, text: { ...pieces, result: textOf(result) ?? DAMAGED, instantTurns } };
  if (isBrief) addFinishedAttempts(store, [ended]);
  else finishAttempt(store, ended);
}

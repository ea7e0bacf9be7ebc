// An event is masked and serialised once, where it is made. It stays text from there to the journal, so that only those
// who read it pay to parse it.
import { maskedJson } from "../secrets/content.ts";
import type { AttemptEvent, EventOf } from "./attempt-events.ts";
import { finishedText, joinPieces, ReceivedFinished } from "./finished-text.ts";

type Type = AttemptEvent["type"];

export type Sealed<Of extends Type = Type> = { [Each in Of]: { type: Each; json: string } }[Of];

/** An event as the store wants it. That of spans is their bare list, which nothing on the way reads. */
export function textOf(event: AttemptEvent, toJson: (value: unknown) => string): string {
  if (event.type === "finished") return joinPieces(finishedText(event, toJson));
  return toJson(event.type === "spans" ? event.spans : event);
}

export function seal<Event extends AttemptEvent>(event: Event): Sealed<Event["type"]> {
  return { type: event.type, json: textOf(event, maskedJson) } as Sealed<Event["type"]>;
}

export function unseal<Of extends Exclude<Type, "spans">>({ type, json }: { type: Of; json: string }): EventOf<Of> {
  return type === "finished" ? (new ReceivedFinished(json) as never) : JSON.parse(json);
}

/** Masks an event that was made into text without that. */
export function maskedText(event: Sealed): string {
  if (event.type !== "finished") return maskedJson(JSON.parse(event.json));
  const { result, evidence, instantTurns: turns } = unseal(event);
  const instantTurns = turns && `[${JSON.parse(turns).map(maskedJson).join()}]`;
  return textOf({ type: "finished", result, evidence, instantTurns }, maskedJson);
}

/** No JSON message starts with it. */
const MARK = "#";

/** An event as a line of the executor's pipe: `#locator type json`. */
export function eventLine(locator: number, type: Type, json: string): string {
  return `${MARK}${locator} ${type} ${json}`;
}

/** Undefined for any other kind of line. */
export function readEventLine(line: string): { type: "attempt"; locator: number; event: Sealed } | undefined {
  if (!line.startsWith(MARK)) return undefined;
  const typeAt = line.indexOf(" ") + 1;
  const jsonAt = line.indexOf(" ", typeAt) + 1;
  const type = line.slice(typeAt, jsonAt - 1);
  // Each reader compares the type, which is far quicker for a literal than for a slice.
  const event = { type: type === "finished" ? "finished" : type, json: line.slice(jsonAt) } as Sealed;
  return { type: "attempt", locator: Number(line.slice(MARK.length, typeAt)), event };
}

// An event is masked and serialised once, where it is made. It stays text from there to the journal, so that only those
// who read it pay to parse it.
import { maskedJson } from "../secrets/content.ts";
import type { AttemptEvent, EventOf } from "./attempt-events.ts";

type Type = AttemptEvent["type"];

export type Sealed<Of extends Type = Type> = { [Each in Of]: { type: Each; json: string } }[Of];

export function seal<Event extends AttemptEvent>(event: Event): Sealed<Event["type"]> {
  return { type: event.type, json: maskedJson(event) } as Sealed<Event["type"]>;
}

export function unseal<Of extends Type>({ json }: { type: Of; json: string }): EventOf<Of> {
  return JSON.parse(json);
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
  const event = { type: line.slice(typeAt, jsonAt - 1) as Type, json: line.slice(jsonAt) } as Sealed;
  return { type: "attempt", locator: Number(line.slice(MARK.length, typeAt)), event };
}

// With a bare `= ?` in place of `= +?`, SQLite plans a query on an index anew for each value, at several times the cost.
import type { AttemptEvent, EventOf } from "../../protocol/attempt-events.ts";
import { decompress, unpackPiece } from "../db/blobs.ts";
import type { Store } from "../db/connection.ts";
import { intact } from "../db/intact.ts";

/** An event as it is stored. Nothing is unpacked until `json` is called, which throws when it is damaged. */
export interface JournalEntry {
  /** It grows with every event of the store. */
  position: number;
  type: string;
  json(): string;
}

function jsonAt(store: Store, position: number): string {
  const { checksum = null, event = "" } =
    store
      .query<{ checksum: number; event: string | Uint8Array }, [number]>(
        "SELECT checksum, event FROM journal WHERE position = ?",
      )
      .get(position) ?? {};
  return intact(typeof event === "string" ? event : decompress(event), checksum);
}

/** An attempt's events in the order that they were stored, apart from turns that share its own row. */
export function journalOf(store: Store, locator: number): JournalEntry[] {
  return store
    .query<Omit<JournalEntry, "json">, [number]>("SELECT position, type FROM journal WHERE locator = +?")
    .all(locator)
    .sort((a, b) => a.position - b.position)
    .map((entry) => ({ ...entry, json: () => jsonAt(store, entry.position) }));
}

/** The journal's events of one type for an attempt, in order. Throws when one is damaged. For turns, see `turnEventsOf`. */
export function eventsOf<Type extends AttemptEvent["type"]>(
  store: Store,
  locator: number,
  type: Type,
): EventOf<Type>[] {
  return store
    .query<{ position: number }, [number, string]>(
      "SELECT position FROM journal WHERE locator = +? AND type = +? ORDER BY 1",
    )
    .all(locator, type)
    .map(({ position }) => JSON.parse(jsonAt(store, position)));
}

function instantTurnsOf(store: Store, locator: number): string | null | undefined {
  return store
    .query<{ piece: string | null }, [number]>("SELECT instant_turns AS piece FROM attempts WHERE locator = ?")
    .get(locator)?.piece;
}

/** The turns of a brief attempt are in its own row, as `instantTurns`. Those of any other are in the journal. */
export function turnEventsOf(
  store: Store,
  locator: number,
  instantTurns = instantTurnsOf(store, locator),
): EventOf<"turn">[] {
  return instantTurns ? JSON.parse(unpackPiece(store, instantTurns)) : eventsOf(store, locator, "turn");
}

/** How many events of one type an attempt has. None of them is read. */
export function countEvents(store: Store, locator: number, type: AttemptEvent["type"]): number {
  return (
    store
      .query<{ count: number }, [number, string]>(
        "SELECT count(*) AS count FROM journal WHERE locator = +? AND type = +?",
      )
      .get(locator, type)?.count ?? 0
  );
}

import type { Evidence, Span } from "../../model/attempt.ts";
import { FINAL_KINDS, type FinalKind } from "../../model/evidence.ts";
import { type Fingerprint, splitFingerprint } from "../../model/fingerprint.ts";
import { getBlob, unpackPiece } from "../db/blobs.ts";
import type { Store } from "../db/connection.ts";
import { eventsOf, turnEventsOf } from "./journal.ts";

/** `unavailable` evidence was not collected, and `invalid` evidence is damaged. */
export type EvidenceState = "recorded" | "unavailable" | "invalid";

export type Piece<T> = { state: "recorded"; value: T } | { state: "unavailable" | "invalid"; value?: undefined };

export function pieceOf<T>(read: () => T | undefined): Piece<T> {
  try {
    const value = read();
    return value === undefined ? { state: "unavailable" } : { state: "recorded", value };
  } catch {
    return { state: "invalid" };
  }
}

/** Sends side by side end in any order. Of two events with one index, the later is the more complete. */
function byIndex<Event extends { index: number }>(events: Event[]): Event[] {
  return [...new Map(events.map((event) => [event.index, event])).values()].sort((a, b) => a.index - b.index);
}

type EveryPiece = Evidence & { spans: Span[] };

/** Gives a piece of one attempt's evidence. Each is unpacked when it is first asked for, and only once. */
export type ReadEvidence = <Kind extends keyof EveryPiece>(kind: Kind) => Piece<EveryPiece[Kind]>;

/** The columns of `attempts` that hold evidence. */
export const EVIDENCE_COLUMNS = `turn_events AS turnEvents, instant_turns AS instantTurns, ${FINAL_KINDS}`;

export interface EvidenceRow extends Record<FinalKind | "instantTurns", string | null> {
  turnEvents: number | null;
}

const ROW = `SELECT ${EVIDENCE_COLUMNS} FROM attempts WHERE locator = ?`;

/** A caller that has selected the attempt's `EVIDENCE_COLUMNS` already gives them as `selected`, to save a query. */
export function evidenceOf(store: Store, locator: number, selected?: EvidenceRow): ReadEvidence {
  const row = pieceOf(() => selected ?? store.query<EvidenceRow, [number]>(ROW).get(locator));
  const known: Partial<Record<keyof EveryPiece, Piece<unknown>>> = {};
  const read = (kind: keyof EveryPiece): Piece<unknown> => {
    if (kind === "spans") return readSpans(store, locator);
    if (row.state === "invalid") return row;
    return pieceOf(() => {
      if (kind === "turns") {
        const events = turnEventsOf(store, locator, row.value?.instantTurns);
        if (events.length < (row.value?.turnEvents ?? 0)) throw new Error("a turn is missing");
        const turns = byIndex(events).map(({ turn }) => turn);
        // An attempt that reported its steps would have reported its turns too, so it had none.
        return turns.length > 0 || row.value?.steps ? turns : undefined;
      }
      if (kind === "judge") {
        const calls = byIndex(eventsOf(store, locator, "judge-answer")).map(({ call }) => call);
        return calls.length > 0 ? calls : undefined;
      }
      const piece = row.value?.[kind];
      return piece ? JSON.parse(unpackPiece(store, piece)) : undefined;
    });
  };
  return ((kind) => (known[kind] ??= read(kind))) as ReadEvidence;
}

export function readEvidence<Kind extends keyof EveryPiece>(
  store: Store,
  locator: number,
  kind: Kind,
): Piece<EveryPiece[Kind]> {
  return evidenceOf(store, locator)(kind);
}

/** An attempt's spans in order of time. One that an exporter delivered twice is given once. */
function readSpans(store: Store, locator: number): Piece<Span[]> {
  return pieceOf(() => {
    const rows = store.query<{ spans: string }, [number]>("SELECT spans FROM spans WHERE locator = +?").all(locator);
    const spans = rows.flatMap((row): Span[] => JSON.parse(unpackPiece(store, row.spans)));
    const distinct = new Map(spans.map((span) => [span.traceId + span.spanId, span]));
    return spans.length > 0 ? [...distinct.values()].sort((a, b) => a.startTime - b.startTime) : undefined;
  });
}

/** The project's files as they were for an attempt. */
export interface Sources {
  state: EvidenceState;
  /** The eval's file and those that it imports. */
  paths: string[];
  /** One of those, or a file of the experiment or its agent. */
  read(path: string): Piece<string>;
}

function sourcesOf(store: Store, setup: string, source: string): Sources {
  const ingredients = (hash: string): Piece<Record<string, string>> =>
    pieceOf(() => {
      const json = getBlob(store, hash);
      return json === undefined ? undefined : JSON.parse(json);
    });
  const own = ingredients(source);
  const texts = new Map<string, Piece<string>>();
  function read(path: string): Piece<string> {
    const hash = own.value?.[`file ${path}`] ?? ingredients(setup).value?.[`file ${path}`];
    if (hash === undefined) return { state: own.state === "invalid" ? "invalid" : "unavailable" };
    return pieceOf(() => getBlob(store, hash));
  }
  return {
    state: own.state,
    paths: Object.keys(own.value ?? {}).flatMap((name) => (name.startsWith("file ") ? [name.slice(5)] : [])),
    read: (path) => texts.getOrInsertComputed(path, read),
  };
}

/** Attempts are mostly read in order, and those of one file have the same sources. */
const lastRead = new WeakMap<Store, { setup: string; source: string; sources: Sources }>();

export function readSources(store: Store, fingerprint: Fingerprint): Sources {
  const { setup, source } = splitFingerprint(fingerprint);
  const last = lastRead.get(store);
  if (last?.setup === setup && last.source === source) return last.sources;
  const sources = sourcesOf(store, setup, source);
  lastRead.set(store, { setup, source, sources });
  return sources;
}

/** Gives the text that a line of a file had for an attempt. Nothing is read until one is asked for. */
export function sourceLineOf(
  store: Store,
  fingerprint: Fingerprint,
): (file: string, line: number) => string | undefined {
  return (file, line) => readSources(store, fingerprint).read(file).value?.split("\n")[line - 1];
}

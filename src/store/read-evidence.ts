import type { Evidence, EvidenceKind, Span } from "../model/attempt.ts";
import { type Fingerprint, splitFingerprint } from "../model/fingerprint.ts";
import { getBlob, unpackPiece } from "./blobs.ts";
import { INTACT, parseIntact } from "./intact.ts";
import type { Store } from "./store.ts";

/** `unavailable` evidence was not collected, and `invalid` evidence is damaged. */
export type EvidenceState = "recorded" | "unavailable" | "invalid";

export type Piece<T> = { state: "recorded"; value: T } | { state: "unavailable" | "invalid"; value?: undefined };

function pieceOf<T>(read: () => T | undefined): Piece<T> {
  try {
    const value = read();
    return value === undefined ? { state: "unavailable" } : { state: "recorded", value };
  } catch {
    return { state: "invalid" };
  }
}

export function readEvidence<Kind extends EvidenceKind>(
  store: Store,
  locator: number,
  kind: Kind,
): Piece<Evidence[Kind]> {
  return pieceOf(() => {
    const query = store.query<{ piece: string | null }, [number]>(
      `SELECT ${kind} AS piece FROM attempts WHERE locator = ?`,
    );
    const piece = query.get(locator)?.piece;
    return piece ? parseIntact<Evidence[Kind]>(unpackPiece(store, piece), INTACT[kind]) : undefined;
  });
}

/** An attempt's spans in order of time. One that an exporter delivered twice is given once. */
export function readSpans(store: Store, locator: number): Piece<Span[]> {
  return pieceOf(() => {
    const rows = store.query<{ spans: string }, [number]>("SELECT spans FROM spans WHERE locator = ?").all(locator);
    const spans = rows.flatMap((row) => parseIntact<Span[]>(unpackPiece(store, row.spans), INTACT.spans));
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

export function readSources(store: Store, fingerprint: Fingerprint): Sources {
  const ingredients = (hash: string): Piece<Record<string, string>> =>
    pieceOf(() => {
      const json = getBlob(store, hash);
      return json === undefined ? undefined : parseIntact<Record<string, string>>(json, INTACT.ingredients);
    });
  const { setup, source } = splitFingerprint(fingerprint);
  const own = ingredients(source);
  return {
    state: own.state,
    paths: Object.keys(own.value ?? {}).flatMap((name) => (name.startsWith("file ") ? [name.slice(5)] : [])),
    read(path) {
      const hash = own.value?.[`file ${path}`] ?? ingredients(setup).value?.[`file ${path}`];
      if (hash === undefined) return { state: own.state === "invalid" ? "invalid" : "unavailable" };
      return pieceOf(() => getBlob(store, hash));
    },
  };
}

/** Gives the text that a line of a file had for an attempt. Nothing is read until one is asked for. */
export function sourceLineOf(
  store: Store,
  fingerprint: Fingerprint,
): (file: string, line: number) => string | undefined {
  return (file, line) => readSources(store, fingerprint).read(file).value?.split("\n")[line - 1];
}

// Reads back what this invocation stored or carried. It does without schemas, since loading them would slow every run.
import type { Evidence, EvidenceKind } from "../model/attempt.ts";
import { splitFingerprint } from "../model/fingerprint.ts";
import type { Ingredients } from "../model/hash.ts";
import type { EvidenceReader } from "../report/events.ts";
import { getBlob, unpackPiece } from "../store/blobs.ts";
import type { Store } from "../store/store.ts";

function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function storedPiece<Kind extends EvidenceKind>(
  store: Store,
  locator: number,
  kind: Kind,
): Evidence[Kind] | undefined {
  const row = store
    .query<{ piece: string }, [number]>(`SELECT ${kind} AS piece FROM attempts WHERE locator = ?`)
    .get(locator);
  return row?.piece ? unlessDamaged(() => JSON.parse(unpackPiece(store, row.piece))) : undefined;
}

export function evidenceReader(store: Store): EvidenceReader {
  const blob = (hash: string | undefined): string => (hash && getBlob(store, hash)) ?? "";
  return {
    outcome: ({ locator }) => storedPiece(store, locator, "outcome") ?? { assertions: [] },
    sourceLine:
      ({ fingerprint }) =>
      (file, line) =>
        unlessDamaged(() => {
          const { source, setup } = splitFingerprint(fingerprint);
          const hashIn = (part: string): string | undefined => (JSON.parse(blob(part)) as Ingredients)[`file ${file}`];
          return blob(hashIn(source) ?? hashIn(setup)).split("\n")[line - 1];
        }),
  };
}

import { basename } from "node:path";
import type { TurnRecord } from "../../model/attempt.ts";
import type { Artifact, Leftover } from "../../model/workspace.ts";
import { type EvidenceState, type Piece, pieceOf } from "../../store/read/evidence.ts";
import { countEvents, eventsOf } from "../../store/read/journal.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

export interface KeptFile {
  path: string;
  size: number;
  /** False for a file past the size limit, which is only listed. */
  kept: boolean;
}

/** The data of `show @locator --artifacts`. */
export interface Artifacts {
  summary: AttemptSummary;
  evidence: Record<"artifacts", EvidenceState>;
  files: KeptFile[];
}

/** What the sends left outside the workspace: running processes, and writes to the home folder. */
export function leftoversOf({ store, locator }: OpenAttempt): Piece<Leftover[]> {
  return pieceOf(() => eventsOf(store, locator, "leftovers").at(-1)?.leftovers);
}

/** Undefined for a file that was not kept. */
export function bytesOf({ text, dataBase64 }: Artifact): Buffer | undefined {
  if (text !== undefined) return Buffer.from(text);
  return dataBase64 === undefined ? undefined : Buffer.from(dataBase64, "base64");
}

/** What `sendFile` sent, under `sent/`, so that the picture that an eval asked about can be looked at. */
function sentFiles(turns: readonly TurnRecord[]): Artifact[] {
  return turns.flatMap(({ input }, turn) =>
    (input.files ?? []).flatMap(({ filename, dataBase64 }) => {
      if (dataBase64 === undefined) return [];
      return {
        path: `sent/turn-${turn + 1}/${basename(filename)}`,
        size: Buffer.byteLength(dataBase64, "base64"),
        dataBase64,
      };
    }),
  );
}

export function artifactsOf({ store, locator, read }: OpenAttempt): Piece<Artifact[]> {
  return pieceOf(() => {
    const artifacts = eventsOf(store, locator, "artifact").map(({ artifact }) => artifact);
    const files = [...artifacts, ...sentFiles(read("turns").value ?? [])];
    return files.length > 0 ? files : undefined;
  });
}

export function countArtifacts({ store, locator, read }: OpenAttempt): number {
  return countEvents(store, locator, "artifact") + sentFiles(read("turns").value ?? []).length;
}

export function artifactList(summary: AttemptSummary, { state, value = [] }: Piece<Artifact[]>): Artifacts {
  const files = value.map(({ path, size, text, dataBase64 }) => ({
    path,
    size,
    kept: (text ?? dataBase64) !== undefined,
  }));
  return { summary, evidence: { artifacts: state }, files };
}

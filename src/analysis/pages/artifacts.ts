import type { Artifact } from "../../model/workspace.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { artifactsOf } from "../attempt/files.ts";
import type { OpenAttempt } from "../attempt/open.ts";

/** `mimeType` goes by the file's name. */
export type ShownArtifact = Artifact & { mimeType: string };

/** An attempt's kept files with their bytes, which its own page leaves out. */
export function artifactsPage(attempt: OpenAttempt): { state: EvidenceState; artifacts: ShownArtifact[] } {
  const { state, value = [] } = artifactsOf(attempt);
  return { state, artifacts: value.map((artifact) => ({ ...artifact, mimeType: Bun.file(artifact.path).type })) };
}

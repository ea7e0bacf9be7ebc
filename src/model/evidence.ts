import type { EvidenceKind } from "./attempt.ts";

/** The pieces of an attempt's evidence, in the order that they travel and are stored. */
export const EVIDENCE_KINDS = [
  "outcome",
  "turns",
  "steps",
  "logs",
  "judge",
  "diff",
] as const satisfies readonly EvidenceKind[];

/**
 * Evidence as JSON text, in the order of `EVIDENCE_KINDS`; a piece that was not collected is empty or missing. It stays
 * text from the executor to the store, so that the supervisor never pays to parse it.
 */
export type EvidenceText = readonly string[];

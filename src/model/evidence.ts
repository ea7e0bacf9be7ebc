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

/** The pieces that come with an attempt's result. Its turns and judge answers are events in its journal. */
export const FINAL_KINDS = ["outcome", "steps", "logs", "diff"] as const satisfies readonly EvidenceKind[];
export type FinalKind = (typeof FINAL_KINDS)[number];

/** Those pieces as JSON text. One that was not collected is empty or missing. */
export type FinalEvidenceText = Partial<Record<FinalKind, string>>;

/** The pieces of evidence that come with an attempt's result. The rest of it is in its journal. */
export const FINAL_KINDS = ["outcome", "steps", "logs", "diff"] as const;
export type FinalKind = (typeof FINAL_KINDS)[number];

/**
 * Those pieces as JSON text. One that was not collected is empty or missing. They stay text from the executor to the
 * store, so that the supervisor never pays to parse them.
 */
export type FinalEvidenceText = Partial<Record<FinalKind, string>>;

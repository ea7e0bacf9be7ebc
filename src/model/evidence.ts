/** The pieces of evidence that come with an attempt's result. The rest of it is in its journal. */
export const FINAL_KINDS = ["outcome", "steps", "logs", "diff"] as const;
export type FinalKind = (typeof FINAL_KINDS)[number];

/**
 * A result and those pieces as JSON text. One that was not collected is empty or missing. They stay text from the executor
 * to the store, so that the supervisor never pays to parse them.
 */
export interface FinishedText extends Partial<Record<FinalKind, string>> {
  result: string;
  /** The list of its `turn` events, if they are not in its journal. Sharing its row saves a quarter of the writing. */
  instantTurns?: string;
}

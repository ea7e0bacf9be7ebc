import type { AttemptResult } from "./attempt.ts";

type Graded = Pick<AttemptResult, "verdict" | "cause" | "unknown" | "ungated">;

/** A result as a run with or without `--strict` counts it, whichever way the attempt itself was made. */
export function underStrict<Result extends Graded & { otherwise?: Graded & { strict: boolean } }>(
  result: Result,
  strict: boolean,
): Result {
  if (result.otherwise?.strict !== strict) return result;
  const { verdict, cause, unknown, ungated } = result.otherwise;
  // It was a pass until work that it had left running went wrong.
  if (result.verdict === "errored" && verdict === "passed") return result;
  return { ...result, verdict, cause, unknown, ungated, otherwise: undefined };
}

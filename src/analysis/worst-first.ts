const ORDER = ["failed", "errored", "not-recorded", "passed", "unrated", "skipped"];

/** Attempts in the order that they deserve a look. The viewer shares this. */
export function worstFirst<Attempt>(attempts: readonly Attempt[], stateOf: (attempt: Attempt) => string): Attempt[] {
  return attempts.toSorted((a, b) => ORDER.indexOf(stateOf(a)) - ORDER.indexOf(stateOf(b)));
}

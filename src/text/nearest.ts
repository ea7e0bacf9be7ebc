import { distance } from "fastest-levenshtein";

/** The `count` candidates spelled most like `word`, closest first. */
export function nearest(word: string, candidates: Iterable<string>, count = 1): string[] {
  const typed = word.toLowerCase();
  return [...new Set(candidates)]
    .map((candidate) => {
      const name = candidate.toLowerCase();
      return { candidate, cost: distance(typed, name) / (name.includes(typed) || typed.includes(name) ? 4 : 1) };
    })
    .sort((a, b) => a.cost - b.cost)
    .slice(0, count)
    .map(({ candidate }) => candidate);
}

/** The candidate that `word` is likely a slip for: it differs in a third of its letters at most, or one holds the other. */
export function nearName(word: string, candidates: Iterable<string>): string | undefined {
  const typed = word.toLowerCase();
  const lettersOf = (text: string): string => [...text].sort().join("");
  const near = [...candidates].filter((candidate) => {
    const name = candidate.toLowerCase();
    const [short, long] = name.length < typed.length ? [name, typed] : [typed, name];
    if (short.length >= 3 && short.length >= long.length / 3 && long.includes(short)) return true;
    // Two swapped letters count twice in the distance.
    return (
      distance(typed, name) <= (lettersOf(typed) === lettersOf(name) ? 2 : 0) ||
      distance(typed, name) <= long.length / 3
    );
  });
  return nearest(word, near)[0];
}

/** A sentence that offers the near name, or else lists them all. */
export function didYouMean(word: string, known: readonly string[]): string {
  const meant = nearName(word, known);
  if (meant !== undefined) return `Did you mean "${meant}"?`;
  return known.length > 0 ? `Expected one of: ${known.join(", ")}.` : "None is expected.";
}

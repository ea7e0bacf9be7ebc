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

import { setImmediate } from "node:timers/promises";
import { type Hit, searchResults } from "../attempt/search.ts";
import type { Results } from "../results.ts";

export interface RunSearch {
  /** The first match in each attempt that has any, and how many passages match. */
  found: { locator: string; hit: Hit; hits: number }[];
  /** The number of transcripts that could not be read. */
  damaged: number;
}

const SLICE_EVALS = 100;

/** Searches a run's transcripts a slice at a time, so that the viewer answers other requests meanwhile. */
export async function searchRun(results: Results, text: string): Promise<RunSearch> {
  const search: RunSearch = { found: [], damaged: 0 };
  for (let first = 0; first < results.evals.length; first += SLICE_EVALS) {
    await setImmediate();
    const { attempts, damaged } = searchResults(
      [{ ...results, evals: results.evals.slice(first, first + SLICE_EVALS) }],
      text,
    );
    search.damaged += damaged;
    for (const { locator, hits } of attempts)
      if (hits[0]) search.found.push({ locator, hit: hits[0], hits: hits.length });
  }
  return search;
}

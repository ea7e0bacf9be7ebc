import type { Verdict } from "../model/attempt.ts";
import { readEvidence } from "../store/read/evidence.ts";
import type { StoredSlot } from "../store/read/slots.ts";
import { type AttemptSummary, attemptSummary } from "./attempt/summary.ts";
import {
  type Breakdown,
  breakdown,
  type Category,
  type Dimension,
  type Grouping,
  groupingOf,
  keysOf,
} from "./breakdown.ts";
import type { Overview } from "./overview.ts";
import type { EvalSlots, Results } from "./results.ts";

export interface Cause {
  cause: string;
  verdict: Verdict;
  evalIds: string[];
  locators: string[];
}

/** Why these attempts did not pass: the commonest cause first, and skips last. */
export function causesOf(attempts: readonly AttemptSummary[]): Cause[] {
  const missed = attempts.filter(({ verdict }) => verdict !== "passed");
  const causes = [...Map.groupBy(missed, ({ verdict, cause }) => `${verdict} ${cause}`).values()].map(
    (alike): Cause => {
      const [{ verdict, cause }] = alike as [AttemptSummary];
      const evalIds = [...new Set(alike.map(({ evalId }) => evalId))];
      return { cause: cause ?? verdict, verdict, evalIds, locators: alike.map(({ locator }) => locator) };
    },
  );
  const weight = ({ verdict, locators }: Cause): number => (verdict === "skipped" ? 0 : locators.length);
  return causes.sort((a, b) => weight(b) - weight(a));
}

/** The data of `show --failed`. */
export interface Failures extends Overview {
  causes: Cause[];
}

export function failures(all: Overview): Failures {
  const attempts = all.attempts.filter(({ verdict }) => verdict !== "passed");
  return { ...all, attempts, causes: causesOf(attempts) };
}

/** The data of `show --failed --by`: the categories in which something did not pass. Their rates count all attempts. */
export interface FailuresBy extends Breakdown {
  categories: (Category & { causes: Cause[] })[];
  attempts: AttemptSummary[];
}

/** An attempt belongs to each assertion that it missed, or to none if it ended before it missed any. */
function categoriesOf({ store }: Results, own: EvalSlots, { locator }: StoredSlot, by: Grouping): (string | null)[] {
  if (typeof by === "string") return keysOf(own, by);
  const assertions = readEvidence(store, locator, "outcome").value?.assertions ?? [];
  const missed = new Set(assertions.filter(({ outcome }) => outcome !== "passed").map(by));
  return missed.size > 0 ? [...missed] : [null];
}

export function failuresBy(all: readonly Results[], by: Dimension): FailuresBy {
  const grouping = groupingOf(all, by);
  const attempts: AttemptSummary[] = [];
  const missed = new Map<string, Map<string | null, AttemptSummary[]>>();
  for (const results of all) {
    const byKey = missed.getOrInsert(results.run.header.experimentId, new Map());
    for (const own of results.evals) {
      for (const slot of own.slots.filter(({ result }) => result.verdict !== "passed")) {
        const attempt = attemptSummary(slot);
        attempts.push(attempt);
        for (const key of categoriesOf(results, own, slot, grouping)) byKey.getOrInsert(key, []).push(attempt);
      }
    }
  }

  const take = (experimentId: string, key: string | null): AttemptSummary[] => {
    const own = missed.get(experimentId)?.get(key) ?? [];
    missed.get(experimentId)?.delete(key);
    return own;
  };
  const rated = breakdown(all, by, grouping).categories.map((category) => ({
    ...category,
    causes: causesOf(category.experimentIds.flatMap((id) => take(id, category.key))),
  }));
  // An assertion has no rate where every attempt that made it errored.
  const unrated = [...missed].flatMap(([experimentId, byKey]) =>
    [...byKey].map(([key, own]) => {
      const evals = new Set(own.map(({ evalId }) => evalId)).size;
      return { key, experimentIds: [experimentId], evals, passRate: null, meanScore: null, causes: causesOf(own) };
    }),
  );
  return { by, categories: [...rated, ...unrated].filter(({ causes }) => causes.length > 0), attempts };
}

// A run's attempts in a fixed random order to label, and its pass rate corrected by those labels.
import { countedOf, outcomeOf } from "../analysis/outcome.ts";
import type { Results } from "../analysis/results.ts";
import { isSample } from "../analysis/tally.ts";
import { formatLocator } from "../model/locator.ts";
import { correctedRate, type Share } from "./agreement.ts";
import { consensusOf } from "./consensus.ts";
import type { Label } from "./label.ts";

/** With fewer labels the interval says next to nothing. */
const FEWEST_LABELS = 10;

export interface Reviewable {
  locator: string;
  evalId: string;
  passed: boolean;
}

/** The attempts that make the pass rate, in an order that is random, and the same for everyone. */
export function reviewOrder({ evals }: Results): Reviewable[] {
  const keyed = evals.flatMap(({ run, slots }) =>
    slots.flatMap((slot) => {
      const { locator, evalId, result } = countedOf(slot);
      const outcome = outcomeOf(result);
      if (!isSample(run.header.config, slot.attempt) || (outcome !== "pass" && outcome !== "miss")) return [];
      return {
        key: Bun.hash.xxHash32(String(locator)),
        locator: formatLocator(locator),
        evalId,
        passed: outcome === "pass",
      };
    }),
  );
  return keyed.sort((a, b) => a.key - b.key).map(({ key, ...reviewable }) => reviewable);
}

export interface Corrected extends Share {
  experimentId: string;
  /** The number of attempts that it speaks of: those that passed or missed. */
  attempts: number;
  /** The labels are known to be a random sample, since they are the first in the review order. */
  sampled: boolean;
}

export function correctedFor(results: Results, labels: readonly Label[]): Corrected | undefined {
  const { agreed, split } = consensusOf(labels.filter(({ assertion }) => assertion === undefined));
  if (agreed.length < FEWEST_LABELS) return undefined;
  const opinions = new Map(agreed.map(({ locator, opinion }) => [locator, opinion === "pass"]));
  const seen = new Set([...agreed, ...split].map(({ locator }) => locator));
  const order = reviewOrder(results);
  const ratedIn = (some: Reviewable[]): { person: boolean; judge: boolean }[] =>
    some.flatMap(({ locator, passed }) =>
      opinions.has(locator) ? { person: opinions.get(locator) === true, judge: passed } : [],
    );

  const firstGap = order.findIndex(({ locator }) => !seen.has(locator));
  const inOrder = ratedIn(firstGap < 0 ? order : order.slice(0, firstGap));
  // People also label what looks wrong. Where there is a true sample, those labels would only skew it.
  const sampled = inOrder.length >= FEWEST_LABELS;
  const rated = sampled ? inOrder : ratedIn(order);
  const share =
    rated.length >= FEWEST_LABELS &&
    correctedRate(
      order.map(({ passed }) => passed),
      rated,
    );
  return share
    ? { experimentId: results.run.header.experimentId, ...share, attempts: order.length, sampled }
    : undefined;
}

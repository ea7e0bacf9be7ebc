import type { AssertionRecord } from "../../model/attempt.ts";
import { blocksAttempt, failsAttempt } from "../../scoring/verdict.ts";

/** Whether a missed or unavailable assertion keeps its attempt from passing. */
export function isDecisive(assertion: AssertionRecord, strict: boolean): boolean {
  return failsAttempt(assertion, strict) || blocksAttempt(assertion);
}

/** The assertions that did not pass, those that decided the verdict first. */
export function missedAssertions(assertions: readonly AssertionRecord[], strict: boolean): AssertionRecord[] {
  const rank = (miss: AssertionRecord): number =>
    (isDecisive(miss, strict) ? 0 : 2) + (miss.outcome === "failed" ? 0 : 1);
  return assertions.filter(({ outcome }) => outcome !== "passed").sort((a, b) => rank(a) - rank(b));
}

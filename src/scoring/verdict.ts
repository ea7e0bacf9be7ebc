import type { AssertionRecord, AttemptError, Evidence, Verdict } from "../model/attempt.ts";
import { failsAttempt, lacksAnswer } from "../model/outside.ts";

export { failsAttempt };

/** Whether it errors an attempt that nothing failed. */
export function blocksAttempt({ outcome, optional }: AssertionRecord): boolean {
  return outcome === "unavailable" && !optional;
}

export interface Judgement {
  verdict: Verdict;
  /** The error behind an `errored` verdict. */
  error?: AttemptError;
  /** The first assertion behind a `failed` one. */
  miss?: AssertionRecord;
  /** The unavailable assertion behind an `errored` one. */
  blocker?: AssertionRecord;
}

/** The first rule that applies decides. */
export function verdictOf(outcome: Evidence["outcome"], strict: boolean): Judgement {
  const { assertions, error, skipReason, measured } = outcome;
  if (error) return { verdict: "errored", error };
  const miss = assertions.find((assertion) => failsAttempt(assertion, strict));
  if (miss) return { verdict: "failed", miss };
  const missing = assertions.filter(({ outcome }) => outcome === "unavailable");
  // Optional assertions may all be unavailable, but then nothing was checked.
  const nothingChecked = skipReason === undefined && !measured && missing.length === assertions.length;
  const blockers = missing.filter(blocksAttempt);
  const blocker = blockers.find(lacksAnswer) ?? blockers[0] ?? (nothingChecked ? missing[0] : undefined);
  if (blocker) {
    const { name, reason, file, line, optional } = blocker;
    const message = `${name} is unavailable${optional ? ", and nothing else was checked" : ""}. ${reason}`;
    const error = { phase: "assertions.evaluate", code: "unavailable", message, file, line };
    return { verdict: "errored", error, blocker };
  }
  if (nothingChecked) {
    const error = {
      phase: "eval.run",
      code: "no-assertions",
      message: "The test asserted nothing.",
      fix: 'Add an assertion, such as t.succeeded() or t.check(t.reply, includes("…")), or call t.skip(reason).',
    };
    return { verdict: "errored", error };
  }
  return { verdict: skipReason === undefined ? "passed" : "skipped" };
}

import { UserError } from "../model/errors.ts";
import type { Finding } from "./finding.ts";
import { Assertion, andThen, requireMatcher } from "./matcher.ts";

/** A gate over other matchers. Each holds when it reaches its own threshold, or 1 if it has none. */
function combine<T>(
  name: string,
  matchers: Assertion<T>[],
  describe: (expectations: string[]) => string,
  passes: (missed: number) => boolean,
): Assertion<T> {
  if (matchers.length === 0) throw new UserError(`${name}() needs at least one matcher.`);
  const names = matchers.map((matcher) => requireMatcher(matcher, `${name}()`).name);
  const judge = (findings: Finding[]): Finding => {
    const missed = names.filter((_, i) => (findings[i]?.score ?? 0) < (matchers[i]?.grading.threshold ?? 1));
    const reason = missed.length > 0 && !passes(missed.length) ? `missed: ${missed.join(", ")}` : undefined;
    return {
      score: passes(missed.length) ? 1 : 0,
      expected: describe(findings.map(({ expected }, i) => expected ?? names[i] ?? "")),
      reason,
      gist: reason,
    };
  };
  return new Assertion(`${name}(${names.join(", ")})`, (value) => {
    const findings = matchers.map((matcher) => matcher.evaluate(value));
    return andThen(
      findings.some((found) => found instanceof Promise) ? Promise.all(findings) : (findings as Finding[]),
      judge,
    );
  });
}

/** Every matcher holds. */
export function and<T>(...matchers: Assertion<T>[]): Assertion<T> {
  return combine(
    "and",
    matchers,
    (parts) => parts.join(", and "),
    (missed) => missed === 0,
  );
}

/** At least one matcher holds. */
export function or<T>(...matchers: Assertion<T>[]): Assertion<T> {
  return combine(
    "or",
    matchers,
    (parts) => parts.join(", or "),
    (missed) => missed < matchers.length,
  );
}

/** The matcher does not hold. */
export function not<T>(matcher: Assertion<T>): Assertion<T> {
  return combine(
    "not",
    [matcher],
    ([part]) => `anything but ${part}`,
    (missed) => missed === 1,
  );
}

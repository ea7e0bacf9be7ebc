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
  if (matchers.length === 0) throw new UserError(`${name}() needs at least one matcher.`, { code: "no-expectation" });
  const names = matchers.map((matcher) => requireMatcher(matcher, `${name}()`).name);
  const judge = (findings: Finding[]): Finding => {
    const missed = names.filter((_, i) => (findings[i]?.score ?? 1) < (matchers[i]?.grading.threshold ?? 1));
    // One that is unavailable matters only where it would decide.
    const unknown = findings.filter(({ score }) => score === null);
    if (unknown[0] && passes(missed.length) !== passes(missed.length + unknown.length)) return unknown[0];
    const reason = missed.length > 0 && !passes(missed.length) ? `missed: ${missed.join(", ")}` : undefined;
    return {
      score: passes(missed.length) ? 1 : 0,
      expected: describe(findings.map(({ expected }, i) => expected ?? names[i] ?? "")),
      kind: findings.find(({ kind }) => kind)?.kind,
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
  const negated = combine(
    "not",
    [matcher],
    ([part]) => `anything but ${part}`,
    (missed) => missed === 1,
  );
  return new Assertion(negated.name, (value) => {
    if (value !== undefined || matcher.name === "isDefined()") return negated.evaluate(value);
    throw new UserError(`${negated.name} was given undefined, on which it would pass whatever the agent did.`, {
      code: "no-value",
      fix: "Check that the value exists, and that its name is spelled right. To expect none, use not(isDefined()).",
    });
  });
}

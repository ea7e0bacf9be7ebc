import type { StandardSchemaV1 } from "@standard-schema/spec";
import { UserError } from "../model/errors.ts";
import { clip } from "../secrets/mask.ts";
import { contains, firstDifference, isEqual, placeOf } from "./difference.ts";
import { requireExpectation } from "./expectation.ts";
import { callName, type Finding, shown, written } from "./finding.ts";
import { hiddenDifference } from "./look-alikes.ts";
import { Assertion, andThen, isYes } from "./matcher.ts";
import { notFoundIn, textMatcher } from "./text-matchers.ts";

/** A schema from zod, Valibot, ArkType or any other library that follows Standard Schema. */
export interface Schema {
  readonly "~standard": { readonly validate: (value: unknown) => unknown };
}

/** The value is deeply equal to `expected`. */
export function equals(expected: unknown): Assertion {
  requireExpectation("equals()", expected);
  return new Assertion(callName("equals", expected), (value) => {
    const same = isEqual(expected, value);
    const sameType = typeof expected === typeof value;
    const reason = same ? undefined : firstDifference(expected, value);
    const hidden = !same && typeof expected === "string" && sameType && hiddenDifference(expected, String(value));
    return {
      score: same ? 1 : 0,
      // Quotes tell "1" from 1.
      expected: shown(sameType ? expected : written(expected)),
      received: sameType ? undefined : shown(written(value)),
      reason: hidden ? `it only looks the same: ${hidden}` : reason,
      gist: reason ? `differs in ${placeOf(reason)}` : "the value differs",
    };
  });
}

/**
 * The value fits a schema, or its text matches a RegExp.
 *
 * @example t.check(turn.data, matches(z.object({ total: z.number() })));
 */
export function matches(schema: Schema | RegExp): Assertion {
  if (schema instanceof RegExp) {
    requireExpectation("matches()", schema, "its pattern");
    return textMatcher(callName("matches", schema), (text) => ({
      score: contains(text, schema) ? 1 : 0,
      expected: `a match of ${schema}`,
      gist: notFoundIn(text),
    }));
  }
  const standard = (schema as StandardSchemaV1 | undefined)?.["~standard"];
  if (!standard)
    throw new UserError(`matches() needs a schema or a RegExp, and was given ${clip(written(schema), 80)}.`, {
      code: "no-expectation",
    });
  const describe = ({ path = [], message }: StandardSchemaV1.Issue): string =>
    `${path.map((step) => String(typeof step === "object" ? step.key : step)).join(".") || "value"}: ${message}`;
  return new Assertion("matches(schema)", (value) =>
    andThen(standard.validate(value), ({ issues }) => ({
      score: issues ? 0 : 1,
      expected: "a value that fits the schema",
      reason: issues && shown(issues.map(describe).join("\n")),
      gist: issues?.[0] && describe(issues[0]),
    })),
  );
}

/** The predicate, which may be async, returns something truthy. */
export function satisfies<T>(predicate: (value: T) => unknown, label?: string): Assertion<T> {
  if (typeof predicate !== "function")
    throw new UserError("satisfies() takes the predicate first, then its label.", { code: "bad-argument" });
  const expected = label ?? clip(String(predicate).replace(/\s+/g, " "), 200);
  return new Assertion(label ?? `satisfies(${clip(expected, 80)})`, (value) =>
    andThen(predicate(value), (answer) => ({ score: isYes(answer) ? 1 : 0, expected })),
  );
}

function holds(name: string, expected: string, test: (value: unknown) => boolean): Assertion {
  return new Assertion(`${name}()`, (value) => ({ score: test(value) ? 1 : 0, expected }));
}

/** The value is neither `undefined` nor `null`. */
export function isDefined(): Assertion {
  return holds("isDefined", "a value", (value) => value !== undefined && value !== null);
}

/** The value is exactly `true`. */
export function isTrue(): Assertion {
  return holds("isTrue", "true", (value) => value === true);
}

/** The value is exactly `false`. */
export function isFalse(): Assertion {
  return holds("isFalse", "false", (value) => value === false);
}

/**
 * A command exited with 0.
 *
 * @example t.check(await t.sandbox.runCommand("npm", ["test"]), commandSucceeded());
 */
export function commandSucceeded(): Assertion<{ exitCode: number; stdout?: string; stderr?: string }> {
  return new Assertion("commandSucceeded()", (result): Finding => {
    if (typeof result?.exitCode !== "number") {
      throw new UserError(`commandSucceeded() needs a command's result, and was given ${clip(written(result), 80)}.`);
    }
    if (result.exitCode === 0) return { score: 1, kind: "tests", expected: "exit code 0", received: "exit code 0" };
    const output = [result.stderr, result.stdout].map((text) => text?.toString().trim()).filter(Boolean);
    return {
      score: 0,
      kind: "tests",
      expected: "exit code 0",
      received: shown([`exit code ${result.exitCode}`, ...output].join("\n")),
      gist: `exit code ${result.exitCode}`,
    };
  });
}

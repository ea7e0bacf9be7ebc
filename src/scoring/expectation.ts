import { UserError } from "../model/errors.ts";
import { isContainer, pathTo } from "./difference.ts";

/** What `new RegExp(undefined)` and `new RegExp("")` give. */
const MATCHES_ANYTHING = "(?:)";

/**
 * Refuses an expected value that a misspelt column gives, at any depth. It would equal a field that the agent left out,
 * or fit everything.
 */
export function requireExpectation(caller: string, expected: unknown, path = "value", seen?: Set<unknown>): void {
  if (isContainer(expected)) {
    if (seen?.has(expected)) return;
    const visited = (seen ?? new Set()).add(expected);
    for (const key of Object.keys(expected)) {
      if (typeof expected[key] !== "string")
        requireExpectation(caller, expected[key], pathTo(path, expected, key), visited);
    }
    return;
  }
  const isEmptyPattern = expected instanceof RegExp && expected.source === MATCHES_ANYTHING;
  if (expected !== undefined && !Number.isNaN(expected) && !isEmptyPattern) return;
  throw new UserError(`${caller} was given ${isEmptyPattern ? "an empty RegExp" : expected} as ${path}.`, {
    code: "no-expectation",
    fix: "If it comes from a dataset, check the column's name; if the file has no header, give the loader `columns`. To say that something is absent, leave its key out of `equals`, or use not(isDefined()), or (value) => value === undefined in a pattern.",
  });
}

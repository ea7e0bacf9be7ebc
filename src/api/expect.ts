export { and, not, or } from "../scoring/combinators.ts";
export { json } from "../scoring/json-matcher.ts";
export { type Assertion, type AssertionDefinition, makeAssertion, type Score } from "../scoring/matcher.ts";
export { number } from "../scoring/number-matcher.ts";
export { precision, recall, reciprocalRank } from "../scoring/retrieval-matchers.ts";
export { excludes, hasSections, includes, includesUrl, similarity } from "../scoring/text-matchers.ts";
export {
  commandSucceeded,
  equals,
  isDefined,
  isFalse,
  isTrue,
  matches,
  type Schema,
  satisfies,
} from "../scoring/value-matchers.ts";

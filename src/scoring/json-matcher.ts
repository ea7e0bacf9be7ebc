import { messageOf } from "../model/errors.ts";
import type { Finding } from "./finding.ts";
import { Assertion, requireMatcher } from "./matcher.ts";
import { textOf } from "./text-matchers.ts";

const FENCED = /^[ \t]*```[ \t]*(?:json)?[ \t]*\r?\n(.*?)\s*```[ \t]*\r?$|^\s*```(?:json)?(.*?)```\s*$/gims;

/** With several fences, there is no telling which is the answer. */
function parseReply(text: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch (error) {
    const [only, ...others] = text.matchAll(FENCED);
    if (!only || others.length > 0) throw error;
    return JSON.parse(only[1] ?? only[2] ?? "");
  }
}

/**
 * The text is JSON, bare or in one code fence, and its value fits `matcher`. Text that is not JSON is a miss.
 *
 * @example t.check(t.reply, json(equals({ city: "Oslo" })));
 */
export function json(...given: [matcher?: Assertion<never>]): Assertion {
  const matcher = given.length > 0 ? requireMatcher(given[0] as Assertion, "json()") : undefined;
  const name = `json(${matcher?.name ?? ""})`;
  const evaluate = (reply: unknown): Finding | Promise<Finding> => {
    const text =
      typeof reply === "object" && reply && !ArrayBuffer.isView(reply) ? JSON.stringify(reply) : textOf(name, reply);
    let value: unknown;
    try {
      value = parseReply(text);
    } catch (error) {
      return { score: 0, expected: "JSON, bare or in one code fence", reason: messageOf(error), gist: "not JSON" };
    }
    return matcher?.evaluate(value) ?? { score: 1, expected: "JSON" };
  };
  return new Assertion(name, evaluate, matcher?.grading);
}

import * as z from "zod";
import { UserError } from "../model/errors.ts";
import { callable, parse, strict } from "../model/parse.ts";
import { type Finding, written } from "./finding.ts";
import { GATE, Graded, type Grading, RECORDED } from "./grading.ts";

type Evaluate<T> = (value: T) => Finding | Promise<Finding>;

/** A matcher, for `t.check` and `t.require`. Each modifier returns a new one. */
export class Assertion<T = unknown> extends Graded<Assertion<T>> {
  readonly name: string;
  /** Only for the type checker, which would otherwise let any value through. */
  declare protected readonly accepts: (value: T) => void;
  /** @internal */
  readonly grading: Grading;
  /** @internal */
  readonly evaluate: Evaluate<T>;

  /** @internal */
  constructor(name: string, evaluate: Evaluate<T>, grading: Grading = GATE) {
    super();
    this.name = name;
    this.evaluate = evaluate;
    this.grading = grading;
  }

  /** @internal */
  protected regrade(change: Partial<Grading>): Assertion<T> {
    return new Assertion(this.name, this.evaluate, { ...this.grading, ...change });
  }
}

export function requireMatcher<T>(matcher: Assertion<T>, caller: string): Assertion<T> {
  if (matcher instanceof Assertion) return matcher;
  throw new UserError(`${caller} needs a matcher, and was given ${written(matcher)}.`, {
    fix: 'Import one from "niceeval/expect" and call it, as in t.check(t.reply, includes("refund")).',
    code: "bad-argument",
  });
}

const optionSchemas = new Map<string, z.ZodType>();

/** A matcher is made for every row of a dataset, so the schema of its options is built once. */
export function requireOptions<Options extends object>(
  caller: string,
  options: Options,
  shape: () => z.ZodRawShape,
): Options {
  const schema = optionSchemas.getOrInsertComputed(caller, () => strict(shape()));
  return parse(schema, options, caller, { code: "bad-argument" }) as Options;
}

/** What a predicate's answer means. An empty list and a failed `safeParse` are truthy, and neither is ever meant as yes. */
export function isYes(answer: unknown): boolean {
  if (typeof answer !== "object" && typeof answer !== "function") return Boolean(answer);
  const isScore = String(Object.keys(answer ?? {})) === "score,reason";
  const unusable =
    answer instanceof Graded ? "an assertion" : isScore ? "a score" : typeof answer === "function" && "a function";
  if (unusable) {
    throw new UserError(`A predicate returned ${unusable}.`, {
      code: "bad-argument",
      fix: "Return true or false. For a score, use makeAssertion.",
    });
  }
  if (Array.isArray(answer)) return answer.length > 0;
  return Boolean(answer) && (answer as { success?: unknown }).success !== false;
}

/** Query builders and other libraries' promises are no `Promise`, and would pass for a truthy value. */
export function isThenable(value: unknown): boolean {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

/** `what` was handed `value`, and cannot wait for it. */
export function requireAwaited(what: string, value: unknown): void {
  if (!isThenable(value)) return;
  throw new UserError(`${what} was given a promise.`, { code: "missing-await", fix: "Put `await` before the value." });
}

/** Goes on with a value that may be a promise, and stays synchronous when it is not. */
export function andThen<T, R>(value: T | Promise<T>, next: (value: T) => R): R | Promise<R> {
  return isThenable(value) ? Promise.resolve(value as Promise<T>).then(next) : next(value as T);
}

export type Score = number | { score: number; reason?: string };

export interface AssertionDefinition<T> {
  name: string;
  /** A `gate` (the default) must score 1; a `soft` one is only recorded. */
  severity?: "gate" | "soft";
  /** From 0 to 1. */
  score(value: T): Score | Promise<Score>;
}

let definitionSchema: z.ZodType | undefined;

/**
 * Makes a matcher of your own.
 *
 * @example
 * const brief = makeAssertion({ name: "brief", score: (text: string) => Math.min(1, 200 / text.length) });
 * t.check(t.reply, brief.atLeast(0.8));
 */
export function makeAssertion<T = unknown>(definition: AssertionDefinition<T>): Assertion<T> {
  definitionSchema ??= strict({
    name: z.string().min(1),
    severity: z.enum(["gate", "soft"]).optional(),
    score: callable,
  });
  parse(definitionSchema, definition, "makeAssertion", { code: "bad-argument" });
  const { name, severity } = definition;
  const toFinding = (result: Score): Finding => {
    const { score, reason } = typeof result === "object" && result ? result : { score: result, reason: undefined };
    if (typeof score === "number" && score >= 0 && score <= 1) return { score, reason: reason?.toString() };
    throw new UserError(`The matcher "${name}" scored ${written(score)}.`, {
      code: "bad-score",
      fix: "Return a number from 0 to 1, or { score, reason }.",
    });
  };
  return new Assertion(
    name,
    (value) => andThen(definition.score(value), toFinding),
    severity === "soft" ? RECORDED : GATE,
  );
}

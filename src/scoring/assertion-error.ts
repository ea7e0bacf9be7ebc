import { type Finding, shown } from "./finding.ts";

type AssertionError = Error & { expected?: unknown; actual?: unknown };

/** The miss that an error from `node:assert`, Chai or their like stands for. Undefined for any other error. */
export function thrownMiss(error: unknown): Finding | undefined {
  if (!isAssertionError(error)) return undefined;
  const values = "expected" in error ? { expected: shown(error.expected), received: shown(error.actual) } : undefined;
  const reason = shown(Bun.stripANSI(error.message));
  return { score: 0, ...values, reason, gist: reason };
}

function isAssertionError(error: unknown): error is AssertionError {
  return error instanceof Error && (error.name === "AssertionError" || error.constructor.name === "AssertionError");
}

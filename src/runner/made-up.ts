// Results that the supervisor has to write or amend itself, because no executor could.
import type { AttemptError, AttemptResult, Diagnostic, Evidence } from "../model/attempt.ts";
import { formatCost } from "../model/format.ts";

/** The pieces of an attempt that errored with no executor to say so. */
export function erroredPieces(error: AttemptError, startedAt = Date.now()): string[] {
  const result: AttemptResult = {
    verdict: "errored",
    startedAt,
    durationMs: Date.now() - startedAt,
    agentMs: 0,
    costUSD: 0,
    cause: error.message.split("\n", 1)[0],
  };
  return [JSON.stringify(result), JSON.stringify({ assertions: [], error })];
}

/** What the tries that were lost leave on the attempt that is recorded in their place. */
export interface Losses {
  diagnostics: Diagnostic[];
  /** Null when it is not known. */
  usd: number | null;
}

export function restartNote(why: string, usd: number | null): Diagnostic {
  const spend = usd === 0 ? "" : ` What it had spent (${formatCost(usd)}) is counted.`;
  return { code: "restarted", level: "warning", message: `It had to start again: ${why}.${spend}` };
}

export const TEARDOWN_LOST: Diagnostic = {
  code: "teardown-lost",
  level: "warning",
  message: "Its process ended before its teardown could run.",
};

export function withLosses(
  [resultJson = "", outcomeJson = "", ...rest]: string[],
  { diagnostics, usd }: Losses,
): string[] {
  const result: AttemptResult = JSON.parse(resultJson);
  const outcome: Evidence["outcome"] = JSON.parse(outcomeJson);
  outcome.diagnostics = [...diagnostics, ...(outcome.diagnostics ?? [])];
  result.costUSD = usd === null || result.costUSD === undefined ? undefined : result.costUSD + usd;
  return [JSON.stringify(result), JSON.stringify(outcome), ...rest];
}

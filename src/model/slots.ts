// How many slots a run has. This is apart from the schemas, so that reading results need not load zod.
import type { EvalEntry, RunConfig, RunHeader } from "./run.ts";

export function attemptsOf(entry: Pick<EvalEntry, "attemptCount">, config: Pick<RunConfig, "attempts">): number {
  return entry.attemptCount ?? config.attempts;
}

export function slotCount({ slots, evals, config }: Pick<RunHeader, "slots" | "evals" | "config">): number {
  return slots ?? evals * config.attempts;
}

// Apart from run.ts, so that `exp` can count slots without loading zod, which would take a sixth of a short run.
import type { EvalEntry, RunConfig, RunHeader } from "./run.ts";

export function attemptsOf(entry: Pick<EvalEntry, "attemptCount">, config: Pick<RunConfig, "attempts">): number {
  return entry.attemptCount ?? config.attempts;
}

export function slotCount({ slots, evals, config }: Pick<RunHeader, "slots" | "evals" | "config">): number {
  return slots ?? evals * config.attempts;
}

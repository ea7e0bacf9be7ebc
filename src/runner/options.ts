import type { Catalog, CatalogEval, CatalogExperiment, Selection } from "../model/catalog.ts";
import { type ExpFlags, LONGEST_TIMEOUT_MS } from "../model/exp-flags.ts";
import type { RunConfig } from "../model/run.ts";
import type { AttemptOptions } from "../protocol/messages.ts";

/** Which earlier results may be carried. */
export type Reuse = "default" | "passed" | "none" | "resume";

/** What one `exp` command asks for: its flags, and what follows from them and its words. It is plain data. */
export interface ExpOptions extends Omit<ExpFlags, keyof AttemptOptions>, AttemptOptions {
  selection: Selection;
  reuse: Reuse;
  /** `--timeout`. */
  timeoutMs?: number;
  /** The words that repeat this selection, for the commands that are suggested: `exp local billing`. */
  command: string;
}

const DEFAULT_TIMEOUT_MS = 10 * 60_000;
const DEFAULT_CONCURRENCY = 16;
const DEFAULT_SANDBOXES = 4;
/** With a queue, it is the workers' room that limits. */
const MOST_QUEUED = 10_000;

export function runConfig({ config }: CatalogExperiment, options: ExpOptions): RunConfig {
  return {
    ...config,
    attempts: options.attempts ?? config.attempts ?? 1,
    passRate: config.passRate ?? 1,
    earlyExit: options.earlyExit ?? config.earlyExit ?? false,
    minPassRate: options.minPassRate ?? config.minPassRate ?? 1,
    maxErrorRate: config.maxErrorRate ?? 0,
    strict: options.strict,
  };
}

export function timeoutOf(
  entry: CatalogEval,
  experiment: CatalogExperiment,
  { config }: Catalog,
  options: Pick<ExpOptions, "timeoutMs">,
): number {
  const given = options.timeoutMs ?? entry.timeoutMs ?? experiment.timeoutMs ?? config.timeoutMs;
  // An agent that uses all of its own time leaves as much as usual for the rest.
  const agentMs = entry.agentTimeoutMs ?? experiment.agentTimeoutMs ?? 0;
  return given ?? Math.min(agentMs + DEFAULT_TIMEOUT_MS, LONGEST_TIMEOUT_MS);
}

export interface Limits {
  /** Attempts at once in the whole invocation, and how many of them may be sandboxed. */
  total: number;
  sandboxed: number;
  of(experiment: CatalogExperiment, sandboxed: boolean): number;
}

/** An experiment's own cap beats the config's. The flag bounds the whole, and never lifts a cap that an experiment needs. */
export function limitsOf({ config, experiments }: Catalog, { maxConcurrency, queue }: ExpOptions): Limits {
  const flag = maxConcurrency ?? (queue === undefined ? undefined : (config.maxConcurrency ?? MOST_QUEUED));
  const of = (experiment: CatalogExperiment, sandboxed: boolean): number =>
    experiment.maxConcurrency ?? flag ?? config.maxConcurrency ?? (sandboxed ? DEFAULT_SANDBOXES : DEFAULT_CONCURRENCY);
  const overall = (sandboxed: boolean, usual: number): number =>
    flag ?? Math.max(config.maxConcurrency ?? usual, ...experiments.map((experiment) => of(experiment, sandboxed)));
  return { total: overall(false, DEFAULT_CONCURRENCY), sandboxed: overall(true, DEFAULT_SANDBOXES), of };
}

import * as z from "zod";
import { definitionCheck } from "../../model/definition.ts";
import { UserError } from "../../model/errors.ts";
import type { Flags, HookContext } from "../../model/hooks.ts";
import {
  agent,
  count,
  field,
  functionOf,
  globs,
  grace,
  judge,
  labels,
  sandbox,
  schemasOf,
  text,
  timeout,
  toggle,
  type Written,
} from "./fields.ts";

/** What an experiment's `evals` predicate is given. */
export interface EvalInfo {
  id: string;
  tags: readonly string[];
  environment: string | undefined;
  description: string | undefined;
}

const share = field(() => z.number().min(0).max(1, "expected a share from 0 to 1, such as 0.8"));
const hook = field(() => functionOf<(ctx: HookContext) => unknown>());
const predicate = functionOf<(info: EvalInfo) => boolean>();

const FIELDS = {
  /** Whom to evaluate. Without it, each eval must name its own. */
  agent,
  description: text,
  /** For `show --by label:KEY`. */
  labels,
  /** Passed to `ctx.model` and `t.model`, and used to find a price. */
  model: text,
  /** Passed to `ctx.reasoningEffort` and `t.reasoningEffort`. */
  reasoningEffort: text,
  /** Passed to `ctx.flags` and `t.flags`. */
  flags: field<Flags>(() => z.record(z.string(), z.unknown())),
  /** `"*"` (the default), a list of id prefixes, or a predicate. */
  evals: field<"*" | readonly string[] | ((info: EvalInfo) => boolean)>(() =>
    z.union([z.literal("*"), z.array(z.string()), predicate], 'expected "*", a list of id prefixes or a function'),
  ),
  /** Tries per eval. Default 1. */
  attempts: count,
  /** Another name for `attempts`. */
  runs: count,
  /** The share of an eval's attempts that must pass for it to be met. Default 1. */
  passRate: share,
  /** One pass meets the eval, and its remaining attempts are not started. */
  earlyExit: toggle,
  /** The share of evals that must be met. Default 1. */
  minPassRate: share,
  /** The share of attempts that may error. Default 0. */
  maxErrorRate: share,
  /** For one attempt. Default 10 minutes. */
  timeoutMs: timeout,
  /** Ends a send that takes longer. What the agent had done by then is graded. */
  agentTimeoutMs: timeout,
  /** How long work that a test left pending is awaited. Default 10 s. */
  graceMs: grace,
  /** Attempts at once, for this experiment alone. */
  maxConcurrency: count,
  /** USD for this experiment's run, agent and judge together. */
  budget: field(() => z.number().positive()),
  /** Pins the agent, so that results are carried until a file of the project changes. Globs add files, and `!` globs leave some out. */
  inputs: globs,
  sandbox,
  /** Attempts share a sandbox in turn, with its workspace reset in between. */
  sandboxReuse: toggle,
  judge,
  /** Runs once before the experiment's attempts, and only if any will run. */
  setup: hook,
  /** Runs once after them, whenever `setup` was entered. */
  teardown: hook,
  /** Lets busy attempts spread over several processes, each of which runs `setup` and `teardown` for itself. */
  spread: toggle,
};

export interface Experiment extends Written<typeof FIELDS> {}

const check = definitionCheck(schemasOf(FIELDS));

const defined = new WeakSet<object>();

export const isExperiment = (value: unknown): value is Experiment => defined.has(value as object);

/**
 * Says whom to evaluate, and how. Default-export it from `experiments/NAME.ts`, or export an object of them for a matrix.
 *
 * @example
 * export default defineExperiment({ agent, model: "gpt-5-mini", attempts: 3 });
 */
export function defineExperiment(definition: Experiment): Experiment {
  check(definition, "defineExperiment");
  if (definition.attempts !== undefined && definition.runs !== undefined) {
    throw new UserError("defineExperiment: `runs` is another name for `attempts`, and both are set.", {
      fix: "Remove one.",
    });
  }
  const experiment = { ...definition };
  defined.add(experiment);
  return experiment;
}

import * as z from "zod";
import type { Agent } from "../../agents/agent.ts";
import { UserError } from "../../model/errors.ts";
import type { Flags, HookContext } from "../../model/hooks.ts";
import { callable, countField, parse, strict, timeoutField } from "../../model/parse.ts";
import type { SandboxProvider } from "../../sandbox/provider.ts";
import { type JudgeSettings, judgeSettingsSchema } from "../../scoring/judge/settings.ts";
import { agentField, inputsField, sandboxField } from "./fields.ts";

/** What an experiment's `evals` predicate is given. */
export interface EvalInfo {
  id: string;
  tags: readonly string[];
  environment: string | undefined;
  description: string | undefined;
}

export interface Experiment {
  /** Whom to evaluate. Without it, each eval must name its own. */
  agent?: Agent;
  description?: string;
  /** For `show --by label:KEY`. */
  labels?: Record<string, string | number | boolean>;
  /** Passed to `ctx.model` and `t.model`, and used to find a price. */
  model?: string;
  /** Passed to `ctx.reasoningEffort` and `t.reasoningEffort`. */
  reasoningEffort?: string;
  /** Passed to `ctx.flags` and `t.flags`. */
  flags?: Flags;
  /** `"*"` (the default), a list of id prefixes, or a predicate. */
  evals?: "*" | readonly string[] | ((info: EvalInfo) => boolean);
  /** Tries per eval. Default 1. */
  attempts?: number;
  /** Another name for `attempts`. */
  runs?: number;
  /** The share of an eval's attempts that must pass for it to be met. Default 1. */
  passRate?: number;
  /** One pass meets the eval, and its remaining attempts are not started. */
  earlyExit?: boolean;
  /** The share of evals that must be met. Default 1. */
  minPassRate?: number;
  /** The share of attempts that may error. Default 0. */
  maxErrorRate?: number;
  /** For one attempt. Default 10 minutes. */
  timeoutMs?: number;
  /** Attempts at once, for this experiment alone. */
  maxConcurrency?: number;
  /** USD for this experiment's run, agent and judge together. */
  budget?: number;
  /** Globs of the application's source. With them, results are carried into later runs until one of those files changes. */
  inputs?: readonly string[];
  sandbox?: SandboxProvider;
  /** Attempts share a sandbox in turn, with its workspace reset in between. */
  sandboxReuse?: boolean;
  judge?: JudgeSettings;
  /** Runs once before the experiment's attempts, and only if any will run. */
  setup?(ctx: HookContext): unknown;
  /** Runs once after them, whenever `setup` was entered. */
  teardown?(ctx: HookContext): unknown;
}

const share = z.number().min(0).max(1, "expected a share from 0 to 1, such as 0.8").optional();
const schema = strict({
  agent: agentField,
  description: z.string().optional(),
  labels: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()], "expected text")).optional(),
  model: z.string().optional(),
  reasoningEffort: z.string().optional(),
  flags: z.record(z.string(), z.unknown()).optional(),
  evals: z
    .union([z.literal("*"), z.array(z.string()), callable], 'expected "*", a list of id prefixes or a function')
    .optional(),
  attempts: countField,
  runs: countField,
  passRate: share,
  earlyExit: z.boolean().optional(),
  minPassRate: share,
  maxErrorRate: share,
  timeoutMs: timeoutField,
  maxConcurrency: countField,
  budget: z.number().positive().optional(),
  inputs: inputsField,
  sandbox: sandboxField,
  sandboxReuse: z.boolean().optional(),
  judge: judgeSettingsSchema.optional(),
  setup: callable.optional(),
  teardown: callable.optional(),
});

const defined = new WeakSet<object>();

export const isExperiment = (value: unknown): value is Experiment => defined.has(value as object);

/**
 * Says whom to evaluate, and how. Default-export it from `experiments/NAME.ts`, or export an object of them for a matrix.
 *
 * @example
 * export default defineExperiment({ agent, model: "gpt-5-mini", attempts: 3 });
 */
export function defineExperiment(definition: Experiment): Experiment {
  parse(schema, definition, "defineExperiment");
  if (definition.attempts !== undefined && definition.runs !== undefined) {
    throw new UserError("defineExperiment: `runs` is another name for `attempts`, and both are set.", {
      fix: "Remove one.",
    });
  }
  const experiment = { ...definition };
  defined.add(experiment);
  return experiment;
}

import * as z from "zod";

export const Completion = z.enum(["completed", "interrupted", "budget-exhausted", "aborted"]);
export type Completion = z.infer<typeof Completion>;

/** How a slot came by its attempt. */
export const Origin = z.enum(["executed", "carried", "accepted", "replayed"]);
export type Origin = z.infer<typeof Origin>;

/** An eval as a run saw it. */
export const EvalEntry = z.object({
  id: z.string(),
  file: z.string(),
  description: z.string().optional(),
  tags: z.array(z.string()).optional(),
  environment: z.string().optional(),
  /** Made by `defineScoreEval`. */
  scored: z.boolean().optional(),
  /** Set where the eval's own number beats the run's. Read it with `attemptsOf`. */
  attemptCount: z.number().optional(),
  /** Why it is expected to miss. */
  expectFail: z.string().optional(),
  metadata: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
  /** It did not load. Where it stands for a whole file, that file's evals are those whose ids lie below its own. */
  unloaded: z.boolean().optional(),
});
export type EvalEntry = z.infer<typeof EvalEntry>;

/** The settings that a run was made with, after flags and variables were applied. */
export const RunConfig = z.object({
  description: z.string().optional(),
  labels: z.record(z.string(), z.string()).optional(),
  agent: z.string().optional(),
  agentVersion: z.string().optional(),
  model: z.string().optional(),
  reasoningEffort: z.string().optional(),
  flags: z.record(z.string(), z.unknown()).optional(),
  attempts: z.number(),
  passRate: z.number(),
  earlyExit: z.boolean(),
  minPassRate: z.number(),
  maxErrorRate: z.number(),
  strict: z.boolean(),
  budget: z.number().optional(),
});
export type RunConfig = z.infer<typeof RunConfig>;

/** What is known of a run when it starts.  */
export const RunHeader = z.object({
  id: z.string(),
  invocationId: z.string(),
  /** The config's `name`. */
  project: z.string().optional(),
  experimentId: z.string(),
  /** ISO 8601. */
  startedAt: z.string(),
  mode: z.enum(["run", "replay", "watch"]),
  /** It covers all of the experiment's evals: no selector, tag, sample or shard narrowed it. */
  full: z.boolean(),
  /** The number of evals. */
  evals: z.number(),
  /** The number of slots, where some evals have `attempts` of their own. Read it with `slotCount`. */
  slots: z.number().optional(),
  /** The words after `niceeval` that repeat its invocation, quoted for a shell. With ` --resume` they finish it. */
  command: z.string().optional(),
  /** The experiment that `--model`, `--flag` or `--reasoning-effort` made it from. */
  variantOf: z.string().optional(),
  /** Under `--against`: the baseline's run id. With `confirms`, its attempts try again evals that broke. */
  against: z
    .object({ baseline: z.string(), margin: z.number(), seed: z.string(), confirms: z.literal(true).optional() })
    .optional(),
  /** Names the list of the files that its pin covered, which is kept beside the store. */
  pin: z.string().optional(),
  /** What changed under its pin while it ran, by the file of the evals that this affects, or `*`. They are not carried. */
  pinMoved: z.record(z.string(), z.string()).optional(),
  /** Under `--rerun` and `--rerun all`, and in a run that resumes one: what it would carry. */
  reuse: z.enum(["passed", "none"]).optional(),
  config: RunConfig,
  /** Shards of one plan have the same `planHash`. `index` counts from 1. */
  shard: z.object({ index: z.number(), count: z.number(), planHash: z.string() }).optional(),
  /** The niceeval that made it. */
  version: z.string(),
});
export type RunHeader = z.infer<typeof RunHeader>;

export const GitState = z.object({ commit: z.string(), dirty: z.boolean() });
export type GitState = z.infer<typeof GitState>;

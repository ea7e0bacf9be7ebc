// Turns `exp`'s words and the environment into options.
import { resolve } from "node:path";
import { shellWord } from "../analysis/shell-word.ts";
import { parseDuration } from "../model/duration.ts";
import { UserError } from "../model/errors.ts";
import type { ExpOptions } from "../runner/options.ts";

export interface ExpFlags {
  all?: boolean;
  tag?: string[];
  sample?: string;
  seed?: string;
  attempts?: string;
  maxConcurrency?: string;
  timeout?: string;
  budget?: string;
  minPassRate?: string;
  strict?: boolean;
  earlyExit?: boolean;
  bail?: boolean;
  json?: boolean;
  junit?: string;
  dry?: boolean;
  rerun?: boolean;
  rerunAll?: boolean;
  resume?: boolean;
  replay?: boolean;
  replayRun?: string;
  watch?: boolean;
  validate?: boolean;
  keepSandbox?: boolean;
  shard?: string;
  queue?: string;
}

const KINDS = {
  count: ["a whole number from 1", (n: number) => Number.isSafeInteger(n) && n >= 1],
  amount: ["a number above 0", (n: number) => Number.isFinite(n) && n > 0],
  share: ["a share from 0 to 1, such as 0.8", (n: number) => n >= 0 && n <= 1],
} as const;

export function numberFrom(kind: keyof typeof KINDS, source: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  const [wanted, fits] = KINDS[kind];
  if (text.trim() !== "" && fits(Number(text))) return Number(text);
  throw new UserError(`${source} takes ${wanted}, not "${text}".`);
}

const fromEnv = (kind: keyof typeof KINDS, name: string): number | undefined =>
  numberFrom(kind, name, process.env[name] || undefined);

function shardFrom(text: string): ExpOptions["shard"] {
  const [index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index >= 1 && index <= count) return { index, count };
  throw new UserError(`--shard takes I/N with I from 1 to N, such as 2/4, not "${text}".`);
}

function refuseClashes(flags: ExpFlags): void {
  const given = {
    "--rerun": flags.rerun || flags.rerunAll,
    "--resume": flags.resume,
    "--replay": flags.replay || flags.replayRun !== undefined,
    "--validate": flags.validate,
    "--watch": flags.watch,
    "--dry": flags.dry,
    "--queue": flags.queue !== undefined,
    "--shard": flags.shard !== undefined,
  };
  const exclusive: (keyof typeof given)[][] = [
    ["--rerun", "--resume", "--replay", "--validate"],
    ["--watch", "--dry", "--validate"],
    ["--watch", "--resume"],
    ["--watch", "--shard"],
    ["--queue", "--watch", "--validate"],
    ["--queue", "--replay"],
  ];
  for (const group of exclusive) {
    const [a, b] = group.filter((flag) => given[flag]);
    if (b) throw new UserError(`${a} and ${b} cannot be used together.`);
  }
  if (flags.seed !== undefined && flags.sample === undefined)
    throw new UserError("--seed picks the sample, so it needs --sample N.");
}

/** The words that select the same slots with the same fingerprints, and hold them to the same limits. */
export function commandOf(words: string[], flags: ExpFlags): string {
  const {
    all,
    tag = [],
    sample,
    seed,
    attempts,
    shard,
    strict,
    earlyExit,
    budget,
    timeout,
    maxConcurrency,
    minPassRate,
  } = flags;
  const valued = {
    sample,
    seed,
    attempts,
    shard,
    budget,
    timeout,
    "max-concurrency": maxConcurrency,
    "min-pass-rate": minPassRate,
  };
  return [
    "exp",
    ...words,
    ...Object.entries({ all, strict, "early-exit": earlyExit }).flatMap(([name, on]) => (on ? [`--${name}`] : [])),
    ...tag.flatMap((name) => ["--tag", name]),
    ...Object.entries(valued).flatMap(([name, value]) => (value === undefined ? [] : [`--${name}`, value])),
  ]
    .map(shellWord)
    .join(" ");
}

export function expOptions(words: string[], flags: ExpFlags): ExpOptions {
  refuseClashes(flags);
  const [named = "", ...evals] = flags.all ? ["", ...words] : words;
  const size = numberFrom("count", "--sample", flags.sample);
  const timeoutMs =
    flags.timeout === undefined ? fromEnv("amount", "NICEEVAL_TIMEOUT_MS") : parseDuration(flags.timeout, "--timeout");
  if (timeoutMs !== undefined && !(timeoutMs > 0 && timeoutMs < 2 ** 31 - 10_000))
    throw new UserError("A timeout must be above 0 and at most 24 days.");
  const list = (text: string): string[] =>
    text
      .split(",")
      .map((word) => word.trim())
      .filter(Boolean);
  const experiments = list(named);
  return {
    selection: {
      experiments,
      evals,
      tags: flags.tag?.flatMap(list) ?? [],
      single: !flags.all && experiments.length === 0,
    },
    mode: flags.validate ? "validate" : flags.replay || flags.replayRun !== undefined ? "replay" : "run",
    reuse: flags.rerunAll ? "none" : flags.rerun ? "passed" : flags.resume ? "resume" : "default",
    strict: flags.strict === true,
    keepSandbox: flags.keepSandbox === true,
    sample: size === undefined ? undefined : { size, seed: flags.seed ?? "0" },
    shard: flags.shard === undefined ? undefined : shardFrom(flags.shard),
    attempts: numberFrom("count", "--attempts", flags.attempts) ?? fromEnv("count", "NICEEVAL_ATTEMPTS"),
    maxConcurrency:
      numberFrom("count", "--max-concurrency", flags.maxConcurrency) ?? fromEnv("count", "NICEEVAL_MAX_CONCURRENCY"),
    budget: numberFrom("amount", "--budget", flags.budget) ?? fromEnv("amount", "NICEEVAL_BUDGET"),
    minPassRate: numberFrom("share", "--min-pass-rate", flags.minPassRate),
    timeoutMs,
    earlyExit: flags.earlyExit,
    bail: flags.bail,
    replayRun: flags.replayRun,
    watch: flags.watch,
    queue: flags.queue,
    json: flags.json,
    junit: flags.junit && resolve(flags.junit),
    command: commandOf(words, flags),
  };
}

// The flags of `exp`. This one table gives their help, variables, checks and types, and the command that repeats a run.
import { resolve } from "node:path";
import { parseDuration } from "./duration.ts";
import { UserError } from "./errors.ts";

/** Checks the text that was given. `source` is the flag or the variable that gave it. */
type Read<Value> = (text: string, source: string) => Value;

export interface Flag<Value = unknown> {
  group: string;
  help: string;
  /** What its value is called in the help. A flag with none is a switch. */
  takes?: string;
  /** Its value is optional, and so counts only after an `=`. Otherwise it would swallow a selector. */
  alsoBare?: boolean;
  /** Gives its value from all the texts that it was given, in order. */
  read(texts: string[], source: string): Value;
  /** Stands in when the flag is not given. */
  variable?: { name: string; read: Read<Value> };
  /** It chooses the slots or the limits, so a command that repeats or resumes the run needs it too. */
  repeated?: boolean;
  /** Flags that it cannot be used with, and those of which it needs one. */
  clashes?: readonly string[];
  needs?: readonly string[];
}

function number(wanted: string, fits: (value: number) => boolean): Read<number> {
  return (text, source) => {
    if (text.trim() !== "" && fits(Number(text))) return Number(text);
    throw new UserError(`${source} takes ${wanted}, not "${text}".`);
  };
}

export const count = number("a whole number from 1", (n) => Number.isSafeInteger(n) && n >= 1);
const amount = number("a number above 0", (n) => Number.isFinite(n) && n > 0);
const share = number("a share from 0 to 1, such as 0.8", (n) => n >= 0 && n <= 1);
const belowOne = number("a share between 0 and 1, such as 0.05 or 5%", (n) => n > 0 && n < 1);
const margin: Read<number> = (text, source) => belowOne(text.replace(/%$/, "e-2"), source);
const asIs: Read<string> = (text) => text;

/** A timer holds at most 2³¹ − 1 ms, about 24 days, and a deadline adds some grace. */
export const LONGEST_TIMEOUT_MS = 2 ** 31 - 10_000;

function timeout(read: Read<number>): Read<number> {
  return (text, source) => {
    const ms = read(text, source);
    if (ms < LONGEST_TIMEOUT_MS) return ms;
    throw new UserError("A timeout must be above 0 and at most 24 days.");
  };
}

/** `index` counts from 1. */
function shard(text: string): { index: number; count: number } {
  const [index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index >= 1 && index <= count) return { index, count };
  throw new UserError(`--shard takes I/N with I from 1 to N, such as 2/4, not "${text}".`);
}

function rerun(text: string): "passed" | "none" {
  if (text === "" || text === "all") return text ? "none" : "passed";
  throw new UserError(`--rerun takes "all" or nothing, not "${text}".`);
}

/** The words of all the texts, each of which may join several by commas. */
export function commaList(texts: string[]): string[] {
  return texts.flatMap((text) => text.split(",").map((word) => word.trim())).filter(Boolean);
}

function choices(texts: string[], source: string): string[] {
  if (texts.every((text) => commaList([text]).length > 0)) return commaList(texts);
  throw new UserError(`${source} takes a name, or several joined by commas.`);
}

/** Each name with its values. A comma inside JSON or before a space is part of the value. */
function settings(texts: string[], source: string): [name: string, values: string[]][] {
  const byName = new Map<string, string[]>();
  for (const text of texts) {
    const [, name, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
    if (!name) throw new UserError(`${source} takes NAME=VALUE, such as prompt=v2, not "${text}".`);
    byName.getOrInsert(name, []).push(...(/^["[{]/.test(value) ? [value] : value.split(/,(?=\S)/)));
  }
  return [...byName];
}

const on = { read: (): true => true };

/** A flag whose last value counts. */
function one<Value>(takes: string, read: Read<Value>): Pick<Flag<Value>, "takes" | "read"> {
  return { takes, read: (texts, source) => read(texts.at(-1) ?? "", source) };
}

const WHAT = { group: "What to run:", repeated: true };
const VARIANT = { group: "Variants, each with an id of its own:", repeated: true };
const HOW = { group: "How to run it:" };
const LIMIT = { ...HOW, repeated: true };
const PASSES = { group: "What passes:", repeated: true };
const AGAINST = { group: "Against a baseline:", repeated: true };
const EARLIER = { group: "Earlier results:" };
const MODE = { group: "Other modes:" };
const OUTPUT = { group: "Output:" };

/** By name in camel case: `maxConcurrency` is `--max-concurrency`. */
export const EXP_FLAGS = {
  all: { ...WHAT, ...on, help: "every experiment; all words are then eval selectors" },
  tag: { ...WHAT, takes: "tag", read: commaList, help: "only evals with this tag; repeat it for any of several" },
  excludeTag: { ...WHAT, takes: "tag", read: commaList, help: "leave out evals with this tag; it can be repeated" },
  sample: { ...WHAT, ...one("n", count), help: "only n evals, picked by the seed" },
  seed: {
    ...WHAT,
    ...one("seed", asIs),
    needs: ["sample", "against"],
    help: "picks another sample (default: 0), or another order for --against",
  },
  shard: { ...WHAT, ...one("i/n", shard), help: "part i of n, for a CI matrix" },

  model: { ...VARIANT, takes: "names", read: choices, help: "with this model; A,B runs one variant for each" },
  reasoningEffort: { ...VARIANT, takes: "levels", read: choices, help: "with this effort" },
  flag: { ...VARIANT, takes: "name=value", read: settings, help: "with this flag set; it can be repeated" },

  attempts: {
    ...LIMIT,
    ...one("n", count),
    variable: { name: "NICEEVAL_ATTEMPTS", read: count },
    help: "tries per eval",
  },
  maxConcurrency: {
    ...LIMIT,
    ...one("n", count),
    variable: { name: "NICEEVAL_MAX_CONCURRENCY", read: count },
    help: "attempts at once (default: 16, or 4 in sandboxes)",
  },
  timeout: {
    ...LIMIT,
    ...one("time", timeout(parseDuration)),
    variable: { name: "NICEEVAL_TIMEOUT_MS", read: timeout(amount) },
    help: "for one attempt, such as 90s (default: 10m)",
  },
  budget: {
    ...LIMIT,
    ...one("usd", amount),
    variable: { name: "NICEEVAL_BUDGET", read: amount },
    help: "the most to spend on agent and judge",
  },
  earlyExit: { ...LIMIT, ...on, help: "stop trying an eval once it passes" },
  bail: { ...HOW, ...on, help: "start nothing after the first unmet eval" },
  keepSandbox: { ...HOW, ...on, help: "keep the sandboxes of attempts that did not pass" },
  queue: {
    ...HOW,
    ...one("url", asIs),
    clashes: ["watch", "validate", "replay"],
    help: "hand attempts to workers through Redis or Valkey",
  },

  minPassRate: { ...PASSES, ...one("share", share), help: "the share of evals that must be met (default: 1)" },
  strict: { ...PASSES, ...on, help: "a missed soft threshold fails too" },

  against: {
    ...AGAINST,
    ...one("baseline", asIs),
    clashes: ["watch", "validate", "replay", "dry", "shard", "sample", "bail", "minPassRate"],
    help: "stop once it is known whether this is worse than that experiment, run or file",
  },
  margin: {
    ...AGAINST,
    ...one("share", margin),
    needs: ["against"],
    help: "the smallest fall that no-worse rules out (default: 0.05)",
  },
  failOnBroken: {
    ...AGAINST,
    ...one("tag", asIs),
    alsoBare: true,
    needs: ["against"],
    help: "run every eval, or all with this tag, and exit 1 if one broke",
  },
  confirm: {
    ...AGAINST,
    ...one("n", count),
    needs: ["against"],
    help: "try each eval that broke n more times, and call it flaky if it passes",
  },

  rerun: {
    ...EARLIER,
    ...one("all", rerun),
    alsoBare: true,
    clashes: ["resume", "replay", "validate"],
    help: "carry only passes; `--rerun all` carries nothing",
  },
  resume: { ...EARLIER, ...on, clashes: ["replay", "validate"], help: "finish the last unfinished run" },
  replay: {
    ...EARLIER,
    ...one("run", asIs),
    alsoBare: true,
    clashes: ["validate"],
    help: "grade recorded turns again; `--replay=RUN` names the run",
  },
  offline: { ...EARLIER, ...on, repeated: true, help: "answer model calls only from recordings; a miss is an error" },

  dry: { ...MODE, ...on, clashes: ["validate"], help: "say what would run and why, and run nothing" },
  watch: {
    ...MODE,
    ...on,
    clashes: ["dry", "validate", "resume", "shard"],
    help: "rerun the evals that a saved file affects",
  },
  validate: { ...MODE, ...on, help: "check sandboxed evals against their solutions" },

  json: { ...OUTPUT, ...on, help: "one JSON object a line, ending with a receipt" },
  junit: { ...OUTPUT, ...one("file", (path) => resolve(path)), help: "also write JUnit XML" },
} satisfies Record<string, Flag>;

/** The flags that were given, or that a variable stood in for. It is plain data. */
export type ExpFlags = { [Name in keyof typeof EXP_FLAGS]?: ReturnType<(typeof EXP_FLAGS)[Name]["read"]> };

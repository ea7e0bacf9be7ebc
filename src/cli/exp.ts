import { isatty } from "node:tty";
import { type Command, Option } from "commander";
import { UserError } from "../model/errors.ts";
import { loadEnvFile } from "../project/env-file.ts";
import { requireProjectRoot } from "../project/root.ts";
import type { Listener } from "../report/events.ts";
import { ndjsonOutput } from "../report/ndjson.ts";
import { plainOutput } from "../report/plain.ts";
import { endWith, type Invocation, invoke, newIdentity } from "../runner/invocation.ts";
import { commandOf, type ExpFlags, expOptions } from "./exp-options.ts";
import { stopOnSignals } from "./signals.ts";

export function declare(command: Command): void {
  command
    .argument("[experiment]", "an id, a group, or several joined by commas; by default the only one")
    .argument("[evals...]", "ids or prefixes; by default all")
    .optionsGroup("What to run:")
    .option("--all", "every experiment; all words are then eval selectors")
    .option("--tag <tag>", "only evals with this tag; repeat it for any of several", (tag, tags: string[] = []) => [
      ...tags,
      tag,
    ])
    .option("--sample <n>", "only n evals, picked by the seed")
    .option("--seed <seed>", "picks another sample (default: 0)")
    .option("--shard <i/n>", "part i of n, for a CI matrix")
    .optionsGroup("How to run it:")
    .option("--attempts <n>", "tries per eval")
    .option("--max-concurrency <n>", "attempts at once (default: 16, or 4 in sandboxes)")
    .option("--timeout <time>", "for one attempt, such as 90s (default: 10m)")
    .option("--budget <usd>", "the most to spend on agent and judge")
    .option("--early-exit", "stop trying an eval once it passes")
    .option("--bail", "start nothing after the first unmet eval")
    .option("--keep-sandbox", "keep the sandboxes of attempts that did not pass")
    .option("--queue <url>", "hand attempts to workers through Redis or Valkey")
    .optionsGroup("What passes:")
    .option("--min-pass-rate <share>", "the share of evals that must be met (default: 1)")
    .option("--strict", "a missed soft threshold fails too")
    .optionsGroup("Earlier results:")
    .option("--rerun", "carry only passes; `--rerun all` carries nothing")
    .option("--resume", "finish the last unfinished run")
    .option("--replay", "grade recorded turns again; `--replay=RUN` names the run")
    .optionsGroup("Other modes:")
    .option("--dry", "say what would run and why, and run nothing")
    .option("--watch", "rerun the evals that a saved file affects")
    .option("--validate", "check sandboxed evals against their solutions")
    .optionsGroup("Output:")
    .option("--json", "one JSON object a line, ending with a receipt")
    .option("--junit <file>", "also write JUnit XML")
    .addOption(new Option("--rerun-all").hideHelp())
    .addOption(new Option("--replay-run <run>").hideHelp())
    .exitOverride((error) => {
      if (error.exitCode !== 0 && process.argv.includes("--json")) {
        endWith(new UserError(error.message.replace(/^error: /, "")), {
          identity: newIdentity(),
          emit: ndjsonOutput(),
        });
      }
      throw error;
    })
    .action((experiment: string | undefined, evals: string[], flags: ExpFlags) =>
      exp(experiment === undefined ? [] : [experiment, ...evals], flags),
    );

  // An optional value would swallow a selector, so these two spellings become flags of their own.
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) =>
    parseOptions(
      words.flatMap((word, index) => {
        if (word === "all" && words[index - 1] === "--rerun") return "--rerun-all";
        return word.replace(/^--rerun=all$/, "--rerun-all").replace(/^--replay=/, "--replay-run=");
      }),
    );
}

async function outputFor(flags: ExpFlags, command: string): Promise<() => Listener> {
  if (flags.json) return ndjsonOutput;
  if (!isatty(1) || process.env.TERM === "dumb" || flags.dry || flags.validate) return () => plainOutput(command);
  const { liveOutput } = await import("../report/live.ts");
  return () => liveOutput(command);
}

async function exp(words: string[], flags: ExpFlags): Promise<void> {
  const newOutput = await outputFor(flags, commandOf(words, flags));
  const stop = stopOnSignals(() => {
    if (!flags.watch)
      base.emit({
        type: "warning",
        message: "Stopping, once teardowns have run. Press Ctrl-C again to leave at once.",
      });
  });
  const base = { identity: newIdentity(), stop, emit: newOutput() };
  let exitCode: number;
  try {
    const root = requireProjectRoot();
    loadEnvFile(root);
    const invocation: Invocation = { ...base, root, options: expOptions(words, flags) };
    if (flags.watch) exitCode = await (await import("../runner/modes/watch.ts")).watch(invocation, newOutput);
    else if (flags.dry) exitCode = await (await import("../runner/modes/dry.ts")).dryRun(invocation);
    else if (flags.validate) exitCode = await (await import("../runner/modes/validate.ts")).validate(invocation);
    else ({ exitCode } = await invoke(invocation));
  } catch (error) {
    ({ exitCode } = endWith(error, base));
  }
  // After a second Ctrl-C, executors and timers are still about.
  process.exit(exitCode);
}

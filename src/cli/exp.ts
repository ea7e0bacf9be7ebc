import { isatty } from "node:tty";
import type { Command } from "commander";
import { UserError } from "../model/errors.ts";
import { loadEnvFile } from "../project/env-file.ts";
import { requireProjectRoot } from "../project/root.ts";
import type { Listener } from "../report/events.ts";
import { ndjsonOutput } from "../report/ndjson.ts";
import { plainOutput } from "../report/plain.ts";
import { endWith, type Invocation, invoke, newIdentity } from "../runner/invocation.ts";
import { commandOf, declareFlags, expOptions, type Typed } from "./exp-options.ts";
import { stopOnSignals } from "./signals.ts";

export function declare(command: Command): void {
  const typed = declareFlags(command);
  command
    .argument("[experiment]", "an id, a group, or several joined by commas; by default the only one")
    .argument("[evals...]", "ids or prefixes; by default all")
    .exitOverride((error) => {
      if (error.exitCode !== 0 && process.argv.includes("--json")) {
        endWith(new UserError(error.message.replace(/^error: /, "")), {
          identity: newIdentity(),
          emit: ndjsonOutput(),
        });
      }
      throw error;
    })
    .action((experiment: string | undefined, evals: string[]) =>
      exp(experiment === undefined ? [] : [experiment, ...evals], typed),
    );
}

async function outputFor(flags: Typed, command: string): Promise<() => Listener> {
  if (flags.json) return ndjsonOutput;
  if (!isatty(1) || process.env.TERM === "dumb" || flags.dry || flags.validate) return () => plainOutput(command);
  const { liveOutput } = await import("../report/live.ts");
  return () => liveOutput(command);
}

async function exp(words: string[], flags: Typed): Promise<void> {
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
    else if (invocation.options.against !== undefined) {
      const [{ runAgainst }, { sideOf }] = await Promise.all([
        import("../runner/against/against.ts"),
        import("./sides.ts"),
      ]);
      ({ exitCode } = await runAgainst(await sideOf(invocation.options.against), invocation));
    } else ({ exitCode } = await invoke(invocation));
  } catch (error) {
    ({ exitCode } = endWith(error, base));
  }
  // After a second Ctrl-C, executors and timers are still about.
  process.exit(exitCode);
}

// Turns the table of `exp`'s flags into a command line, and a command line into options.
import { type Command, Option } from "commander";
import { shellWord } from "../analysis/shell-word.ts";
import { UserError } from "../model/errors.ts";
import { commaList, EXP_FLAGS, type ExpFlags, type Flag } from "../model/exp-flags.ts";
import { variantSuffixes } from "../model/variant.ts";
import type { ExpOptions } from "../runner/options.ts";
import { isCredential, isDistinct } from "../secrets/credentials.ts";
import { mask } from "../secrets/mask.ts";

/** For each flag that was typed, its texts in order. A switch has the empty text. */
export type Typed = Partial<Record<keyof ExpFlags, string[]>>;

const FLAGS = Object.entries(EXP_FLAGS) as [keyof ExpFlags, Flag][];
const spelled = (name: string): string => `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;

/** Adds the flags to the command. The object that it gives is filled in as the command line is parsed. */
export function declareFlags(command: Command): Typed {
  const typed: Typed = {};
  for (const [name, { group, help, takes, alsoBare }] of FLAGS) {
    const flag = spelled(name);
    const options = [new Option(takes && !alsoBare ? `${flag} <${takes}>` : flag, help).helpGroup(group)];
    if (alsoBare) options.push(new Option(`${flag}-with <${takes}>`).hideHelp());
    for (const option of options) {
      command.addOption(option).on(`option:${option.name()}`, (text: string | undefined) => {
        typed[name] = [...(typed[name] ?? []), text ?? ""];
      });
    }
  }

  command.addHelpOption(new Option("-h, --help", "display help for command").helpGroup("Output:"));

  // commander would let an optional value swallow a selector, so a flag with its value becomes a hidden one.
  const optional = FLAGS.filter(([, { alsoBare }]) => alsoBare).map(([name]) => spelled(name));
  const withValue = new RegExp(`^(${optional.join("|")})=`);
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) =>
    parseOptions(
      words.map((word, index) =>
        word === "all" && words[index - 1] === "--rerun" ? "--rerun-with=all" : word.replace(withValue, "$1-with="),
      ),
    );
  return typed;
}

/** The words that select the same slots with the same fingerprints, and hold them to the same limits. */
export function commandOf(words: string[], typed: Typed): string {
  const flags = FLAGS.flatMap(([name, { repeated, takes, alsoBare }]) =>
    (repeated ? (typed[name] ?? []) : []).flatMap((text) => {
      if (alsoBare) return text ? `${spelled(name)}=${text}` : spelled(name);
      return takes ? [spelled(name), text] : spelled(name);
    }),
  );
  return ["exp", ...words, ...flags].map(shellWord).join(" ");
}

function readFlags(typed: Typed): ExpFlags {
  const flags: Record<string, unknown> = {};
  for (const [name, { read, variable, clashes = [], needs }] of FLAGS) {
    const texts = typed[name];
    if (!texts) {
      const text = variable && process.env[variable.name];
      if (text) flags[name] = variable.read(text, variable.name);
      continue;
    }
    const other = clashes.find((other) => other in typed);
    if (other) throw new UserError(`${spelled(name)} and ${spelled(other)} cannot be used together.`);
    if (needs && !needs.some((other) => other in typed))
      throw new UserError(`${spelled(name)} needs ${needs.map(spelled).join(" or ")}.`);
    flags[name] = read(texts, spelled(name));
  }
  return flags;
}

/** Each runs in a process of its own. */
const MOST_VARIANTS = 100;

/** A selector that is only a variant's suffix stands for every experiment. */
function withVariants(selectors: string[], { model, reasoningEffort, flag = [] }: ExpFlags): string[] {
  const lists = [model, reasoningEffort, ...flag.map(([, values]) => values)];
  if (lists.reduce((product, list) => product * (list?.length ?? 1), 1) > MOST_VARIANTS)
    throw new UserError(`That is more than the ${MOST_VARIANTS} variants that one command can take.`);
  if (
    lists.flat().some((text = "") => mask(text) !== text) ||
    flag.some(([name, values]) => values.some((text) => isCredential(name, text) && isDistinct(name, text)))
  ) {
    throw new UserError(
      "A variant's values are part of its id, which is stored as it is, and one of them looks like a secret.",
      {
        fix: "Pass it in an environment variable, and read that in the experiment.",
      },
    );
  }
  const suffixes = variantSuffixes(model, reasoningEffort, flag);
  return (selectors.length > 0 ? selectors : [""])
    .flatMap((base) => suffixes.map((suffix) => base + suffix))
    .filter(Boolean);
}

export function expOptions(words: string[], typed: Typed): ExpOptions {
  const flags = readFlags(typed);
  if (flags.offline && flags.rerun === "none")
    throw new UserError("--offline and --rerun all cannot be used together, since the second reuses no recording.");
  const [named = "", ...evals] = flags.all ? ["", ...words] : words;
  const experiments = commaList([named]);
  return {
    ...flags,
    selection: {
      experiments: withVariants(experiments, flags),
      evals,
      tags: flags.tag ?? [],
      excludedTags: flags.excludeTag,
      single: !flags.all && experiments.length === 0,
    },
    mode: flags.validate ? "validate" : flags.replay === undefined ? "run" : "replay",
    reuse: flags.rerun ?? (flags.resume ? "resume" : "default"),
    strict: flags.strict === true,
    keepSandbox: flags.keepSandbox === true,
    timeoutMs: flags.timeout,
    command: commandOf(words, typed),
  };
}

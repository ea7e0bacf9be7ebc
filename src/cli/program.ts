import { fstatSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { describeError, UserError } from "../model/errors.ts";
import { VERSION } from "../model/version.ts";
import { harmless } from "../report/text.ts";
import { mask, registerEnvSecrets } from "../secrets/mask.ts";

/** A command's file declares its arguments, flags and action on the command that it is given. */
interface CommandModule {
  declare(command: Command): void;
}

const COMMANDS: Record<string, [summary: string, load: () => Promise<CommandModule>]> = {
  init: ["Scaffold a project that passes at once", () => import("./init.ts")],
  exp: ["Run an experiment", () => import("./exp.ts")],
  list: ["List experiments and evals", () => import("./list.ts")],
  show: ["Show results, or why one attempt failed", () => import("./show.ts")],
  compare: ["Say whether a change made it better", () => import("./compare.ts")],
  view: ["Browse results in a web page", () => import("./view.ts")],
  add: ["Write an eval that repeats a conversation", () => import("./add.ts")],
  label: ["Record what a person makes of an attempt", () => import("./label.ts")],
  judge: ["Check the judge against those labels", () => import("./judge.ts")],
  docs: ["Print this version's manual", () => import("./docs.ts")],
  accept: ["Keep old results valid for today's fingerprint", () => import("./accept.ts")],
  export: ["Write runs to a portable file, or send them as traces", () => import("./export.ts")],
  import: ["Add exported runs to the store", () => import("./import.ts")],
  migrate: ["Bring an older store up to this version", () => import("./migrate.ts")],
  salvage: ["Rescue what a damaged store still holds", () => import("./salvage.ts")],
  clean: ["Delete old runs", () => import("./clean.ts")],
  sandbox: ["List, enter or remove sandboxes", () => import("./sandbox.ts")],
  worker: ["Run attempts from a queue", () => import("./worker.ts")],
  "tier-sync": ["Keep layered copies of an example in step", () => import("./tier-sync.ts")],
};

async function run(words: string[]): Promise<void> {
  const program = new Command("niceeval")
    .description("Evals for AI agents, written like unit tests.")
    .version(VERSION)
    .showHelpAfterError("To run evals: niceeval exp. For all commands: niceeval --help")
    .exitOverride();
  const typed = words[0] === "help" ? words[1] : words[0];
  for (const [name, [summary, load]] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary).showHelpAfterError(`See: niceeval ${name} --help`);
    if (name === typed) (await load()).declare(command);
  }
  // A page of the manual may be saved for an agent to read, and then counts in a pin.
  if (typed !== "docs" && fstatSync(1).isFile()) (await import("../project/pin/printed-files.ts")).notePrintedFile();
  await program.parseAsync(words, { from: "user" });
}

/** Any query can meet a damaged page or a full disk. */
async function storeFault(error: unknown): Promise<unknown> {
  const [{ explanation }, { storePath }, { resultsRoot }] = await Promise.all([
    import("../store/db/connection.ts"),
    import("../store/db/store.ts"),
    import("../project/root.ts"),
  ]);
  return explanation(storePath(resultsRoot()), error);
}

registerEnvSecrets(process.env);
try {
  await run(process.argv.slice(2));
} catch (thrown) {
  const error = (thrown as Error | undefined)?.name === "SQLiteError" ? await storeFault(thrown) : thrown;
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
  if (error instanceof UserError) {
    console.error(harmless(mask(`error: ${describeError(error)}`)));
  } else if (!(error instanceof CommanderError)) {
    console.error(mask(`niceeval ${VERSION} met a fault of its own. Please report it.\n${Bun.inspect(error)}`));
  }
}

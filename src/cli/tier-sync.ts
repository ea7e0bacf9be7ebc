import { join } from "node:path";
import type { Command } from "commander";
import { writeWhole } from "../platform/whole-file.ts";
import { harmless } from "../report/text.ts";
import { addPair } from "../tier-sync/add.ts";
import { problemsOf } from "../tier-sync/check.ts";
import { openRepository, type Repository } from "../tier-sync/git.ts";
import { beforeAndAfter } from "../tier-sync/pages.ts";
import { readState, repositoryPath, type State, selectPairs, slugOf } from "../tier-sync/state.ts";
import { sync } from "../tier-sync/sync.ts";

const print = (line: string): void => console.log(harmless(line));

export function declare(command: Command): void {
  command.option("--state <file>", "the state file (default: the only tracked .tier-sync.json, else one at the root)");

  function open(): [Repository, State] {
    const repo = openRepository();
    return [repo, readState(repo, command.opts<{ state?: string }>().state)];
  }

  command
    .command("add")
    .description("Record that one folder follows another")
    .argument("<from>", "the lower folder, which must be committed")
    .argument("<to>", "the tier; it is made as a copy if it is missing")
    .action((...typed: [from: string, to: string]) => {
      const [repo, state] = open();
      const from = repositoryPath(repo, typed[0]);
      const to = repositoryPath(repo, typed[1]);
      if (addPair(repo, state, from, to)) print(`Copied ${from} to ${to}.`);
      print(`${to} now follows ${from}. Commit ${state.path} to keep that.`);
    });

  command
    .command("sync")
    .description("Merge what changed in each lower folder into its tier")
    .argument("[name]", "only pairs with a folder of this name")
    .option("--no-install", "do not run the package manager when a manifest changed")
    .action((name: string | undefined, { install }: { install: boolean }) => {
      if (!sync(...open(), { name, install, print })) process.exitCode = 1;
    });

  command
    .command("check")
    .description("Exit 1 if a tier is behind, or holds conflict markers or an unfinished sync")
    .action(() => {
      const [repo, state] = open();
      for (const pair of selectPairs(state)) {
        const problems = problemsOf(repo, pair);
        print(`${pair.to}: ${problems.join("; ") || "up to date"}`);
        if (problems.length > 0) process.exitCode = 1;
      }
      if (process.exitCode) print("\nResolve and commit any conflicts, then run: niceeval tier-sync sync");
    });

  command
    .command("diff")
    .description("Write Markdown pages of what each tier adds and changes")
    .argument("[name]", "only pairs with a folder of this name")
    .option("--out <dir>", "write a file for each tier here, instead of printing")
    .action((name: string | undefined, { out }: { out?: string }) => {
      const [repo, state] = open();
      for (const pair of selectPairs(state, name)) {
        const page = beforeAndAfter(repo, pair);
        const file = out && join(out, `${slugOf(state, pair)}.md`);
        if (file) writeWhole(file, (write) => write(page));
        print(file ? `Wrote ${file}` : page);
      }
    });
}

import type { Command } from "commander";
import { UserError } from "../model/errors.ts";
import { requireProjectRoot } from "../project/root.ts";
import { oneLine, table } from "../report/text.ts";
import { accept } from "../runner/modes/accept.ts";
import { plural } from "../text/format.ts";

export function declare(command: Command): void {
  command
    .argument("[locators...]", "attempts, such as @7h2kq9xd")
    .option("--exp <id>", "all of this experiment's latest results")
    .option("--strict", "changes nothing: what is accepted holds with and without --strict")
    .action(async (locators: string[], { exp }: { exp?: string }) => {
      if (locators.length > 0 === (exp !== undefined)) {
        throw new UserError("Name either attempts or an experiment.", {
          fix: "For example: niceeval accept --exp local",
        });
      }
      const accepted = await accept(requireProjectRoot(), locators, exp);
      const [first] = accepted;
      if (!first) return console.log("Nothing to accept: no graded result differs from today's fingerprint.");
      const lines = table(
        accepted.map(({ locator, evalId, change }) => [locator, oneLine(evalId, 200), oneLine(change, 300)]),
      );
      const unpinned = accepted.some(({ pinned }) => !pinned)
        ? " The agent is not pinned, so only --rerun and --resume will carry them."
        : "";
      console.log(
        [
          ...lines,
          `Accepted ${plural(accepted.length, "attempt")}.${unpinned}`,
          `Next: niceeval exp ${oneLine(first.experimentId, 200)} --dry`,
        ].join("\n"),
      );
    });
}

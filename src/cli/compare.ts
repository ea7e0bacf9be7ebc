import { existsSync, statSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { breakdown, parseDimension } from "../analysis/breakdown.ts";
import { compare } from "../analysis/compare/compare.ts";
import { applyGates, type GateSettings } from "../analysis/compare/gates.ts";
import { ranking } from "../analysis/compare/ranking.ts";
import { contestOf, type Side, sideInFile, sideInStore } from "../analysis/compare/sides.ts";
import type { Results } from "../analysis/results.ts";
import { UserError } from "../model/errors.ts";
import { resultsRoot } from "../project/root.ts";
import { nothingNamed } from "../report/compare/choices.ts";
import { comparisonMarkdown, rankingMarkdown } from "../report/compare/markdown.ts";
import { comparisonPage, rankingPage } from "../report/compare/terminal.ts";
import { explained, readStore, storePath } from "../store/db/store.ts";
import { nearest } from "../text/nearest.ts";
import { type PrintFlags, print, printable } from "./print.ts";

interface Flags extends PrintFlags, GateSettings {
  exp?: string;
  by?: string;
  markdown?: true;
}

function share(text: string): number {
  if (/^(0?\.\d+|0)$/.test(text)) return Number(text);
  if (/^\d{1,2}(\.\d+)?%$/.test(text)) return Number(`${text.slice(0, -1)}e-2`);
  throw new InvalidArgumentError("Give a share below 1: 0.02, or 2%, stands for 2 percentage points.");
}

const fromStore = <T>(read: () => T): T => explained(storePath(resultsRoot()), read);

async function sideOf(name: string): Promise<Side> {
  // An experiment's own file, as a shell completes it, names that experiment.
  if (!existsSync(name) || statSync(name).isDirectory() || /\.[cm]?[jt]sx?$/.test(name)) {
    return fromStore(() => sideInStore(readStore(resultsRoot()), name));
  }
  const { openExports } = await import("../store/portable/open-exports.ts");
  const { store, unreadable } = openExports([name]);
  for (const { reason, remedy } of unreadable) throw new UserError(reason, { fix: remedy });
  return sideInFile(store, name);
}

/** A misspelt tag would let the gate pass whatever broke. */
function requireTag(tag: string, sides: Results[]): void {
  const known = new Set(sides.flatMap(({ evals }) => evals.flatMap(({ entry }) => entry.tags ?? [])));
  if (known.has(tag)) return;
  throw new UserError(`No eval on either side has the tag "${tag}".`, {
    fix:
      known.size > 0
        ? `Did you mean --fail-on-broken=${nearest(tag, known)}?`
        : "Leave the tag out to gate on every eval.",
  });
}

async function report(first: Side, second: Side | undefined, flags: Flags): Promise<void> {
  const by = flags.by === undefined ? undefined : parseDimension(flags.by);
  const { failOnRegression, maxDrop, markdown } = flags;
  const failOnBroken = flags.failOnBroken === "" ? true : flags.failOnBroken;
  const printFlags: PrintFlags = markdown ? { full: true } : flags;
  const contest = fromStore(() => contestOf(first, second, flags.exp));
  if ("group" in contest) {
    if (failOnRegression || maxDrop !== undefined || failOnBroken) {
      throw new UserError(`${first.name} holds several experiments, and a gate needs one baseline and one candidate.`, {
        fix: "Name both: niceeval compare BASELINE CANDIDATE",
      });
    }
    const data = { ...(await ranking(contest.group)), breakdown: by && breakdown(contest.group, by) };
    print(printable("ranking", data, markdown ? rankingMarkdown : rankingPage), printFlags);
    return;
  }

  if (typeof failOnBroken === "string") requireTag(failOnBroken, [contest.baseline, contest.candidate]);
  const comparison = compare(contest.baseline, contest.candidate, by);
  const baselineEvals = contest.baseline.evals.map(({ entry }) => entry);
  const gates = applyGates(comparison, baselineEvals, { failOnRegression, maxDrop, failOnBroken });
  print(printable("compare", { ...comparison, gates }, markdown ? comparisonMarkdown : comparisonPage), printFlags);
  const held =
    gates.find(({ outcome }) => outcome === "failed") ?? gates.find(({ outcome }) => outcome === "undecided");
  if (!held) return;
  process.exitCode = held.outcome === "failed" ? 1 : 2;
  // These outputs go to a file, and the log should still say why the step failed.
  if (markdown || flags.json)
    console.error(`A gate ${held.outcome === "failed" ? "failed" : "is undecided"}: ${held.reason}.`);
}

export function declare(command: Command): void {
  // The tag is given only with `=`, so that the bare flag does not take the baseline's name for one.
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) =>
    parseOptions(words.map((word) => (word === "--fail-on-broken" ? `${word}=` : word)));
  command
    .argument("[baseline]", "an experiment, a run or an exported file; alone, an experiment or a group")
    .argument("[candidate]", "an experiment, a run or an exported file")
    .option("--exp <id>", "the experiment to take from a side that holds several")
    .option("--by <category>", "break down by tag, assertion or label:KEY")
    .option("--fail-on-regression", "exit 1 when the conclusion is worse")
    .option("--max-drop <share>", "exit 1 on a larger fall, whatever its p-value", share)
    .option("--fail-on-broken [=tag]", "exit 1 when any eval broke, or any with this tag")
    .addOption(new Option("--markdown", "print a pull request comment").conflicts("json"))
    .option("--json", "print the whole document as JSON")
    .option("--full", "cut nothing from the text")
    .action(async (baseline: string | undefined, candidate: string | undefined, flags: Flags) => {
      if (baseline === undefined) throw fromStore(() => nothingNamed(readStore(resultsRoot())));
      await report(await sideOf(baseline), candidate === undefined ? undefined : await sideOf(candidate), flags);
    });
}
